#include "shortage.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "injection.h"

enum { MOST_REFUSALS = 200, MOST_RECORDS = 8192 };

static const shortage *current;
static bool on_a_loop;
static atomic_long tickets[MOST_RECORDS], ticket_count, kept_count;
static oprun_op *kept[MOST_RECORDS];

void tighten(void) { current->tighten(); }
bool has_bitten(void) { return current->has_bitten(); }

bool must_repeat(const char *place, oprun_code code, int refusals) {
  if (code == OPRUN_OK) {
    tighten();
    return false;
  }
  test_equal(place, "the refusal", code, OPRUN_E_NO_MEMORY);
  if (!has_bitten()) test_fail(place, "refused although nothing was short");
  if (refusals == MOST_REFUSALS) test_fail(place, "still refused after the shortage");
  current->relieve(refusals);
  return true;
}

oprun_code code_of(const void *handle) {
  if (handle) return OPRUN_OK;
  CHECK_EQ(errno == ENOMEM, oprun_last_refusal() == OPRUN_E_NO_MEMORY);
  return oprun_last_refusal();
}

static long next_index(atomic_long *count) {
  long index = (*count)++;
  if (index >= MOST_RECORDS) test_fail(HERE, "the scenario is too large");
  return index;
}

atomic_long *ticket(void) { return &tickets[next_index(&ticket_count)]; }
oprun_op *keep(oprun_op *op) { return kept[next_index(&kept_count)] = op; }

void punch(void *ticket) { CHECK_EQ(++*(atomic_long *)ticket, 1); }

void punch_body(oprun_op *op, void *ticket) {
  tighten();
  punch(ticket);
}

void punch_completion(oprun_op *op, oprun_error *error, void *ticket) { punch_body(op, ticket); }

void punch_at_the_end(oprun_op *op, int32_t event, void *ticket) {
  CHECK_EQ(*(atomic_long *)ticket, 0);
  if (event == OPRUN_FINISHED) punch_body(op, ticket);
}

void forbidden_body(oprun_op *op, void *unused) { test_fail(HERE, "this body must not run"); }

void settle(oprun_queue *queue) {
  CHECK_OK((on_a_loop ? oprun_loop_run : oprun_queue_wait)(queue, OPRUN_FOREVER));
}

static int lowest_free_descriptor(void) {
  int fd = dup(STDERR_FILENO);
  close(fd);
  return fd;
}

void perform(performance chosen, const shortage *conditions) {
  current = conditions;
  on_a_loop = chosen.on_a_loop;
  int first_descriptor = lowest_free_descriptor();
  tighten();
  oprun_queue *queue = OBTAIN((on_a_loop ? oprun_loop_create : oprun_queue_create)(long_text(), 2));
  CHECK_EQ(oprun_loop_fd(queue) >= 0, on_a_loop);
  chosen.scenario->play(queue);
  settle(queue);
  for (long i = 0; i < kept_count; i++) CHECK_OK(oprun_op_release(kept[i]));
  CHECK_OK(oprun_queue_release(queue));
  for (long i = 0; i < ticket_count; i++) AWAIT(tickets[i] == 1);

  current->lift();
  for (long i = 0; i < kept_count; i++) AWAIT(oprun_op_state(kept[i]) == 0);
  AWAIT(live_copies_of_long_text() == 0);
  AWAIT(lowest_free_descriptor() == first_descriptor);
  use_the_runtime();
}

void check_outcome(performance chosen, long step, int outcome) {
  if (outcome == 0) return;
  test_fail(chosen.scenario->name, "outcome %d on a %s queue, at step %ld", outcome,
            chosen.on_a_loop ? "loop" : "pool", step);
}

static void (*preparation)(void);

static void perform_in_a_child(performance chosen) {
  pid_t child = fork_child();
  if (child == 0) {
    preparation();
    perform(chosen, current);
    exit(0);
  }
  check_outcome(chosen, 0, child_outcome(child, NULL));
}

void perform_all(void (*prepare)(void), const shortage *conditions) {
  preparation = prepare;
  current = conditions;
  for_each_performance(perform_in_a_child);
}
