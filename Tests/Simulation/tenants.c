// Gets a thread onto the leased path, which the core keeps for threads in a long, quick stream.
#include "model.h"
#include "simulator.h"

enum { MOST_FREED = 2048, LONGEST_STREAM = 20000 };

bool threads_start_as_tenants;

void stream_until(bool (*test)(oprun_op *)) {
  current->is_hurrying = true;
  bool passed = false;
  for (int made = 0; !passed; made++) {
    REQUIRE(made < LONGEST_STREAM, "a stream did not get where a scenario needs it");
    oprun_op *op = oprun_op_create(NULL, NULL);
    passed = test(op);
    // While it frees them, it may go round and round in the same few blocks.
    if (made < MOST_FREED) MUST(oprun_op_release(op));
  }
  current->is_hurrying = false;
}

static bool locks_without_a_swap(oprun_op *op) {
  uint64_t before = current->swaps;
  return oprun_op_state(op) == OPRUN_CREATED && current->swaps == before;
}

void become_tenant(void) { stream_until(locks_without_a_swap); }
