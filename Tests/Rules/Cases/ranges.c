/* R3: ranges. */
#include <poll.h>

#include "container.h"

static const char *const digits[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};

static void notes_piece(oprun_op *op, size_t begin, size_t end, void *unused) {
  note(digits[begin]);
}

static void blocks_piece(oprun_op *op, size_t begin, size_t end, void *unused) {
  block(digits[begin]);
}

static oprun_op *range(size_t count, uint32_t width, oprun_range_fn body) {
  return own_op(oprun_op_create_range(count, 1, width, body, NULL));
}

RULE_ON_THREADS(R3_pieces_begin_in_order_at_most_width_at_a_time_in_one_slot) {
  oprun_queue *q = queue(OPRUN_SERIAL);
  oprun_op *op = add(q, then(range(4, 2, blocks_piece), notes, "done"));
  add(q, plain("next"));
  EXPECT_IN_ANY_ORDER("0 1");
  CHECK_EQ(oprun_queue_count(q), 2);
  unblock("1");
  EXPECT("2");
  unblock("2");
  EXPECT("3");
  unblock("3");
  EXPECT("");
  IS(op, RUNNING);
  unblock("0");
  EXPECT("done next");
}

RULE_IN_BOTH(R3_without_a_width_every_piece_may_block_at_once) {
  make_container(2);
  put(range(10, OPRUN_UNLIMITED, blocks_piece));
  start_container();
  EXPECT_IN_ANY_ORDER("0 1 2 3 4 5 6 7 8 9");
  ENDS(put(empty()), "OK");
}

static oprun_queue *home;

