// The deque of a parallel loop's frames, owner against thief; and ranges against what stops them.
#include "stage.h"

enum { MOST_LEAVES = 8 };

// A loop whose pieces are loops, down to a depth of 0.
typedef struct {
  unsigned count, depth, first_leaf;
  int input;  // plain memory, as the leaves are
} Loop;

static int leaves[MOST_LEAVES];

static void run_loop(unsigned count, unsigned depth, unsigned first_leaf);

static void run_piece(oprun_op *none, size_t begin, size_t end, void *argument) {
  Loop *loop = argument;
  witness_read(&loop->input);
  driver_interleave();
  if (loop->depth) run_loop(2, loop->depth - 1, loop->first_leaf + (begin << loop->depth));
  else witness_write(&leaves[loop->first_leaf + begin]);
}

static void run_loop(unsigned count, unsigned depth, unsigned first_leaf) {
  Loop loop = {count, depth, first_leaf, 0};
  witness_write(&loop.input);
  MUST(oprun_apply(count, 1, run_piece, &loop));
  witness_write(&loop.input);
  for (unsigned i = first_leaf; i < first_leaf + (count << depth); i++) {
    witness_read(&leaves[i]);
    REQUIRE(leaves[i] == 1, "R2: a piece had not run exactly once when its loop returned");
  }
}

// The workers have started, and are asleep.
static void begin_with_workers(int cpus) {
  cpu_count = cpus;
  begin(ALWAYS, OPRUN_UNLIMITED);
  stale_loads_allowed = true;
}

// The second takes the first's place in the deque.
static void loop_twice(void) {
  run_loop(2, 0, 0);
  run_loop(3, 0, 2);
}

SCENARIO(owner_against_thief, 2, 2000) {
  begin_with_workers(2);
  race(loop_twice, NULL);
}

static void loop_of_loops(void) { run_loop(2, 1, 0); }
static void another_loop(void) { run_loop(2, 0, 4); }

SCENARIO(waiting_owner_against_thief, 2, 2000) {
  begin_with_workers(2);
  race(loop_of_loops, NULL);
}

SCENARIO(owner_against_owner, 1, 2000) {
  begin_with_workers(4);
  race(loop_of_loops, another_loop);
}

static void loop_of_many(void) { run_loop(MOST_LEAVES, 0, 0); }

// A thief offers the half that it took, to the other thief and to the owner.
SCENARIO(halves_against_thieves, 1, 2000) {
  begin_with_workers(3 + variant(2));
  race(loop_of_many, NULL);
}

// Each level leaves a piece over, so the innermost loop offers its own only once thieves have taken
// enough of those.
enum { LEVELS = 4, GRAIN = 2 };

static int leftovers[LEVELS];

static void fill_leaves(oprun_op *none, size_t begin, size_t end, void *unused) {
  REQUIRE(begin < end && end - begin <= GRAIN && end < MOST_LEAVES, "R1: a piece is misshapen");
  driver_interleave();
  while (begin < end) witness_write(&leaves[begin++]);
}

static void require_once(const int *cells, int count) {
  for (int i = 0; i < count; i++) {
    witness_read(&cells[i]);
    REQUIRE(cells[i] == 1, "R2: a piece had not run exactly once when its loop returned");
  }
}

static void descend(oprun_op *none, size_t begin, size_t end, void *leftover) {
  if (begin) return witness_write(leftover);
  int *next = (int *)leftover + 1;
  bool is_innermost = next == leftovers + LEVELS;
  MUST(is_innermost ? oprun_apply(MOST_LEAVES - 1, GRAIN, fill_leaves, NULL)
                    : oprun_apply(2, 1, descend, next));
  require_once(is_innermost ? leaves : next, is_innermost ? MOST_LEAVES - 1 : 1);
}

static void loop_deeply(void) {
  MUST(oprun_apply(2, 1, descend, leftovers));
  require_once(leftovers, LEVELS);
}

static void stay_busy(oprun_op *body, void *unused) { driver_interleave(); }

// The only worker has a body to run first, so no thread is free as the loop begins.
static void keep_worker_busy_and_loop(void) {
  MUST(oprun_queue_submit(queue->handle, stay_busy, NULL, NULL, NULL));
  loop_deeply();
}

SCENARIO(lazy_loop_against_thief, 1, 2000) {
  begin_with_workers(2 + variant(2));
  race(variant(2) ? keep_worker_busy_and_loop : loop_deeply, NULL);
}

