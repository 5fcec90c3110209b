// Small races for one leased operation's latch. No pool runs, so they can be explored deeply.
// Each thread counts a reference under the latch: if two get in, the race check sees it.
#include "model.h"
#include "simulator.h"

enum { CELLS_PER_BLOCK = 256 };

static oprun_op *op;
static int references;

static void make_op(void) {
  op = oprun_op_create(NULL, NULL);
  references = 1;
}

static void begin_as_tenant(void) {
  become_tenant();
  make_op();
}

// The third may be null.
static void race(void (*first)(void), void (*second)(void), void (*third)(void)) {
  pthread_t rivals[] = {start_rival(second), third ? start_rival(third) : 0};
  exploring = stale_loads_allowed = true;
  first();
  for (unsigned i = 0; i < COUNT(rivals) && rivals[i]; i++) pthread_join(rivals[i], NULL);
  exploring = stale_loads_allowed = false;
  while (references--) MUST(oprun_op_release(op));
  REQUIRE(oprun_op_release(op) == OPRUN_E_BAD_HANDLE, "H2: a release was lost");
}

static void retain(void) {
  REQUIRE(oprun_op_retain(op) == op, "H2: retain failed");
  references++;
}

static void lease_against_eviction(void) {
  begin_as_tenant();
  race(retain, retain, NULL);
}

static void lease_against_two_evictions(void) {
  begin_as_tenant();
  race(retain, retain, retain);
}

enum { STEPS_OF_A_RETAIN = 12 };  // at most, if nobody else wants the latch

static void retain_at_low_priority(void) {
  current->outranked_in = 1 + variant(STEPS_OF_A_RETAIN);
  retain();
  current->outranked_in = 0;
}

// Wherever the tenant is preempted, it goes on only if its evictor sleeps. To yield is not enough.
static void lease_against_higher_priority(void) {
  begin_as_tenant();
  race(retain_at_low_priority, retain, NULL);
}

static void retain_as_tenant(void) {
  become_tenant();
  retain();
}

// A thread that waits ends its leases.
static void retain_around_a_wait(void) {
  retain();
  REQUIRE(oprun_op_wait(op, 1) == OPRUN_E_NOT_FINISHED, "O11: wrong code");
  retain();
}

static void lease_against_hand_over(void) {
  begin_as_tenant();
  race(retain_around_a_wait, retain_as_tenant, NULL);
}

// The first takes the lease, and ends with it.
static void lease_against_exit(void) {
  pthread_join(start_rival(begin_as_tenant), NULL);
  race(retain, retain_as_tenant, NULL);
}

static void release(void) {
  MUST(oprun_op_release(op));
  references--;
}

static bool is_in_its_cell(oprun_op *made) {
  return (uint32_t)(uintptr_t)made == (uint32_t)(uintptr_t)op;
}

static void release_and_reuse_the_cell(void) {
  release();
  if (!references && !oprun_op_state(op)) stream_until(is_in_its_cell);
}

static void retain_unless_freed(void) {
  if (oprun_op_retain(op)) references++;
}

static void lease_against_stale_handle(void) {
  begin_as_tenant();
  race(release_and_reuse_the_cell, retain_unless_freed, NULL);
}

// ---- A shared block, in which `op` lives on with the mark of a lease ----

static oprun_op *neighbour;

static void leave_two_behind(void) {
  begin_as_tenant();
  neighbour = oprun_op_create(NULL, NULL);
}

static void share_the_block(void) { MUST(oprun_op_release(neighbour)); }

static bool is_in_its_block(oprun_op *made) {
  return (uint32_t)(uintptr_t)made / CELLS_PER_BLOCK == (uint32_t)(uintptr_t)op / CELLS_PER_BLOCK;
}

static void take_the_block_and_retain(void) {
  driver_interleave();
  stream_until(is_in_its_block);
  retain();
}

static void lease_against_reopening(void) {
  become_tenant();
  pthread_join(start_rival(leave_two_behind), NULL);
  pthread_join(start_rival(share_the_block), NULL);
  race(take_the_block_and_retain, retain, NULL);
}

const Scenario lease_scenarios[] = {
    SCENARIO(lease_against_eviction),
    SCENARIO(lease_against_two_evictions),
    SCENARIO(lease_against_higher_priority),
    SCENARIO(lease_against_hand_over),
    SCENARIO(lease_against_exit),
    SCENARIO(lease_against_stale_handle),
    SCENARIO(lease_against_reopening),
    {NULL, NULL},
};
