/* P5 and statistics. The dump is checked for names and key words, never for its layout. */
#include <fcntl.h>
#include <stddef.h>

#include "fixture.h"
#include "output.h"

static const char *dump(void) {
  settle();
  return written_by(oprun_dump);
}

/* The dump from the first mention of `name`. */
static const char *from(const char *name) {
  const char *text = dump();
  HOLDS(text, name);
  return strstr(text, name);
}

static oprun_queue *queue_named(const char *name, uint32_t width) {
  return own_queue((on_loops ? oprun_loop_create : oprun_queue_create)(name, width));
}

RULE(P5_the_dump_names_each_queue_then_its_unfinished_operations) {
  LACKS(dump(), "circular");
  oprun_queue *first = queue_named("Apples", 0), *second = queue_named("Pears", 0);
  own_queue(oprun_loop_create("Plums", 1));
  OK(oprun_queue_release(queue_named("Released", 1)));
  ENDS(add(first, named(empty(), "Eaten")), "OK");
  add(first, named(async("x"), "Peel"));
  add(second, named(async("x"), "Slice"));
  EXPECT("x x");
  HOLDS(from("Apples"), "Peel");
  HOLDS(from("Pears"), "Slice");
  HOLDS(dump(), "Plums");
  LACKS(dump(), "Eaten");
  LACKS(dump(), "Released");
}

RULE_ON_BOTH(P5_the_dump_shows_a_missing_finish_and_a_wait_for_a_slot) {
  oprun_queue *q = queue(1);
  add(q, named(async("started"), "Holder"));
  EXPECT("started");
  HOLDS(from("Holder"), "finish");
  add(q, named(empty(), "Next"));
  HOLDS(from("Next"), "slot");
  LACKS(dump(), "circular");
}

RULE_ON_BOTH(P5_the_dump_names_only_the_dependencies_that_are_unmet) {
  oprun_op *met = finish(named(promise(), "Arrived"));
  oprun_op *op = needing(following(named(empty(), "User"), met), named(empty(), "Forgotten"));
  add(queue(1), op);
  HOLDS(from("User"), "Forgotten");
  LACKS(dump(), "Arrived");
}

RULE_ON_BOTH(P5_the_dump_shows_a_delay) {
  add(queue(1), named(with_delay(empty(), HOUR), "Later"));
  HOLDS(from("Later"), "delay");
}

RULE_ON_BOTH(P5_the_dump_shows_a_suspended_queue) {
  add(suspended(1), named(empty(), "Held"));
  HOLDS(from("Held"), "suspended");
}

RULE_ON_BOTH(P5_the_dump_shows_a_barrier) {
  oprun_queue *q = queue(0);
  running_on(q);
  add_barrier(q, named(empty(), "Wall"));
  add(q, named(empty(), "Behind"));
  HOLDS(from("Behind"), "barrier");
  LACKS(dump(), "circular");
}

RULE_ON_BOTH(P5_the_dump_shows_children) {
  oprun_op *group = named(compound(1, OPRUN_RUN_ALL), "Group");
  child(group, around(named(async("started"), "Leaf")));
  child(group, named(empty(), "Sibling"));
  add(queue(1), group);
  EXPECT("started");
  HOLDS(from("Group"), "Leaf");
  HOLDS(from("Sibling"), "slot");
  LACKS(dump(), "circular");
}

RULE_ON_BOTH(P5_the_dump_points_out_a_circular_wait_through_a_barrier) {
  oprun_queue *q = queue(0);
  oprun_op *after = named(empty(), "After");
  oprun_op *before = add(q, needing(named(empty(), "Before"), after));
  add_barrier(q, named(empty(), "Wall"));
  add(q, after);
  HOLDS(dump(), "circular");
  cancel(before);
  ENDS(after, "OK");
  LACKS(dump(), "circular");
}

RULE_ON_BOTH(P5_the_dump_points_out_a_circular_wait_through_a_slot) {
  oprun_queue *q = queue(1);
  oprun_op *group = named(compound(0, OPRUN_RUN_ALL), "Group"), *input = named(empty(), "Input");
  child(group, needing(named(empty(), "Member"), input));
  BECOMES(add(q, group), RUNNING);
  add(q, input);
  HOLDS(dump(), "circular");
}

RULE_ON_BOTH(P5_a_wait_for_a_slot_that_another_can_free_is_not_circular) {
  oprun_queue *q = queue(2);
  running_on(q);
  oprun_op *group = compound(0, OPRUN_RUN_ALL), *input = empty();
  child(group, needing(empty(), input));
  BECOMES(add(q, group), RUNNING);
  add(q, input);
  LACKS(dump(), "circular");
}

RULE(P5_the_dump_cuts_long_lists_short_but_keeps_what_runs) {
  oprun_queue *q = queue(1);
  oprun_op *gate = promise(), *join = empty();
  for (int count = 0; count < 20000; count++) {
    oprun_op *op = oprun_queue_spawn(q, NULL, NULL, &gate, 1);
    needing(join, op);
    OK(oprun_op_release(op));
  }
  add(queue(1), join);
  add(q, named(async("started"), "Holder"));
  EXPECT("started");
  CHECK(strlen(dump()) < 20000);
  HOLDS(dump(), "Holder");
}

