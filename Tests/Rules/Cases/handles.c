/* H1, H2 and H5 to H7: where calls may come from, and how long things live. */
#include "fixture.h"
#include "output.h"

static oprun_queue *home;
static oprun_op *subject;

/* Takes every kind of lock that the runtime could be holding around the program's code. */
static void touch_everything(void) {
  oprun_stats stats = {.size = sizeof stats};
  OK(oprun_op_release(oprun_op_retain(subject)));
  OK(oprun_op_set_priority(subject, 1));
  OK(oprun_queue_set_width(home, 1));
  OK(oprun_queue_stats(home, &stats));
  OK(oprun_queue_cancel_named(home, "nobody"));
  OK(oprun_queue_submit(home, NULL, NULL, NULL, NULL));
  OK(oprun_pool_set_max_threads(OPRUN_MAX_THREADS));
  cancel(add(home, following(empty(), promise())));
  following(empty(), subject);
  OK(oprun_dump(scratch_file()));
}

static void touches(oprun_op *op, void *word) {
  touch_everything();
  note(word);
}

static void observer_touches(oprun_op *op, int32_t event, void *word) {
  touch_everything();
  if (event == OPRUN_FINISHED) note(word);
}

static void destroy_touches(void *word) { touches(NULL, word); }

RULE_ON_ALL(H1_the_programs_code_may_call_anything) {
  home = queue(1);
  subject = then(async_with(touches, "body"), touches, "completion");
  OK(oprun_op_observe(subject, NULL, observer_touches, "observer"));
  add(home, subject);
  EXPECT("body");
  OK(oprun_op_set_result(subject, "result", destroy_touches));
  OK(oprun_op_set_result(subject, NULL, NULL));
  OK(oprun_op_on_cancel(subject, touches, "handler"));
  cancel(subject);
  EXPECT("result handler");
  finish(subject);
  EXPECT_IN_ANY_ORDER("completion observer");
  GIVES(oprun_op_set_result(subject, "refused", destroy_touches), ALREADY_FINISHED);
  EXPECT_ALREADY("refused");
}

static oprun_error *holder;

static void destroy_reads_the_error(void *word) {
  OK(oprun_error_set_info(holder, "key", "value"));
  note(word);
}

RULE(H1_a_payloads_destroy_may_use_its_error) {
  holder = error_saying("holder");
  OK(oprun_error_set_payload(holder, "old", destroy_reads_the_error));
  OK(oprun_error_set_payload(holder, NULL, NULL));
  EXPECT_ALREADY("old");
}

static void cancel_subject(void) { cancel(subject); }

RULE(H1_calls_do_not_block_while_the_programs_code_does) {
  home = queue(1);
  subject = add(home, then(async_with(blocks, "body"), blocks, "completion"));
  EXPECT("body");
  touch_everything();
  unblock("body");
  OK(oprun_op_on_cancel(subject, blocks, "handler"));
  pthread_t canceller = start_thread(cancel_subject);
  EXPECT("handler");
  touch_everything();
  finish(cancel(subject));
  unblock("handler");
  join_thread(canceller);
  EXPECT("completion");
  touch_everything();
}

RULE(H2_releases_may_come_in_any_order) {
  static const char *const orders[] = {"qab", "qba", "aqb", "abq", "bqa", "baq"};
  for (int index = 0; index < LENGTH(orders); index++) {
    oprun_queue *q = queue(1);
    oprun_op *gate = promise();
    oprun_op *a = add(q, needing(plain("a"), gate));
    oprun_op *b = add(q, then(needing(plain("b"), a), notes, "done"));
    for (const char *next = orders[index]; *next; next++) {
      OK(*next == 'q' ? oprun_queue_release(q) : oprun_op_release(*next == 'a' ? a : b));
    }
    finish(gate);
    EXPECT("a b done");
  }
}

RULE_ON_ALL(H2_each_retain_takes_one_release) {
  oprun_op *op = empty();
  oprun_queue *q = queue(1);
  oprun_error *error = error_saying("e");
  for (int round = 0; round < 70000; round++) {
    CHECK(oprun_op_retain(op) == op && oprun_queue_retain(q) == q);
    CHECK(oprun_error_retain(error) == error);
  }
  for (int round = 0; round <= 70000; round++) {
    OK(oprun_op_release(op));
    OK(oprun_queue_release(q));
    OK(oprun_error_release(error));
  }
  GIVES(oprun_op_release(op), BAD_HANDLE);
  GIVES(oprun_queue_release(q), BAD_HANDLE);
  GIVES(oprun_error_release(error), BAD_HANDLE);
}

