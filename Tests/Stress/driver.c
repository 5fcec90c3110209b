// What the random program asks of a driver, for real threads.
#include <sched.h>

#include "program.h"

void driver_interleave(void) {
  static _Thread_local unsigned calls;
  if (++calls % 64 == 0) sched_yield();
}

void driver_allow_timers(bool allowed) {}

bool driver_settle(void) { return false; }

// Swift marks a change to one field as a write to its whole record, whose fields have different
// locks. ThreadSanitizer still sees the real loads and stores.
void __wrap___tsan_external_write(void *address, void *caller, void *tag) {}
