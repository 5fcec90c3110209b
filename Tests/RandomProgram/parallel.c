// The pieces of oprun_apply and of ranges.
#include "model.h"

enum { LONGEST_APPLY = 24, DEEPEST_APPLY = 3, DEEPEST_PLUNGE = 6 };

struct Apply {
  const Apply *outer;
  unsigned depth;
  bool plunges;  // its first piece always nests, deeply enough for loops to be split lazily
  size_t count, grain;
  uint64_t seed;
  oprun_op *op;
  oprun_queue *queue;
  Queue *host;  // the hosted queue that the caller is serving
  // Plain memory.
  int input, cells[LONGEST_APPLY];
};

static void check_piece(size_t begin, size_t end, size_t count, size_t grain) {
  REQUIRE(begin < end && end <= count, "R1: a piece is empty or out of range");
  REQUIRE(!grain || end - begin <= grain, "R1: a piece is longer than the grain");
}

static bool is_nested_in(const Apply *apply, const Apply *outer) {
  while (apply && apply != outer) apply = apply->outer;
  return apply;
}

static void run_apply_piece(oprun_op *op, size_t begin, size_t end, void *argument) {
  Apply *apply = argument;
  REQUIRE(context.applying ? is_nested_in(apply, context.applying) : !context.forbids_callbacks,
          "R2: a piece ran inside an unrelated call");
  REQUIRE(context.applying || (apply->host ? context.serving == apply->host : !context.is_programs),
          "R2: a piece ran on the wrong kind of thread");
  Context outer = enter(apply->seed + begin);
  context.within = apply;
  context.in_callback = true;
  context.must_not_block |= context.is_programs;
  check_piece(begin, end, apply->count, apply->grain);
  REQUIRE(op == apply->op && oprun_op_current() == op, "O13: a piece has another operation");
  REQUIRE(oprun_queue_current() == apply->queue, "Q9: a piece has another queue");
  witness_read(&apply->input);
  for (size_t i = begin; i < end; i++) witness_write(&apply->cells[i]);
  driver_interleave();
  if (uses(LENGTHS)) take_a_while();
  if (apply->plunges ? !begin : one_in(6)) apply_loop();
  if (one_in(8)) act();
  leave(outer);
}

void apply_loop(void) {
  Apply apply = {.outer = context.within,
                 .depth = context.within ? context.within->depth + 1 : 0,
                 .seed = choose_seed(),
                 .op = oprun_op_current(),
                 .queue = oprun_queue_current(),
                 .host = context.serving};
  apply.plunges = apply.outer ? apply.outer->plunges : one_in(8);
  if (apply.depth == (apply.plunges ? DEEPEST_PLUNGE : DEEPEST_APPLY)) return;
  apply.count = one_in(2) ? 2 : choose(1 + (LONGEST_APPLY >> apply.depth));
  if (apply.plunges) apply.count = 4 + choose(3);
  apply.grain = choose(4);
  NARRATE("apply: %zu by %zu, at depth %u...", apply.count, apply.grain, apply.depth);
  witness_write(&apply.input);
  Context outer = context;
  context.applying = &apply;
  context.forbids_callbacks = true;
  MUST(oprun_apply(apply.count, apply.grain, run_apply_piece, &apply));
  context = outer;
  NARRATE("apply at depth %u: done", apply.depth);
  REQUIRE(oprun_op_current() == apply.op, "O13: apply changed the current operation");
  for (size_t i = 0; i < apply.count; i++) {
    witness_read(&apply.cells[i]);
    REQUIRE(apply.cells[i] == 1, "R1: an index was not covered exactly once");
  }
}

// ---- Ranges ----

static void cover(Op *op, size_t begin, size_t end, uint32_t attempt) {
  REQUIRE(op->plan.width != 1 || !begin || op->covered_in[begin - 1] == attempt,
          "R3: pieces began out of order");
  for (size_t i = begin; i < end; i++) {
    witness_write(&op->cells[i]);
    uint32_t last = atomic_exchange(&op->covered_in[i], attempt);
    REQUIRE(last < attempt || op->period_ms, "R1: an index was covered twice");
  }
}

// The piece that has the middle index does what a body does once in each attempt.
static void speak_for_attempt(Op *op) {
  witness_write(&op->output);
  if (op->attempts == 1) op->runs++;
  op->starts++;
  op->failed = false;
  end_last_run(op);
  act_for(op);
  if (op->attempts <= op->plan.failures) finish_op(op);
}

void run_range_piece(oprun_op *handle, size_t begin, size_t end, void *argument) {
  Op *op = argument;
  Context outer = enter_callback(op, handle, op->seed + op->starts * MAX_RANGE + begin);
  NARRATE("piece %zu to %zu of op %d", begin, end, op_number(op));
  Stamp began = op->last_start = stamp();
  atomic_compare_exchange_strong(&op->first_start, &(Stamp){0}, began);
  REQUIRE(++op->in_body <= limit_of(op->plan.width), "R3: more pieces at once than the width");
  check_piece(begin, end, op->plan.count, op->plan.grain);
  check_thread(host_of(op));
  op->attempts = oprun_op_attempts(handle);
  check_may_run(op);
  cover(op, begin, end, op->attempts);
  driver_interleave();
  if (uses(LENGTHS)) take_a_while();
  if (begin <= op->plan.count / 2 && op->plan.count / 2 < end) speak_for_attempt(op);
  REQUIRE(oprun_op_progress(handle) < 1, "R3: all is done before a piece has returned");
  op->done = stamp();
  op->in_body--;
  leave(outer);
}

void check_range_end(Op *op, bool succeeded) {
  for (size_t i = 0; i < op->plan.count; i++) {
    witness_read(&op->cells[i]);
    REQUIRE(!succeeded || op->covered_in[i] == op->attempts, "R3: it succeeded without a piece");
  }
}
