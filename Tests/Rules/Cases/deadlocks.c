/* Q8: waits that could never end. */
#include "container.h"

static oprun_queue *home;
static oprun_op *subject;

static void check_cannot_wait_for(oprun_op *op) {
  GIVES(oprun_op_wait(op, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_op_wait(op, 1), WOULD_DEADLOCK);
  GIVES(oprun_op_wait(op, 0), NOT_FINISHED);
}

static void waits_for_itself(oprun_op *op, void *word) {
  for (; op; op = oprun_op_parent(op)) check_cannot_wait_for(op);
  GIVES(oprun_queue_wait(home, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_queue_wait(oprun_queue_current(), 1), WOULD_DEADLOCK);
  GIVES(oprun_queue_wait(home, 0), NOT_FINISHED);
  note(word);
}

RULE_ON_ALL(Q8_no_wait_for_the_own_operation_its_compounds_or_their_queue) {
  home = queue(0);
  add(home, then(plain_with(waits_for_itself, "body"), waits_for_itself, "completion"));
  EXPECT("body completion");
  oprun_op *inner = compound(1, OPRUN_RUN_ALL);
  child(inner, then(plain_with(waits_for_itself, "leaf"), waits_for_itself, "completion"));
  child_on(inner, plain_with(waits_for_itself, "elsewhere"), pool_queue(0));
  add(home, around(inner));
  EXPECT("leaf completion elsewhere");
}

static void handler_waits(oprun_op *op, void *word) {
  check_cannot_wait_for(op);
  note(word);
}

RULE(Q8_no_wait_for_the_own_operation_in_a_cancel_handler) {
  home = queue(0);
  oprun_op *op = running_on(home);
  OK(oprun_op_on_cancel(op, handler_waits, "handler"));
  cancel(op);
  EXPECT("handler");
}

static void waits_for_work_behind_it(oprun_op *op, void *word) {
  check_cannot_wait_for(add(home, empty()));
  oprun_op *group = compound(0, OPRUN_RUN_ALL), *member = child(group, empty());
  add(home, group);
  check_cannot_wait_for(member);
  GIVES(oprun_queue_wait(home, OPRUN_FOREVER), WOULD_DEADLOCK);
  OK(oprun_op_wait(subject, OPRUN_FOREVER));
  note(word);
}

RULE_ON_ALL(Q8_no_wait_for_unfinished_work_on_the_callers_serial_queue) {
  home = queue(1);
  subject = add(home, empty());
  add(home, plain_with(waits_for_work_behind_it, "body"));
  EXPECT("body");
  finish(then_on(promise(), home, waits_for_work_behind_it, "completion"));
  EXPECT("completion");
  oprun_op *group = compound(0, OPRUN_RUN_ALL);
  child(group, plain_with(waits_for_work_behind_it, "member"));
  add(home, group);
  EXPECT("member");
}

static void waits_for_its_queue(oprun_op *op, void *word) {
  CHECK(oprun_queue_current() == home);
  GIVES(oprun_queue_wait(home, 1), WOULD_DEADLOCK);
  if (when_hosted) GIVES(oprun_queue_serve(home, 0), WOULD_DEADLOCK);
  if (subject) GIVES(oprun_op_wait(subject, 1), WOULD_DEADLOCK);
  note(word);
}

static void destroy_waits(void *word) { waits_for_its_queue(NULL, word); }

static void leaves_a_waiter(oprun_op *op, void *word) {
  OK(oprun_op_set_result(op, word, destroy_waits));
}

RULE_ON_THREADS(Q8_all_code_that_a_queue_runs_for_a_compound_counts_as_its_callback) {
  for (uint32_t width = 0; width <= 1; width++) {
    home = suspended(width);
    OK(oprun_queue_submit(home, leaves_a_waiter, NULL, NULL, "direct"));
    oprun_op *group = compound(1, OPRUN_RUN_ALL);
    OK(oprun_compound_submit(group, leaves_a_waiter, "destroy"));
    child(group, finishing_with(then(empty(), waits_for_its_queue, "delegate")));
    child(group, finishing_with(around(then(empty(), waits_for_its_queue, "below"))));
    add(home, around(group));
    subject = width ? add(home, empty()) : NULL;
    OK(oprun_queue_resume(home));
    OK(oprun_queue_wait(home, OPRUN_FOREVER));
    EXPECT_IN_ANY_ORDER("direct destroy delegate below");
  }
}

static void waits_for_others(oprun_op *op, void *word) {
  OK(oprun_op_wait(add(oprun_queue_current(), empty()), OPRUN_FOREVER));
  OK(oprun_op_wait(add(home, empty()), OPRUN_FOREVER));
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
}

RULE(Q8_a_body_may_wait_for_work_that_it_does_not_hold_up) {
  home = queue(1);
  ENDS(add(queue(2), plain_with(waits_for_others, NULL)), "OK");
}

RULE(Q8_a_loops_thread_cannot_wait_for_the_loop_or_its_unfinished_work) {
  oprun_queue *loop = loop_queue(0);
  oprun_op *op = add(loop, empty()), *group = compound(0, OPRUN_RUN_ALL);
  oprun_op *member = child(group, empty());
  add(loop, group);
  check_cannot_wait_for(op);
  check_cannot_wait_for(member);
  GIVES(oprun_queue_wait(loop, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_queue_wait(loop, 0), NOT_FINISHED);
  OK(oprun_queue_wait_for_room(loop, OPRUN_FOREVER));
  OK(oprun_queue_set_capacity(loop, 2));
  GIVES(oprun_queue_wait_for_room(loop, OPRUN_FOREVER), WOULD_DEADLOCK);
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  OK(oprun_op_wait(op, OPRUN_FOREVER));
  OK(oprun_queue_wait(loop, 0));
}

static void waits_for_room(oprun_op *op, void *word) {
  OK(oprun_queue_wait_for_room(home, OPRUN_FOREVER));
  add(home, empty());
  GIVES(oprun_queue_wait_for_room(home, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_queue_wait_for_room(home, 0), NOT_FINISHED);
}

RULE_ON_ALL(Q8_no_wait_for_room_that_only_the_caller_could_make) {
  home = queue(1);
  OK(oprun_queue_set_capacity(home, 2));
  ENDS(add(home, plain_with(waits_for_room, NULL)), "OK");
}

static void waits_for_its_own_place(oprun_op *op, void *word) {
  GIVES(oprun_queue_wait_for_room(home, OPRUN_FOREVER), WOULD_DEADLOCK);
}

RULE(Q8_no_wait_for_room_on_a_wide_queue_that_the_caller_alone_fills) {
  home = queue(OPRUN_UNLIMITED);
  OK(oprun_queue_set_capacity(home, 1));
  ENDS(add(home, plain_with(waits_for_its_own_place, NULL)), "OK");
  ENDS(add(home, around(plain_with(waits_for_its_own_place, NULL))), "OK");
}

static void cannot_wait_for_a_sibling(oprun_op *op, void *word) {
  check_cannot_wait_for(child(oprun_op_parent(op), empty()));
}

static void waits_for_a_sibling(oprun_op *op, void *word) {
  OK(oprun_op_wait(child(oprun_op_parent(op), empty()), OPRUN_FOREVER));
}

RULE(Q8_a_child_may_wait_for_a_sibling_unless_its_compound_is_serial) {
  oprun_op *serial = compound(1, OPRUN_RUN_ALL);
  child(serial, plain_with(cannot_wait_for_a_sibling, NULL));
  ENDS(add(queue(0), serial), "OK");
  ENDS(add(queue(1), around(plain_with(waits_for_a_sibling, NULL))), "OK");
}

static void waits_for_the_end(oprun_op *op, void *word) {
  OK(oprun_op_wait(op, OPRUN_FOREVER));
  note(word);
}

RULE(Q8_a_completion_that_is_no_part_of_the_end_may_wait_for_it) {
  oprun_op *op = add(queue(1), then_on(empty(), queue(1), waits_for_the_end, "elsewhere"));
  EXPECT("elsewhere");
  then(op, waits_for_the_end, "late");
  EXPECT("late");
}

/* ---- Keys ---- */

static void waits_for_its_own_key(oprun_op *op, void *word) {
  check_cannot_wait_for(put(with_key(empty(), "key")));
  oprun_op *member = empty();
  put(with_key(around(member), "key"));
  check_cannot_wait_for(member);
  OK(oprun_op_wait(put(with_key(empty(), "other")), OPRUN_FOREVER));
  note(word);
}

RULE_IN_BOTH(Q8_no_wait_for_unstarted_work_that_needs_the_callers_key) {
  make_container(OPRUN_UNLIMITED);
  start_container();
  oprun_op *op = with_key(plain_with(waits_for_its_own_key, "body"), "key");
  put(then(op, waits_for_its_own_key, "completion"));
  EXPECT("body completion");
  put(with_key(around(plain_with(waits_for_its_own_key, "member")), "key"));
  EXPECT("member");
}

static void waits_for_a_namesake(oprun_op *op, void *word) {
  OK(oprun_op_wait(add(home, with_key(empty(), "key")), OPRUN_FOREVER));
}

RULE_ON_THREADS(Q8_with_a_greater_key_width_it_may) {
  home = queue(0);
  OK(oprun_queue_set_key_width(home, 2));
  ENDS(add(home, with_key(plain_with(waits_for_a_namesake, NULL), "key")), "OK");
}

/* ---- Every slot held by a body that waits ---- */

static _Atomic int64_t patience = OPRUN_FOREVER;

static void waits_for_new_work(oprun_op *op, void *word) {
  block(word);
  note(oprun_code_name(oprun_op_wait(put(empty()), patience)));
}

/* Fills that many slots, and lets all but the body "last" begin to wait. */
static void fill_with_waiters(uint32_t count) {
  for (uint32_t index = 1; index < count; index++) {
    put(plain_with(waits_for_new_work, "early"));
    EXPECT("early");
  }
  put(plain_with(waits_for_new_work, "last"));
  EXPECT("last");
  for (uint32_t index = 1; index < count; index++) unblock("early");
  EXPECT("");
}

RULE_IN_BOTH(Q8_the_last_wait_that_would_hold_every_slot_is_refused) {
  make_container(3);
  start_container();
  for (int round = 0; round < 2; round++) {
    fill_with_waiters(3);
    unblock("last");
    EXPECT("WOULD_DEADLOCK OK OK");
  }
}

static void waits_for_subject(oprun_op *op, void *word) {
  block(word);
  note(oprun_op_wait(subject, OPRUN_FOREVER) == OPRUN_OK ? "outer-ok" : "outer-refused");
}

RULE_IN_BOTH(Q8_a_wait_for_another_waiter_counts_but_is_not_the_one_refused) {
  make_container(2);
  start_container();
  for (int is_outer_first = 0; is_outer_first < 2; is_outer_first++) {
    subject = put(plain_with(waits_for_new_work, "inner"));
    put(plain_with(waits_for_subject, "outer"));
    EXPECT_IN_ANY_ORDER("inner outer");
    unblock(is_outer_first ? "outer" : "inner");
    EXPECT("");
    unblock(is_outer_first ? "inner" : "outer");
    EXPECT("WOULD_DEADLOCK outer-ok");
  }
}

RULE_IN_BOTH(Q8_nor_is_a_waiter_that_holds_none_of_the_slots) {
  make_container(2);
  start_container();
  subject = put(plain_with(waits_for_new_work, "inner"));
  put(plain_with(waits_for_subject, "outer"));
  add(queue(1), plain_with(waits_for_new_work, "outsider"));
  EXPECT_IN_ANY_ORDER("inner outer outsider");
  unblock("inner");
  EXPECT("");
  unblock("outsider");
  EXPECT("");
  unblock("outer");
  EXPECT_IN_ANY_ORDER("WOULD_DEADLOCK outer-ok OK");
}

RULE_IN_BOTH(Q8_it_is_not_refused_while_another_slot_can_come_free) {
  make_container(3);
  start_container();
  oprun_op *holder = put(async("holder"));
  EXPECT("holder");
  fill_with_waiters(2);
  unblock("last");
  EXPECT("");
  finish(holder);
  EXPECT("OK OK");
}

RULE_IN_BOTH(Q8_nor_if_another_of_the_waits_has_a_time_limit) {
  make_container(2);
  start_container();
  patience = HOUR;
  fill_with_waiters(2);
  patience = OPRUN_FOREVER;
  unblock("last");
  EXPECT("");
  advance(HOUR);
  EXPECT("NOT_FINISHED OK");
}

static void descends_thrice(oprun_op *op, void *depth) {
  if ((intptr_t)depth == 3) return;
  oprun_op *inner = put(own_op(oprun_op_create(descends_thrice, (char *)depth + 1)));
  note(oprun_code_name(oprun_op_wait(inner, OPRUN_FOREVER)));
}

RULE_IN_BOTH(Q8_the_last_wait_is_refused_also_if_all_are_nested_on_one_thread) {
  OK(oprun_pool_set_max_threads(1));
  make_container(3);
  put_body(descends_thrice, NULL);
  start_container();
  EXPECT("WOULD_DEADLOCK OK OK");
}

static void waits_for_a_promise(oprun_op *op, void *word) {
  note(oprun_code_name(oprun_op_wait(subject, OPRUN_FOREVER)));
}

RULE_IN_BOTH(Q8_every_slot_may_wait_for_work_that_needs_none) {
  make_container(2);
  subject = promise();
  for (int count = 0; count < 2; count++) put_body(waits_for_a_promise, NULL);
  start_container();
  EXPECT("");
  finish(subject);
  EXPECT("OK OK");
}