RULE(P5_odd_names_stay_text_in_the_dump) {
  for (int index = 0; index < ODD_NAME_COUNT; index++) {
    const char *odd = odd_names[index];
    add(queue_named(odd, 1), needing(named(empty(), odd), named(promise(), odd)));
  }
  const char *text = dump();
  check_printable(text);
  CHECK(occurrences(text, "odd") >= 3 * ODD_NAME_COUNT);
  LACKS(text, "\nforged");
  HOLDS(text, odd_names[ODD_NAME_COUNT - 1]);
}

RULE(P5_the_writers_refuse_a_descriptor_that_cannot_be_written) {
  add(suspended(1), empty());
  int files[] = {-1, open("/dev/null", O_RDONLY), open("/dev/full", O_WRONLY)};
  int numbers[] = {EBADF, EBADF, ENOSPC};
  oprun_code (*writers[])(int32_t) = {oprun_dump, oprun_dump_dot, oprun_trace_stop};
  for (int file = 0; file < LENGTH(files); file++) {
    oprun_trace_start();
    for (int writer = 0; writer < LENGTH(writers); writer++) {
      GIVES(writers[writer](files[file]), BAD_ARGUMENT);
      CHECK_EQ(errno, numbers[file]);
    }
  }
}

static oprun_queue *home;
static atomic_bool may_stop;

static void churn(void) {
  while (!may_stop) {
    oprun_op *group = named(oprun_compound_create(2, OPRUN_RUN_ALL), "group");
    oprun_op *input = child(group, named(oprun_op_create(NULL, NULL), "input"));
    OK(oprun_op_release(child(group, needing(oprun_op_create(NULL, NULL), input))));
    oprun_queue *brief = oprun_queue_create("brief", 1);
    OK(oprun_op_release(oprun_queue_spawn(home, NULL, NULL, &group, 1)));
    add(brief, group);
    OK(oprun_queue_release(brief));
    OK(oprun_op_release(input));
    OK(oprun_op_wait(group, OPRUN_FOREVER));
    OK(oprun_op_release(group));
  }
}

RULE(P5_diagnostics_are_safe_while_work_runs) {
  int sink = open("/dev/null", O_WRONLY);
  home = queue(0);
  pthread_t churner = start_thread(churn);
  for (oprun_stats stats = {.size = sizeof stats}; stats.succeeded < 300;) {
    OK(oprun_trace_start());
    OK(oprun_dump(sink));
    OK(oprun_dump_dot(sink));
    OK(oprun_queue_stats(home, &stats));
    OK(oprun_trace_stop(sink));
  }
  may_stop = true;
  join_thread(churner);
}

static const char *stats_of(oprun_queue *q) {
  static char text[128];
  oprun_stats stats;
  memset(&stats, 0xff, sizeof stats);
  stats.size = sizeof stats;
  OK(oprun_queue_stats(q, &stats));
  snprintf(text, sizeof text, "now %d %d %d, ended %d %d %d", (int)stats.waiting, (int)stats.ready,
           (int)stats.running, (int)stats.succeeded, (int)stats.failed, (int)stats.cancelled);
  return text;
}

RULE_ON_BOTH(stats_count_the_waiting_the_ready_and_the_running) {
  oprun_queue *q = queue(1);
  CHECK_TEXT(stats_of(q), "now 0 0 0, ended 0 0 0");
  running_on(q);
  add(q, empty());
  add(q, with_priority(empty(), 1));
  add(q, with_delay(empty(), HOUR));
  add(q, needing(empty(), promise()));
  add_barrier(q, empty());
  CHECK_TEXT(stats_of(q), "now 3 2 1, ended 0 0 0");
}

RULE_ON_BOTH(stats_count_each_of_the_queues_own_operations_once_when_it_ends) {
  oprun_queue *q = queue(0);
  for (int count = 0; count < 1000; count++) OK(oprun_queue_submit(q, NULL, NULL, NULL, NULL));
  oprun_op *group = compound(0, OPRUN_RUN_ALL);
  child(group, empty());
  add(q, group);
  add(q, needing(empty(), add(q, with_retry(failing("e"), 3, 0))));
  add(q, needing(empty(), add(q, cancel(empty()))));
  cancel(add(q, with_delay(empty(), HOUR)));
  finish(then_on(promise(), q, notes, "elsewhere"));
  EVENTUALLY(oprun_queue_wait(q, 0) == OPRUN_OK);
  CHECK_TEXT(stats_of(q), "now 0 0 0, ended 1001 2 3");
}

RULE(stats_fill_only_what_their_size_covers) {
  oprun_queue *q = suspended(1);
  add(q, empty());
  oprun_stats older = {.size = offsetof(oprun_stats, running), .running = 77};
  OK(oprun_queue_stats(q, &older));
  CHECK(older.ready == 1 && older.running == 77);
  CHECK_EQ(older.size, offsetof(oprun_stats, running));
  oprun_stats newer[2] = {{.size = sizeof newer, .cancelled = 77}, {.size = 77}};
  OK(oprun_queue_stats(q, newer));
  CHECK(newer[0].ready == 1 && newer[0].cancelled == 0);
  GIVES(oprun_queue_stats(q, &(oprun_stats){0}), BAD_ARGUMENT);
}
