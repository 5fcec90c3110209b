// A random program over the whole C API, which checks the rules as it goes. It is an ordinary
// program of threads and futexes. The simulation, the stress test and the fuzzer each drive it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One round: makes queues, lets `actors` threads and their callbacks share `actions` random
// actions, waits for everything, and judges what happened. The caller is the first actor.
void run_round(unsigned actors, int actions);

// Where the calling thread's choices come from. Other threads get their seeds from these.
void choose_from_seed(uint64_t seed);
void choose_from_bytes(const uint8_t *bytes, size_t count);
// A number below `bound`.
uint32_t choose(uint32_t bound);
// Steps a generator, and returns its next number.
uint64_t next_random(uint64_t *state);

// Prints the reason, and aborts.
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Whether the program prints what it does.
extern bool narrating;

// The driver supplies the rest.

// A good moment for another thread to run.
void driver_interleave(void);
// Says whether the round may need the clock to go on. If not, to need it is to lose a wake-up.
void driver_allow_timers(bool allowed);
// Waits until the runtime's threads are all asleep. False if the driver cannot tell.
bool driver_settle(void);