RULE_ON_ALL(H2_no_call_takes_over_a_reference) {
  oprun_error *cause = error_saying("cause"), *error = error_saying("error");
  oprun_error *reason = error_saying("reason");
  oprun_op *group = compound(0, OPRUN_RUN_ALL), *input = promise();
  oprun_op *member = child(group, following(empty(), input));
  OK(oprun_error_add_underlying(error, cause));
  OK(oprun_op_finish(input, error));
  OK(oprun_op_cancel_with(promise(), reason));
  ENDS(add(queue(1), group), "OK");
  OK(oprun_error_release(cause));
  OK(oprun_error_release(error));
  OK(oprun_error_release(reason));
  HAS_ENDED(input, "error(cause)");
  OK(oprun_op_release(input));
  OK(oprun_op_release(group));
  OK(oprun_op_release(member));
}

static void releases_what_it_borrowed(oprun_op *op, oprun_error *error, void *context) {
  GIVES(oprun_op_release(op), BAD_HANDLE);
  GIVES(oprun_error_release(error), BAD_HANDLE);
  subject = own_op(oprun_op_retain(op));
  holder = own_error(oprun_error_retain(error));
  note("kept");
}

RULE_ON_ALL(H2_borrowed_handles_can_be_retained_but_not_released) {
  OK(oprun_queue_submit(queue(1), fails, NULL, releases_what_it_borrowed, "body"));
  EXPECT("body kept");
  ENDS(subject, "body");
  OK(oprun_op_release(subject));
  IS_FREED(subject);
  CHECK_TEXT(shape(holder), "body");
}

RULE(H2_a_released_queue_and_operation_live_while_they_have_work) {
  oprun_queue *q = queue(1);
  oprun_op *op = then(running_on(q), notes, "done");
  OK(oprun_op_release(op));
  OK(oprun_queue_release(q));
  GIVES(oprun_op_release(op), BAD_HANDLE);
  GIVES(oprun_queue_release(q), BAD_HANDLE);
  STAYS(op, RUNNING);
  finish(op);
  EXPECT("done");
}

static void counts_in_context(oprun_op *op, void *context) { ++*(int *)context; }

static void completion_counts(oprun_op *op, oprun_error *error, void *context) {
  ++*(int *)context;
}

static void frees_context(oprun_op *op, oprun_error *error, void *context) {
  CHECK_EQ(*(int *)context, 2);
  free(context);
  note("freed");
}

RULE_ON_ALL(H5_the_last_completion_may_free_the_context) {
  int *context = calloc(1, sizeof *context);
  oprun_op *op = own_op(oprun_op_create(counts_in_context, context));
  OK(oprun_op_on_complete(op, NULL, completion_counts, context));
  OK(oprun_op_on_complete(op, NULL, frees_context, context));
  add(queue(0), op);
  EXPECT("freed");
}

static void produces(oprun_op *op, void *word) {
  OK(oprun_op_set_result(op, value(word), destroy));
}

RULE(H6_the_runtime_lets_go_before_it_wakes_a_waiter) {
  oprun_queue *q = queue(0);
  for (int round = 0; round < 300; round++) {
    oprun_op *op = add(q, plain_with(produces, "result"));
    OK(round % 2 ? oprun_op_wait(op, OPRUN_FOREVER) : oprun_queue_wait(q, OPRUN_FOREVER));
    EXPECT_ALREADY("");
    OK(oprun_op_release(op));
    EXPECT_ALREADY("result");
    CHECK_EQ(oprun_op_state(op), 0);
  }
}

RULE(H6_so_do_dependents_and_compounds) {
  oprun_queue *q = queue(0);
  for (int round = 0; round < 300; round++) {
    oprun_op *input = plain_with(produces, "x"), *user = needing(plain_with(produces, "x"), input);
    oprun_op *group = around(input);
    OK(oprun_op_release(child(group, user)));
    OK(oprun_op_release(input));
    add(q, group);
    OK(round % 2 ? oprun_op_wait(group, OPRUN_FOREVER) : oprun_queue_wait(q, OPRUN_FOREVER));
    EXPECT_ALREADY("x x");
  }
}

