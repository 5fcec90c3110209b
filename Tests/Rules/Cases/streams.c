/* The rules hold on a queue whose operations have been so quick that it takes short cuts. */
#include "fixture.h"

enum { MANY = 1000 };

static oprun_queue *home;
static oprun_op *ops[MANY];
static atomic_int seen;

static void warm_up(uint32_t width) {
  home = pool_queue(width);
  OK(oprun_queue_suspend(home));
  for (int count = 0; count < 3000; count++) OK(oprun_queue_submit(home, NULL, NULL, NULL, NULL));
  OK(oprun_queue_resume(home));
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
}

static void block_a_runner(void) {
  add(home, blocking("gate"));
  EXPECT("gate");
}

static void wait_and_release(void) {
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
  for (int number = 0; number < MANY; number++) OK(oprun_op_release(ops[number]));
}

static void comes_in_turn(oprun_op *op, void *number) { CHECK_EQ(seen++, (intptr_t)number); }

/* ---- Cancelling in order ---- */

static void ends_in_turn(oprun_op *op, oprun_error *error, void *number) {
  CHECK_EQ(oprun_error_code(error), OPRUN_E_CANCELLED);
  comes_in_turn(op, number);
}

static void queue_many(oprun_completion_fn completion) {
  OK(oprun_queue_suspend(home));
  for (intptr_t number = 0; number < MANY; number++) {
    ops[number] = oprun_op_create(must_not_run, (void *)number);
    OK(oprun_op_on_complete(ops[number], NULL, completion, (void *)number));
    add(home, ops[number]);
  }
}

static void cancel_each(void) {
  for (int number = 0; number < MANY; number++) {
    IS(cancel(ops[number]), FINISHED);
    CHECK_EQ(oprun_queue_count(home), MANY - 1 - number);
  }
}

