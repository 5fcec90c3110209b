/* L: loop queues. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include "fixture.h"

static oprun_queue *loop;
static oprun_op *subject;

static void drain(void) { OK(oprun_loop_drain(loop, OPRUN_FOREVER)); }

static bool is_readable(void) {
  struct pollfd entry = {.fd = oprun_loop_fd(loop), .events = POLLIN};
  return poll(&entry, 1, 0) == 1 && entry.revents == POLLIN;
}

static void notes_thread(oprun_op *op, void *word) { note(on_main_thread() ? "main" : "other"); }

static void cancel_subject(void) { cancel(subject); }

RULE(L1_callbacks_and_handlers_run_on_the_loops_thread_inside_a_drain) {
  loop = loop_queue(0);
  oprun_op *group = compound(0, OPRUN_RUN_ALL);
  subject = child(group, then(async_with(notes_thread, NULL), notes_thread, ""));
  add(loop, group);
  EXPECT("");
  drain();
  EXPECT_ALREADY("main");
  OK(oprun_op_on_cancel(subject, notes_thread, NULL));
  join_thread(start_thread(cancel_subject));
  EXPECT("");
  drain();
  EXPECT_ALREADY("main");
  finish(subject);
  EXPECT("");
  drain();
  EXPECT_ALREADY("main");
}

static void is_on_the_wrong_thread(void) {
  GIVES(oprun_loop_drain(loop, 0), WRONG_THREAD);
  GIVES(oprun_loop_run(loop, 0), WRONG_THREAD);
}

static void adopt_and_run(void) {
  OK(oprun_loop_adopt(loop));
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
}

RULE(L1_a_loop_belongs_to_the_thread_that_last_adopted_it) {
  loop = loop_queue(1);
  add(loop, plain_with(notes_thread, NULL));
  join_thread(start_thread(is_on_the_wrong_thread));
  EXPECT("");
  join_thread(start_thread(adopt_and_run));
  EXPECT("other");
  is_on_the_wrong_thread();
  OK(oprun_queue_wait(loop, OPRUN_FOREVER));
  add(loop, plain_with(notes_thread, NULL));
  adopt_and_run();
  EXPECT("main");
}

RULE(L1_a_new_thread_is_not_mistaken_for_an_owner_that_has_exited) {
  loop = loop_queue(1);
  join_thread(start_thread(adopt_and_run));
  join_thread(start_thread(is_on_the_wrong_thread));
}

static void cannot_adopt(void) { GIVES(oprun_loop_adopt(loop), BUSY); }

static void nests(oprun_op *op, void *word) {
  GIVES(oprun_loop_drain(loop, 0), BUSY);
  GIVES(oprun_loop_run(loop, 0), BUSY);
  cannot_adopt();
  join_thread(start_thread(cannot_adopt));
  oprun_queue *inner = loop_queue(1);
  add(inner, plain(word));
  OK(oprun_loop_run(inner, OPRUN_FOREVER));
  CHECK(oprun_queue_current() == loop);
}

RULE(L1_nesting_and_adopting_are_busy_but_another_loop_may_run) {
  loop = loop_queue(1);
  add(loop, plain_with(nests, "inner"));
  drain();
  add(loop, plain_with(nests, "inner"));
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  EXPECT_ALREADY("inner inner");
  CHECK(!oprun_queue_current());
}

RULE(L1_loops_without_times_start_no_thread) {
  int before = thread_count(NULL);
  loop = loop_queue(2);
  oprun_op *input = promise(), *group = compound(0, OPRUN_CANCEL_ON_ERROR);
  subject = child(group, async("slow"));
  child(group, needing(failing("e"), input));
  add_barrier(loop, then(group, notes, "done"));
  drain();
  OK(oprun_op_on_cancel(subject, finishes, "handler"));
  finish(then_on(input, loop, notes, "input"));
  OK(oprun_loop_run(loop, HOUR));
  EXPECT("slow input e handler done");
  CHECK_EQ(thread_count(NULL), before);
}

RULE(L2_the_descriptor_is_close_on_exec_and_closed_by_the_last_release) {
  loop = loop_queue(1);
  int descriptor = oprun_loop_fd(loop);
  CHECK_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
  oprun_op *op = add(loop, empty());
  drain();
  CHECK_EQ(oprun_loop_fd(loop), descriptor);
  OK(oprun_queue_release(loop));
  CHECK_EQ(fcntl(descriptor, F_GETFD), -1);
  HAS_ENDED(op, "OK");
}

RULE(L2_the_descriptor_is_readable_when_there_is_work) {
  loop = loop_queue(1);
  CHECK(!is_readable());
  subject = add(loop, then(async("body"), notes, "done"));
  CHECK(is_readable());
  drain();
  CHECK(!is_readable());
  OK(oprun_op_on_cancel(subject, notes, "handler"));
  cancel(subject);
  CHECK(is_readable());
  drain();
  finish(subject);
  CHECK(is_readable());
  drain();
  CHECK(!is_readable());
  add(loop, with_delay(plain("delayed"), HOUR));
  advance(2 * HOUR);
  EVENTUALLY(is_readable());
  drain();
  EXPECT_ALREADY("body handler done delayed");
}

RULE(L2_the_descriptor_is_not_readable_for_work_that_cannot_start) {
  loop = loop_queue(1);
  then_on(promise(), loop, notes, "due");
  add(loop, needing(empty(), promise()));
  CHECK(!is_readable());
  add(loop, with_delay(empty(), HOUR));
  CHECK(!is_readable());
  add(loop, async("slow"));
  drain();
  add(loop, empty());
  CHECK(!is_readable());
  OK(oprun_queue_set_width(loop, 2));
  CHECK(is_readable());
}

RULE(L2_the_descriptor_stops_being_readable_when_the_work_is_held_back) {
  loop = loop_queue(2);
  add(loop, async("slow"));
  drain();
  add(loop, empty());
  OK(oprun_queue_suspend(loop));
  CHECK(!is_readable());
  OK(oprun_queue_resume(loop));
  CHECK(is_readable());
  OK(oprun_queue_set_width(loop, 1));
  CHECK(!is_readable());
}

RULE(L2_the_descriptor_is_not_readable_behind_a_barrier_or_a_rate_limit) {
  loop = loop_queue(0);
  subject = add(loop, async("slow"));
  drain();
  add_barrier(loop, empty());
  add(loop, empty());
  CHECK(!is_readable());
  OK(oprun_queue_set_rate(loop, 1, HOUR, 1));
  finish(subject);
  drain();
  CHECK(!is_readable());
  advance(HOUR);
  EVENTUALLY(is_readable());
}

static void takes_a_minute(oprun_op *op, void *word) {
  note(word);
  clock_advance(MINUTE);
}

RULE(L2_a_drain_stops_when_its_budget_is_spent_and_signals_afresh) {
  loop = loop_queue(1);
  int poller = epoll_create1(EPOLL_CLOEXEC);
  struct epoll_event event = {.events = EPOLLIN | EPOLLET};
  CHECK_EQ(epoll_ctl(poller, EPOLL_CTL_ADD, oprun_loop_fd(loop), &event), 0);
  for (int count = 0; count < 6; count++) add(loop, plain_with(takes_a_minute, "x"));
  CHECK_EQ(epoll_wait(poller, &event, 1, 0), 1);
  OK(oprun_loop_drain(loop, 0));
  EXPECT_ALREADY("x");
  CHECK_EQ(epoll_wait(poller, &event, 1, 0), 1);
  OK(oprun_loop_drain(loop, 2 * MINUTE + 59 * SECOND));
  EXPECT_ALREADY("x x x");
  CHECK_EQ(epoll_wait(poller, &event, 1, 0), 1);
  OK(oprun_loop_drain(loop, INT64_MAX));
  EXPECT_ALREADY("x x");
  CHECK(!is_readable());
  add(loop, empty());
  CHECK_EQ(epoll_wait(poller, &event, 1, 0), 1);
}

RULE(L2_the_budget_covers_a_compounds_children_and_one_callback_at_least) {
  loop = loop_queue(1);
  cancel(add(loop, empty()));
  oprun_op *group = compound(1, OPRUN_RUN_ALL);
  for (int count = 0; count < 3; count++) child(group, plain_with(takes_a_minute, "x"));
  add(loop, group);
  OK(oprun_loop_drain(loop, 0));
  EXPECT_ALREADY("x");
  OK(oprun_loop_drain(loop, SECOND));
  EXPECT_ALREADY("x");
  CHECK(is_readable());
}

RULE(L2_a_drain_never_blocks) {
  loop = loop_queue(0);
  drain();
  add(loop, async("body"));
  add(loop, with_delay(plain("delayed"), HOUR));
  OK(oprun_loop_drain(loop, 2 * HOUR));
  EXPECT_ALREADY("body");
}

static void run_for_an_hour(void) {
  OK(oprun_loop_adopt(loop));
  note(oprun_code_name(oprun_loop_run(loop, HOUR)));
}

RULE(L3_run_sleeps_until_no_work_and_no_callback_is_due) {
  loop = loop_queue(1);
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  oprun_op *op = add(loop, async("body")), *other = then_on(promise(), loop, notes, "completion");
  pthread_t runner = start_thread(run_for_an_hour);
  EXPECT("body");
  cannot_adopt();
  finish(op);
  add(loop, with_delay(plain("delayed"), MINUTE));
  advance(2 * MINUTE);
  EXPECT("delayed");
  finish(other);
  EXPECT("completion OK");
  join_thread(runner);
}

RULE(L3_run_ends_when_the_last_work_ends_with_no_callback) {
  loop = loop_queue(1);
  oprun_op *op = add(loop, async("body"));
  pthread_t runner = start_thread(run_for_an_hour);
  EXPECT("body");
  finish(op);
  EXPECT("OK");
  join_thread(runner);
}

RULE(L3_run_gives_up_when_its_time_is_up) {
  loop = loop_queue(1);
  add(loop, async("body"));
  pthread_t runner = start_thread(run_for_an_hour);
  EXPECT("body");
  advance(HOUR - MINUTE);
  EXPECT("");
  advance(2 * MINUTE);
  EXPECT("NOT_FINISHED");
  join_thread(runner);
}

static void never_runs_out(oprun_op *op, void *word) {
  clock_advance(MINUTE);
  oprun_queue_submit(loop, never_runs_out, NULL, NULL, NULL);
}

RULE(L3_run_keeps_its_time_under_endless_work) {
  loop = loop_queue(1);
  never_runs_out(NULL, NULL);
  GIVES(oprun_loop_run(loop, HOUR), NOT_FINISHED);
  GIVES(oprun_loop_run(loop, 0), NOT_FINISHED);
}

static void releases_its_loop(oprun_op *op, void *word) {
  GIVES(oprun_queue_release(loop), BUSY);
  note(word);
}

RULE(L4_the_last_release_is_busy_while_anything_is_due) {
  loop = loop_queue(1);
  add(loop, plain_with(releases_its_loop, "body"));
  OK(oprun_queue_release(oprun_queue_retain(loop)));
  OK(oprun_queue_suspend(loop));
  GIVES(oprun_queue_release(loop), BUSY);
  OK(oprun_queue_resume(loop));
  drain();
  oprun_op *other = then_on(promise(), loop, releases_its_loop, "completion");
  GIVES(oprun_queue_release(loop), BUSY);
  finish(other);
  OK(oprun_loop_run(loop, OPRUN_FOREVER));
  EXPECT_ALREADY("body completion");
  OK(oprun_queue_release(loop));
  GIVES(oprun_loop_drain(loop, 0), BAD_HANDLE);
}
