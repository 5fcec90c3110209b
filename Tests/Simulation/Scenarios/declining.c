// A cancel leaves the seat of an operation that has only a body and a completion, so a runner may
// still take it. The checker's own operations have more, so these do without it.
#include "stage.h"

enum { AN_HOUR = 3600000 };

static oprun_queue *work;
static oprun_op *doomed;
static oprun_code cancel_code;
static int doomed_bodies, doomed_completions;
static _Atomic uint32_t followers;

static void run_doomed(oprun_op *unused, void *none) { doomed_bodies++; }

static void follow(oprun_op *follower, void *none) {
  followers++;
  driver_wake(&followers);
}

static void complete(oprun_op *unused, oprun_error *error, void *none) {
  driver_interleave();
  doomed_completions++;
}

static void add_doomed_and_followers(oprun_completion_fn completion) {
  MUST(oprun_queue_suspend(work));
  doomed = oprun_op_create(run_doomed, NULL);
  MUST(oprun_op_on_complete(doomed, NULL, completion, NULL));
  MUST(oprun_queue_add(work, doomed));
  for (int i = 0; i < 2; i++) MUST(oprun_queue_submit(work, follow, NULL, NULL, NULL));
  driver_settle();
}

static void resume(void) { MUST(oprun_queue_resume(work)); }

// Without a reference, it is freed before its seat is vacated.
static void cancel_doomed(void) {
  cancel_code = oprun_op_cancel(doomed);
  MUST(oprun_op_release(doomed));
}

IN_TURN(cancel_and_resume, cancel_doomed, resume)

// Returns whether the cancel came first for certain.
static bool race_cancel_and_resume(void) {
  bool is_in_turn = variant(2);
  race_only(is_in_turn ? cancel_and_resume : resume, is_in_turn ? NULL : cancel_doomed);
  driver_settle();
  REQUIRE(doomed_completions == 1, "O4: a completion did not run exactly once");
  REQUIRE(doomed_bodies || !cancel_code, "C1: a body was dropped without a cancel");
  REQUIRE(doomed_bodies <= !is_in_turn, "C2: a body ran twice, or after its cancel");
  return is_in_turn;
}

static void complete_after_followers(oprun_op *ended, oprun_error *error, void *none) {
  for (uint32_t seen; !doomed_bodies && (seen = followers) < 2;) driver_wait(&followers, seen);
  complete(ended, error, none);
}

static void keep_slot(oprun_op *holder, void *none) {}

// Of two slots an async operation has one. The followers need the other while the completion runs.
SCENARIO(cancel_against_take_of_last_slot, 1, 1000) {
  bool is_serial = variant(2);
  work = oprun_queue_create(NULL, is_serial ? OPRUN_SERIAL : 2);
  if (!is_serial) MUST(oprun_queue_add(work, oprun_op_create_async(keep_slot, NULL)));
  driver_settle();
  add_doomed_and_followers(is_serial ? complete : complete_after_followers);
  race_cancel_and_resume();
  REQUIRE(followers == 2, "C2: a cancelled operation kept a slot");
}

// The rate has one start to give. A cancel that races with the take may come too late to save it.
SCENARIO(cancel_against_take_of_last_start, 1, 1000) {
  work = oprun_queue_create(NULL, 1 + variant(2));
  MUST(oprun_queue_set_rate(work, 1, AN_HOUR, 1));
  add_doomed_and_followers(complete);
  bool was_first = race_cancel_and_resume();
  REQUIRE(doomed_bodies + followers <= 1, "more started than the rate allows");
  REQUIRE(followers || !was_first, "the rate was spent on a cancelled operation");
  MUST(oprun_queue_set_rate(work, 0, 0, 0));
  MUST(oprun_queue_wait(work, OPRUN_FOREVER));
  REQUIRE(followers == 2, "Q6: a wait returned before the work");
}