static void stay_off_pool(oprun_op *none, size_t begin, size_t end, void *unused) {
  REQUIRE(!current->in_runtime, "L5: a worker of the pool ran a hosted queue's piece");
  driver_interleave();
}

static void loop_when_hosted(oprun_op *hosted, void *unused) {
  MUST(oprun_apply(2, 1, stay_off_pool, NULL));
}

static void loop_and_serve(void) {
  run_loop(2, 0, 0);
  REQUIRE(oprun_queue_serve(queue->handle, 0) == OPRUN_E_NOT_FINISHED, "L5: wrong code");
}

// Between a thief's look and its join, the frame is popped and pushed anew for other threads.
SCENARIO(thief_against_reused_frame, NOT_EXPLORED, 5000) {
  begin_with_workers(2);
  queue = create_queue(HOSTED_QUEUE, OPRUN_SERIAL, false);
  MUST(oprun_queue_submit(queue->handle, loop_when_hosted, NULL, NULL, NULL));
  race(loop_and_serve, NULL);
}

// The first piece ends only once a worker has come for the second. A program must not do this,
// but here a CPU is free, so a frame that calls no worker shows as a hang.
static _Atomic uint32_t was_stolen;

static void meet_thief(oprun_op *none, size_t begin, size_t end, void *is_slow) {
  while (!begin && !was_stolen) driver_wait(&was_stolen, 0);
  if (!begin) return;
  was_stolen = 1;
  driver_wake(&was_stolen);
  if (is_slow) driver_sleep(200 * MICROSECOND);
  witness_write(&leaves[0]);
}

static void loop_with_thief(void) {
  if (variant(2)) {
    submit_one();
    await_queue();
  }
  // An earlier loop must give back the CPU that it took.
  if (variant(2)) run_loop(2, 0, 2);
  MUST(oprun_apply(2, 1, meet_thief, variant(2) ? leaves : NULL));
  witness_read(&leaves[0]);
  REQUIRE(leaves[0] == 1, "R2: a loop returned before its piece");
}

SCENARIO(frame_against_sleeping_worker, 1, 2000) {
  begin_with_workers(2);
  race(loop_with_thief, NULL);
}

// Each level's second piece is stolen, and runs the next. The last is left for the first owner, as
// the two thieves stay in their first pieces until it has run.
static _Atomic uint32_t levels_stolen;

static void pass_down(oprun_op *none, size_t begin, size_t end, void *is_outermost) {
  for (uint32_t seen; !begin && (seen = levels_stolen) < (is_outermost ? 2 : 3);)
    driver_wait(&levels_stolen, seen);
  if (!begin) return;
  bool is_last = ++levels_stolen == 3;
  driver_wake(&levels_stolen);
  if (!is_last) MUST(oprun_apply(2, 1, pass_down, NULL));
}

static void loop_through_two_thieves(void) { MUST(oprun_apply(2, 1, pass_down, leaves)); }

SCENARIO(waiting_owner_against_thiefs_thief, 1, 500) {
  begin_with_workers(3);
  race(loop_through_two_thieves, NULL);
}

// Thieves make their deques while waiting owners follow frames from one deque to another.
enum { MANY_CELLS = 64 };

static int cells[MANY_CELLS];

static void fill_cell(oprun_op *none, size_t begin, size_t end, void *unused) {
  for (size_t steps = begin % 8 * 8; steps > 0; steps--) driver_interleave();
  witness_write(&cells[begin]);
}

static void fill_cells(void) {
  MUST(oprun_apply(MANY_CELLS, 1, fill_cell, NULL));
  require_once(cells, MANY_CELLS);
}

SCENARIO(halves_against_new_deques, NOT_EXPLORED, 2000) {
  begin_with_workers(16);
  race(fill_cells, NULL);
}

// ---- Ranges ----

static void make_range(uint8_t failures) {
  op = create_op((Plan){.kind = RANGE, .count = 3, .grain = 1, .width = 2, .failures = failures});
}

SCENARIO(range_against_cancel, 1, 1000) {
  begin(ALWAYS, OPRUN_SERIAL);
  make_range(0);
  race(add, cancel);
}

SCENARIO(range_against_its_retry, 1, 1000) {
  begin(TIMES, 1 + variant(2));
  make_range(1);
  set_retry(op, 2, 0, 0);
  race(add, NULL);
}