RULE_ON_ALL(H6_a_dependent_holds_an_operation) {
  oprun_op *input = add(queue(1), plain_with(produces, "result"));
  oprun_op *user = then(needing(plain("user"), input), notes, "done");
  ENDS(input, "OK");
  OK(oprun_op_release(input));
  EXPECT("");
  add(queue(1), user);
  EXPECT("user done result");
}

RULE(H6_a_callback_that_is_due_holds_an_operation) {
  oprun_queue *loop = loop_queue(1);
  oprun_op *op = add(queue(1), then_on(plain_with(produces, "result"), loop, notes, "done"));
  ENDS(op, "OK");
  OK(oprun_op_release(op));
  EXPECT("");
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  EXPECT("done result");
}

RULE_ON_ALL(H6_a_finished_child_is_freed_while_its_compound_runs) {
  oprun_op *group = compound(0, OPRUN_RUN_ALL);
  child(group, promise());
  OK(oprun_op_release(child(group, plain_with(produces, "result"))));
  add(queue(1), group);
  EXPECT("result");
}

RULE_ON_ALL(H6_a_cancelled_operation_is_freed_on_a_suspended_queue) {
  oprun_queue *q = suspended(1);
  add(q, empty());
  oprun_op *op = cancel(add(q, empty()));
  OK(oprun_op_release(op));
  IS_FREED(op);
}

RULE_ON_ALL(H6_a_cancelled_dependent_is_freed_before_its_dependency_ends) {
  oprun_op *op = cancel(add(queue(1), needing(empty(), promise())));
  OK(oprun_op_release(op));
  IS_FREED(op);
}

static void waits_for_it(void *op) { OK(oprun_op_wait(op, OPRUN_FOREVER)); }
static void leaves_a_waiter(oprun_op *op, void *unused) {
  OK(oprun_op_set_result(op, subject, waits_for_it));
}

RULE(H6_a_destroy_may_wait_for_the_next_link_of_a_chain) {
  home = pool_queue(OPRUN_UNLIMITED);
  OK(oprun_queue_suspend(home));
  oprun_op *input = oprun_op_create(leaves_a_waiter, NULL), *middle = empty();
  subject = add(home, needing(empty(), needing(middle, input)));
  add(home, input);
  OK(oprun_op_release(input));
  add(home, middle);
  OK(oprun_queue_resume(home));
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
  ENDS(subject, "OK");
}

RULE(H6_a_payload_is_destroyed_by_its_last_holder) {
  oprun_error *error = error_saying("e");
  OK(oprun_error_set_payload(error, value("payload"), destroy));
  oprun_op *first = promise(), *second = promise();
  OK(oprun_op_finish(first, error));
  OK(oprun_op_cancel_with(second, error));
  OK(oprun_error_release(error));
  OK(oprun_op_release(first));
  EXPECT("");
  OK(oprun_op_release(second));
  EXPECT("payload");
}

RULE_ON_ALL(H7_strings_are_copied_as_bytes) {
  const char *original = "\xff\x01 b\xc3\xa4r\n";
  char *text = strdup(original);
  oprun_op *op = named(empty(), text);
  oprun_queue *q = own_queue((on_loops ? oprun_loop_create : oprun_queue_create)(text, 1));
  oprun_error *error = own_error(oprun_error_create(text, 1, text));
  OK(oprun_error_set_info(error, text, text));
  memset(text, 'x', strlen(text));
  free(text);
  CHECK_TEXT(oprun_op_name(op), original);
  CHECK_TEXT(oprun_queue_name(q), original);
  CHECK_TEXT(oprun_error_domain(error), original);
  CHECK_TEXT(oprun_error_message(error), original);
  CHECK_TEXT(oprun_error_info_key(error, 0), original);
  CHECK_TEXT(oprun_error_info(error, original), original);
}

/* Each overflows a different step of a careless conversion to nanoseconds. */
static const int64_t huge_times[] = {INT64_MAX, INT64_MAX / 1000000, INT64_MAX / 1000000 + 1,
                                     UINT64_MAX / 1000000 + 1, (int64_t)1 << 58, (int64_t)1 << 32};