static void notes_piece_at_home(oprun_op *op, size_t begin, size_t end, void *unused) {
  CHECK(oprun_op_current() == op && oprun_queue_current() == home);
  CHECK(on_a_queues_thread());
  GIVES(oprun_op_wait(op, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_queue_wait(home, OPRUN_FOREVER), WOULD_DEADLOCK);
  note("x");
}

RULE_ON_ALL(R3_pieces_run_on_the_queues_threads) {
  home = queue(0);
  add(home, range(3, 0, notes_piece_at_home));
  add(home, around(range(3, 0, notes_piece_at_home)));
  add(home, finishing_with(range(3, 0, notes_piece_at_home)));
  EXPECT("x x x x x x x x x");
}

/* A range of width 2 whose first two pieces block. */
static oprun_op *begun(oprun_op *op) {
  add(queue(0), op);
  EXPECT_IN_ANY_ORDER("0 1");
  return op;
}

static void check_it_ends_after_those_two(oprun_op *op, const char *expected) {
  unblock("0");
  EXPECT("");
  IS(op, RUNNING);
  unblock("1");
  ENDS(op, expected);
  EXPECT("");
}

RULE_ON_THREADS(R3_a_cancel_stops_the_pieces_that_have_not_begun) {
  oprun_op *op = begun(range(SIZE_MAX, 2, blocks_piece));
  OK(oprun_op_on_cancel(op, notes, "handler"));
  cancel(op);
  EXPECT_ALREADY("handler");
  check_it_ends_after_those_two(op, "CANCELLED");
}

RULE_ON_THREADS(R3_so_does_a_timeout) {
  oprun_op *op = begun(with_timeout(range(9, 2, blocks_piece), HOUR));
  advance(HOUR);
  EVENTUALLY(oprun_op_is_cancelled(op));
  check_it_ends_after_those_two(op, "TIMED_OUT");
}

RULE_ON_THREADS(R3_so_does_the_first_finish_or_fail) {
  oprun_op *op = fail(begun(range(9, 2, blocks_piece)), "first");
  GIVES(oprun_op_fail(op, "test", 1, "second"), ALREADY_FINISHED);
  check_it_ends_after_those_two(op, "first");
  op = begun(range(9, 2, blocks_piece));
  OK(oprun_op_set_result(op, "found", NULL));
  check_it_ends_after_those_two(finish(op), "OK");
  CHECK_TEXT(oprun_op_result(op), "found");
}

RULE_ON_THREADS(R3_so_does_its_compounds_policy) {
  oprun_op *group = compound(0, OPRUN_CANCEL_ON_ERROR), *rival = child(group, promise());
  oprun_op *op = child(group, range(9, 2, blocks_piece));
  begun(group);
  fail(rival, "e");
  EVENTUALLY(oprun_op_is_cancelled(op));
  check_it_ends_after_those_two(group, "CHILD_FAILED(e)");
}

RULE_ON_THREADS(R3_suspension_and_dropping_the_backlog_do_not) {
  oprun_queue *q = queue(0);
  oprun_op *op = add(q, range(2, 1, blocks_piece));
  EXPECT("0");
  OK(oprun_queue_suspend(q));
  OK(oprun_queue_cancel_pending(q));
  unblock("0");
  EXPECT("1");
  unblock("1");
  ENDS(op, "OK");
}

static void fails_at_first(oprun_op *op, size_t begin, size_t end, void *unused) {
  CHECK(oprun_op_progress(op) == begin / 4.0);
  note(digits[begin]);
  if (begin == 1 && oprun_op_attempts(op) == 1) fail(op, "e");
}

RULE_ON_ALL(R3_a_retry_and_a_repeat_run_all_the_pieces_again) {
  add(queue(1), repeating(with_retry(range(4, 1, fails_at_first), 2, 0), HOUR));
  EXPECT("0 1 0 1 2 3");
  advance(HOUR);
  EXPECT("0 1 0 1 2 3");
}

RULE_ON_THREADS(R3_progress_is_the_share_that_is_done) {
  oprun_op *op = own_op(oprun_op_create_range(8, 3, 1, blocks_piece, NULL));
  oprun_op *group = around(op);
  child(group, promise());
  add(queue(0), group);
  EXPECT("0");
  observed(op);
  EXPECT("running");
  CHECK(oprun_op_progress(op) == 0);
  GIVES(oprun_op_set_progress(op, 0.5), BAD_ARGUMENT);
  unblock("0");
  EXPECT_IN_ANY_ORDER("3 progressed");
  CHECK(oprun_op_progress(op) == 0.375);
  CHECK(oprun_op_progress(group) == 0.1875);
}

RULE_ON_ALL(R3_a_range_waits_and_is_waited_for_like_any_operation) {
  oprun_queue *q = queue(0);
  OK(oprun_queue_set_rate(q, 1, HOUR, 4));
  oprun_op *gate = promise(), *op = with_key(needing(range(3, 1, notes_piece), gate), "key");
  add(q, with_delay(op, HOUR));
  add(q, needing(plain("dependent"), op));
  add_barrier(q, range(2, 1, notes_piece));
  add(q, plain("last"));
  finish(gate);
  EXPECT("");
  advance(HOUR);
  EXPECT("0 1 2 dependent 0 1 last");
  ENDS(add(queue(1), cancel(range(3, 1, notes_piece))), "CANCELLED");
  EXPECT("");
}

RULE(R3_a_range_that_is_started_by_hand_has_ended_on_return) {
  oprun_op *op = range(3, 1, notes_piece);
  OK(oprun_op_start(op));
  HAS_ENDED(op, "OK");
  EXPECT_ALREADY("0 1 2");
}

static void takes_an_hour(oprun_op *op, size_t begin, size_t end, void *unused) {
  clock_advance(HOUR);
  note(digits[begin]);
}

RULE(R3_a_drains_budget_is_checked_between_pieces) {
  oprun_queue *loop = loop_queue(1);
  oprun_op *op = add(loop, range(5, 0, takes_an_hour));
  OK(oprun_loop_drain(loop, 0));
  EXPECT_ALREADY("0");
  CHECK_EQ(poll(&(struct pollfd){oprun_loop_fd(loop), POLLIN, 0}, 1, 0), 1);
  OK(oprun_loop_drain(loop, HOUR + MINUTE));
  EXPECT_ALREADY("1 2");
  cancel(op);
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  EXPECT_ALREADY("");
  HAS_ENDED(op, "CANCELLED");
}

static void does_nothing(oprun_op *op, size_t begin, size_t end, void *unused) {}

RULE(R3_an_endless_range_shares_its_thread_with_other_queues) {
  OK(oprun_pool_set_max_threads(1));
  oprun_op *op = add(queue(1), range(SIZE_MAX, 0, does_nothing));
  BECOMES(op, RUNNING);
  ENDS(add(queue(1), empty()), "OK");
  ENDS(cancel(op), "CANCELLED");
}

static void waits_for_its_own_range(oprun_op *op, size_t begin, size_t end, void *unused) {
  note("before");
  GIVES(oprun_op_wait(op, OPRUN_FOREVER), WOULD_DEADLOCK);
  note("after");
}

RULE(R3_a_piece_that_is_refused_a_wait_for_its_range_has_run_no_other) {
  OK(oprun_pool_set_max_threads(1));
  add(queue(1), own_op(oprun_op_create_range(2, 1, 0, waits_for_its_own_range, NULL)));
  EXPECT("before after before after");
}