RULE(C2_each_of_many_cancels_counts_at_once_and_completes_in_turn) {
  warm_up(OPRUN_SERIAL);
  queue_many(ends_in_turn);
  cancel_each();
  oprun_stats stats = {.size = sizeof stats};
  OK(oprun_queue_stats(home, &stats));
  CHECK_EQ(stats.cancelled, MANY);
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

RULE(C2_cancel_all_completes_in_turn_on_a_queue_that_is_not_yet_quick) {
  home = pool_queue(OPRUN_SERIAL);
  queue_many(ends_in_turn);
  OK(oprun_queue_cancel_all(home));
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

static void counts(oprun_op *op, oprun_error *error, void *number) { seen++; }

static void some_wait_for_the_next(oprun_op *op, oprun_error *error, void *number) {
  if ((intptr_t)number % 100 == 50)
    GIVES(oprun_op_wait(ops[(intptr_t)number + 1], OPRUN_FOREVER), FAILED);
  seen++;
}

RULE(O4_a_completion_that_blocks_holds_up_no_other_cancelled_operation) {
  warm_up(OPRUN_UNLIMITED);
  queue_many(some_wait_for_the_next);
  OK(oprun_queue_cancel_all(home));
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

RULE(O4_two_slots_are_enough_for_completions_that_wait_for_the_next) {
  warm_up(2);
  queue_many(some_wait_for_the_next);
  OK(oprun_queue_cancel_all(home));
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

RULE(C2_completions_come_in_the_order_of_cancels_of_two_kinds) {
  warm_up(OPRUN_SERIAL);
  block_a_runner();
  for (intptr_t count = 0; count < MANY; count++) {
    // The even ones first, and then the odd ones, which have names.
    intptr_t number = 2 * count % MANY + 2 * count / MANY;
    ops[number] = oprun_op_create(must_not_run, (void *)number);
    OK(oprun_op_on_complete(ops[number], NULL, ends_in_turn, (void *)number));
    add(home, number % 2 ? named(ops[number], "odd") : ops[number]);
  }
  for (int number = 0; number < MANY; number++) cancel(ops[number]);
  unblock("gate");
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

static void waits_for_the_one_before(oprun_op *op, oprun_error *error, void *context) {
  intptr_t number = (intptr_t)context;
  if (number % 250 == 7) block("gate");
  if (number) GIVES(oprun_op_wait(ops[number - 1], OPRUN_FOREVER), FAILED);
}

RULE(O4_no_completion_waits_for_a_runner_behind_those_of_later_cancels) {
  OK(oprun_pool_set_max_threads(3));
  home = pool_queue(OPRUN_UNLIMITED);
  queue_many(waits_for_the_one_before);
  OK(oprun_queue_cancel_all(home));
  for (int gates = 0; gates < MANY / 250; gates++) {
    EXPECT("gate");
    unblock("gate");
  }
  wait_and_release();
}

static void narrows_at_sixty(oprun_op *op, oprun_error *error, void *number) {
  if (++seen == 60) OK(oprun_queue_set_width(home, 1));
}

RULE(Q1_a_new_width_holds_back_the_rest_of_many_completions) {
  OK(oprun_pool_set_max_threads(2));
  warm_up(OPRUN_UNLIMITED);
  block_a_runner();
  queue_many(narrows_at_sixty);
  OK(oprun_queue_cancel_all(home));
  EVENTUALLY(seen >= 60);
  settle();
  CHECK_EQ(seen, 60);
  unblock("gate");
  wait_and_release();
}

static void hundredth_blocks(oprun_op *op, oprun_error *error, void *count) {
  if (++*(atomic_int *)count == 100) block("blocked");
}

RULE(C2_a_blocked_completion_does_not_reorder_those_of_another_queue) {
  static atomic_int count;
  warm_up(OPRUN_UNLIMITED);
  OK(oprun_queue_suspend(home));
  for (int number = 0; number < MANY; number++)
    OK(oprun_queue_submit(home, NULL, NULL, hundredth_blocks, &count));
  OK(oprun_queue_cancel_all(home));
  EXPECT("blocked");
  // Enough to use its cells again.
  home = pool_queue(OPRUN_SERIAL);
  block_a_runner();
  for (intptr_t number = 0; number < 20 * MANY; number++)
    OK(oprun_queue_submit(home, must_not_run, NULL, ends_in_turn, (void *)number));
  OK(oprun_queue_cancel_all(home));
  settle();
  unblock("gate");
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
  CHECK_EQ(seen, 20 * MANY);
  unblock("blocked");
}

RULE(C2_cancels_with_gaps_leave_the_others_alone) {
  warm_up(OPRUN_UNLIMITED);
  queue_many(counts);
  for (int number = 0; number < MANY; number++)
    if (number % 10) cancel(ops[number]);
  EVENTUALLY(seen == MANY - MANY / 10);
  for (int number = 0; number < MANY; number += 10) IS(ops[number], READY);
  for (int number = 0; number < MANY; number += 10) cancel(ops[number]);
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

RULE(O4_a_completion_that_comes_between_a_cancel_and_its_ending_runs) {
  warm_up(OPRUN_SERIAL);
  block_a_runner();
  queue_many(counts);
  for (int number = 0; number < MANY; number++) cancel(ops[number]);
  for (int number = 0; number < MANY; number += 2)
    OK(oprun_op_on_complete(ops[number], NULL, counts, NULL));
  unblock("gate");
  wait_and_release();
  CHECK_EQ(seen, MANY + MANY / 2);
}

/* Enough that the queue has two runners, and that they catch up with a canceller. */
static void work(void) {
  for (atomic_int step = 0, steps = 100 + rand() % 200; step < steps;) step++;
}

static void works_and_counts(oprun_op *op, oprun_error *error, void *number) {
  work();
  seen++;
}

RULE(O4_short_series_of_cancels_all_complete_on_a_wide_queue) {
  home = pool_queue(OPRUN_UNLIMITED);
  OK(oprun_queue_suspend(home));
  int made = 0;
  for (int series = 0; series < 40000; series++) {
    int length = 1 + rand() % 10;
    for (int number = 0; number < length; number++, made++) {
      ops[number] = oprun_op_create(must_not_run, NULL);
      OK(oprun_op_on_complete(ops[number], NULL, works_and_counts, NULL));
      add(home, ops[number]);
    }
    for (int number = 0; number < length; number++) {
      OK(oprun_op_release(cancel(ops[number])));
      if (rand() % 4 == 0) work();
    }
    if (series % 8 == 7) OK(oprun_queue_wait(home, OPRUN_FOREVER));
  }
  CHECK_EQ(seen, made);
}

static void wait_for_room(void) {
  OK(oprun_queue_wait_for_room(home, OPRUN_FOREVER));
  note("room");
}

RULE(Q5_a_cancel_in_a_series_makes_room_while_no_completion_can_run) {
  warm_up(OPRUN_SERIAL);
  block_a_runner();
  queue_many(counts);
  for (int number = 0; number < 10; number++) cancel(ops[number]);
  OK(oprun_queue_set_capacity(home, oprun_queue_count(home)));
  pthread_t waiter = start_thread(wait_for_room);
  EXPECT("");
  cancel(ops[10]);
  EXPECT("room");
  join_thread(waiter);
  OK(oprun_queue_cancel_all(home));
  unblock("gate");
  wait_and_release();
}

/* ---- Timeouts ---- */

static void blocks_until_told(oprun_op *op, void *word) {
  OK(oprun_op_on_cancel(op, notes, "told"));
  block(word);
}

RULE(T2_a_body_that_blocks_among_quick_ones_times_out_and_no_sooner) {
  warm_up(OPRUN_SERIAL);
  oprun_op *op = with_timeout(plain_with(blocks_until_told, "body"), HOUR);
  add(home, with_timeout(empty(), MINUTE));
  add(home, op);
  EXPECT("body");
  advance(HOUR - MINUTE);
  EXPECT("");
  advance(MINUTE);
  EXPECT("told");
  unblock("body");
  ENDS(op, "TIMED_OUT");
}

RULE(T2_a_quick_operation_leaves_no_timeout_behind) {
  warm_up(OPRUN_SERIAL);
  oprun_op *quick = add(home, with_timeout(empty(), MINUTE));
  oprun_op *slow = add(home, plain_with(blocks_until_told, "body"));
  EXPECT("body");
  advance(HOUR);
  EXPECT("");
  unblock("body");
  ENDS(quick, "OK");
  ENDS(slow, "OK");
}

/* ---- Observers ---- */

static oprun_op *observed(oprun_op *op) {
  OK(oprun_op_observe(op, NULL, notes_event, NULL));
  return op;
}

RULE(O10_ready_is_heard_while_the_slots_are_taken) {
  warm_up(2);
  oprun_op *first = add(home, async("first")), *second = add(home, async("second"));
  EXPECT_IN_ANY_ORDER("first second");
  add(home, observed(empty()));
  EXPECT("ready");
  finish(first);
  EXPECT("running finished");
  finish(second);
}

RULE(O10_ready_comes_before_a_cancel_that_beats_the_turn) {
  warm_up(OPRUN_SERIAL);
  oprun_op *holder = running_on(home);
  cancel(add(home, observed(empty())));
  EXPECT("ready cancel-requested finished");
  finish(holder);
}

static void counts_ready(oprun_op *op, int32_t event, void *unused) { seen += event == OPRUN_READY; }

RULE(O10_all_of_a_backlog_hear_that_they_are_ready) {
  warm_up(OPRUN_SERIAL);
  oprun_op *holder = running_on(home);
  for (int number = 0; number < MANY; number++) {
    ops[number] = oprun_op_create(NULL, NULL);
    OK(oprun_op_observe(ops[number], NULL, counts_ready, NULL));
    add(home, ops[number]);
  }
  EVENTUALLY(seen == MANY);
  finish(holder);
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

static void counts_body(oprun_op *op, void *unused) { seen++; }

static void feeds_until_seen(oprun_op *op, oprun_error *error, void *unused) {
  if (seen) return;
  for (int count = 0; count < 600; count++) OK(oprun_queue_submit(home, NULL, NULL, NULL, NULL));
  OK(oprun_op_on_complete(op, home, feeds_until_seen, NULL));
}

static void starts_a_feed(oprun_op *op, void *unused) {
  add(home, observed(empty()));
  add(home, with_priority(plain_with(counts_body, "urgent"), 100));
  OK(oprun_op_on_complete(finish(promise()), home, feeds_until_seen, NULL));
}

RULE(O10_a_ready_that_is_owed_starves_no_body) {
  warm_up(OPRUN_SERIAL);
  OK(oprun_queue_submit(home, starts_a_feed, NULL, NULL, NULL));
  EXPECT("ready running finished");
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
}

static void repeats_until_seen(oprun_op *op, oprun_error *error, void *unused) {
  if (!seen) OK(oprun_op_on_complete(op, home, repeats_until_seen, NULL));
}

RULE(O10_a_stream_of_completions_starves_no_ready) {
  warm_up(OPRUN_SERIAL);
  oprun_op *holder = running_on(home), *op = empty();
  OK(oprun_op_observe(op, NULL, counts_ready, NULL));
  OK(oprun_op_on_complete(finish(promise()), home, repeats_until_seen, NULL));
  add(home, op);
  EVENTUALLY(seen == 1);
  finish(holder);
}

/* ---- Dependents that wait from before their dependency's add ---- */

static void make_many(oprun_fn body) {
  for (intptr_t number = 0; number < MANY; number++)
    ops[number] = oprun_op_create(body, (void *)number);
}

static void add_many(void) {
  OK(oprun_queue_suspend(home));
  for (int number = 0; number < MANY; number++) add(home, ops[number]);
  OK(oprun_queue_resume(home));
}

RULE(Q2_a_released_dependent_waits_for_what_was_added_before_it) {
  warm_up(OPRUN_SERIAL);
  make_many(comes_in_turn);
  for (int number = 3; number < MANY; number += 3) needing(ops[number], ops[number - 3]);
  add_many();
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

static void adds_two(oprun_op *op, void *unused) {
  add(home, ops[0]);
  add(home, ops[1]);
}

RULE(Q2_a_released_dependent_waits_for_what_was_added_during_its_dependency) {
  warm_up(OPRUN_SERIAL);
  oprun_op *source = plain_with(adds_two, "source");
  ops[0] = plain("first");
  ops[1] = needing(plain("second"), source);
  add(home, source);
  EXPECT("first second");
}

static void comes_in_reverse(oprun_op *op, void *number) {
  CHECK_EQ(seen++, MANY - 1 - (intptr_t)number);
}

RULE(D1_a_chain_runs_against_the_order_of_its_adds) {
  warm_up(OPRUN_UNLIMITED);
  make_many(comes_in_reverse);
  for (int number = 1; number < MANY; number++) needing(ops[number - 1], ops[number]);
  add_many();
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

static void suspends_halfway(oprun_op *op, void *number) {
  comes_in_turn(op, number);
  if (seen == MANY / 2) OK(oprun_queue_suspend(home));
}

RULE(Q3_suspension_stops_a_chain) {
  warm_up(OPRUN_UNLIMITED);
  make_many(suspends_halfway);
  for (int number = 1; number < MANY; number++) needing(ops[number], ops[number - 1]);
  add_many();
  EVENTUALLY(seen == MANY / 2);
  STAYS(ops[MANY / 2], READY);
  OK(oprun_queue_resume(home));
  wait_and_release();
}

RULE(Q2_a_fan_out_starts_in_the_order_of_its_adds) {
  warm_up(OPRUN_SERIAL);
  oprun_op *source = empty();
  make_many(comes_in_turn);
  for (int number = 0; number < MANY; number++) add(home, needing(ops[number], source));
  add(pool_queue(OPRUN_SERIAL), source);
  wait_and_release();
  CHECK_EQ(seen, MANY);
}

static void waits_for_it(void *op) { OK(oprun_op_wait(op, OPRUN_FOREVER)); }
static void leaves_a_waiter(oprun_op *op, void *unused) {
  OK(oprun_op_set_result(op, ops[0], waits_for_it));
}

RULE(H6_a_destroy_may_wait_for_the_next_link_of_a_chain) {
  warm_up(OPRUN_UNLIMITED);
  OK(oprun_queue_suspend(home));
  oprun_op *input = oprun_op_create(leaves_a_waiter, NULL), *middle = empty();
  ops[0] = add(home, needing(empty(), needing(middle, input)));
  add(home, input);
  OK(oprun_op_release(input));
  add(home, middle);
  OK(oprun_queue_resume(home));
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
  ENDS(ops[0], "OK");
}

RULE(D1_a_second_dependency_counts_after_the_first_has_ended) {
  home = pool_queue(OPRUN_UNLIMITED);
  oprun_op *first = empty(), *second = empty(), *op = needing(plain("op"), first);
  ENDS(add(home, first), "OK");
  STAYS(add(home, needing(op, second)), WAITING);
  add(home, second);
  EXPECT("op");
}

/* ---- Compounds ---- */

static void submits_to_the_loop(oprun_op *op, void *word) {
  note(word);
  OK(oprun_queue_submit(home, notes, NULL, NULL, "newcomer"));
}

RULE(quick_compounds_do_not_make_the_next_hold_up_its_loop) {
  home = loop_queue(OPRUN_UNLIMITED);
  for (int round = 0; round < 20; round++) {
    oprun_op *quick = compound(OPRUN_UNLIMITED, OPRUN_RUN_ALL);
    for (int count = 0; count < 100; count++) OK(oprun_compound_submit(quick, NULL, NULL));
    add(home, quick);
    OK(oprun_loop_run(home, OPRUN_FOREVER));
  }
  oprun_op *last = around(plain_with(submits_to_the_loop, "first"));
  child(last, plain("second"));
  add(home, last);
  OK(oprun_loop_run(home, OPRUN_FOREVER));
  EXPECT_ALREADY("first newcomer second");
}