RULE_ON_ALL(H7_a_huge_delay_timeout_pause_or_interval_never_wraps) {
  for (int index = 0; index < LENGTH(huge_times); index++) {
    int64_t huge = huge_times[index];
    oprun_queue *q = queue(0), *limited = queue(0);
    OK(oprun_queue_set_rate(limited, 1, huge, 1));
    add(q, with_delay(plain("delayed"), huge));
    add(q, with_retry(failing("attempt"), 3, huge));
    oprun_op *timed = with_timeout(promise(), huge);
    add(limited, plain("limited"));
    add(limited, plain("limited"));
    EXPECT_IN_ANY_ORDER("attempt limited");
    advance(HOUR);
    EXPECT("");
    IS(timed, RUNNING);
  }
}

static int64_t patience;

static void wait_for_subject(void) { OK(oprun_op_wait(subject, patience)); }
static void wait_for_home(void) { OK(oprun_queue_wait(home, patience)); }
static void wait_for_room(void) { OK(oprun_queue_wait_for_room(home, patience)); }

RULE(H7_a_huge_wait_never_wraps) {
  home = queue(1);
  OK(oprun_queue_set_capacity(home, 1));
  for (int index = 0; index < LENGTH(huge_times); index++) {
    patience = huge_times[index];
    subject = running_on(home);
    pthread_t waiters[] = {start_thread(wait_for_subject), start_thread(wait_for_home),
                           start_thread(wait_for_room)};
    advance(HOUR);
    settle();
    finish(subject);
    for (int waiter = 0; waiter < LENGTH(waiters); waiter++) join_thread(waiters[waiter]);
  }
}

static void waits_for_its_failure(void *op) {
  GIVES(oprun_op_wait(op, OPRUN_FOREVER), FAILED);
  note("destroyed");
}

static void leaves_a_waiter_for_failure(oprun_op *op, void *unused) {
  OK(oprun_op_set_result(op, subject, waits_for_its_failure));
}

RULE_ON_THREADS(H6_a_destroy_may_wait_for_a_dependent_that_the_same_ending_fails) {
  oprun_queue *q = suspended(0);
  oprun_op *input = plain_with(leaves_a_waiter_for_failure, NULL);
  oprun_op *gate = promise(), *user = add(q, needing(needing(failing("user"), input), gate));
  subject = add(q, needing(empty(), user));
  add(q, input);
  OK(oprun_queue_resume(q));
  ENDS(input, "OK");
  OK(oprun_op_release(input));
  finish(gate);
  EXPECT("user destroyed");
}

RULE(H6_a_destroy_does_not_hold_up_a_failure_that_spreads_through_a_busy_queue) {
  oprun_queue *busy = queue(OPRUN_SERIAL), *q = queue(0);
  add(busy, blocking("busy"));
  EXPECT("busy");
  oprun_op *input = add(q, plain_with(produces, "result"));
  oprun_op *first = add(q, needing(needing(empty(), input), promise()));
  oprun_op *last = add(q, needing(empty(), add(busy, needing(empty(), first))));
  ENDS(input, "OK");
  OK(oprun_op_release(input));
  cancel(first);
  EXPECT_ALREADY("result");
  HAS_ENDED(last, "CANCELLED");
}

static _Thread_local bool is_destroying;

static void polls_and_waits(void *op) {
  CHECK(!is_destroying);
  is_destroying = true;
  GIVES(oprun_op_wait(op, 0), NOT_FINISHED);
  GIVES(oprun_op_wait(op, 1), NOT_FINISHED);
  is_destroying = false;
}

static void leaves_a_poller(oprun_op *op, void *unused) {
  OK(oprun_op_set_result(op, subject, polls_and_waits));
}

RULE(H6_no_destroy_runs_inside_another_that_waits) {
  oprun_queue *q = suspended(1);
  subject = promise();
  for (int count = 0; count < 50; count++) {
    oprun_op *input = plain_with(leaves_a_poller, NULL);
    OK(oprun_op_start(input));
    add(q, needing(empty(), input));
    OK(oprun_op_release(input));
  }
  OK(oprun_queue_cancel_all(q));
  OK(oprun_queue_wait(q, OPRUN_FOREVER));
}
