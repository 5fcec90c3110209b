// The program's only accesses that a race detector sees.
#include "model.h"

// Callbacks hand over to this, and only the end of the round takes over.
atomic_int end_of_round;

void witness_write(int *memory) { ++*memory; }

void witness_read(const int *memory) { REQUIRE(*memory >= 0, "a witness was overwritten"); }

// The ordering that any program has when it passes a handle to another thread.
void hand_over(atomic_int *channel) { atomic_fetch_add_explicit(channel, 1, memory_order_release); }

void take_over(atomic_int *channel) { atomic_fetch_add_explicit(channel, 0, memory_order_acquire); }
