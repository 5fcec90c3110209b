// A lone runner claims several pages of a quick backlog at once. That must not let more than a few
// hundred operations go out of turn (Q2). A preempted runner can be passed by any number, so these
// are explored only for their variants, and never sampled.
#include <sched.h>

#include "model.h"
#include "simulator.h"

// A queue with no more than SHALLOW quick operations does not get a second runner.
enum { WARM_UP = 3000, SHALLOW = 1000, DEEP = 3000, MOST_OUT_OF_TURN = 600 };

static oprun_queue *queue;
static oprun_op *all_have_run;
static unsigned submitted, started, turning_point;

static void begin(int cpus) {
  cpu_count = cpus;
  spin_time = 0;
  turning_point = WARM_UP + 200 * variant(5);
  queue = oprun_queue_create(NULL, 2);
  all_have_run = oprun_op_create_promise();
  MUST(oprun_queue_suspend(queue));
}

static void submit_many(oprun_fn body, unsigned count) {
  while (count--) MUST(oprun_queue_submit(queue, body, NULL, NULL, (void *)(uintptr_t)submitted++));
}

static void end_body(void) {
  if (++started == submitted) MUST(oprun_op_finish(all_have_run, NULL));
}

// A wait for the queue itself would end the claim.
static void run_all(void) {
  MUST(oprun_queue_resume(queue));
  MUST(oprun_op_wait(all_have_run, OPRUN_FOREVER));
}

static void run_urgent(oprun_op *op, void *unused) {
  REQUIRE(started - turning_point <= MOST_OUT_OF_TURN, "Q2: too many went before an urgent one");
  end_body();
}

static void run_before_urgent(oprun_op *op, void *unused) {
  if (started == turning_point) {
    oprun_op *urgent = oprun_op_create(run_urgent, NULL);
    MUST(oprun_op_set_priority(urgent, 1));
    MUST(oprun_queue_add(queue, urgent));
    submitted++;
  }
  end_body();
}

void long_claim_against_priority(void) {
  begin(1);
  submit_many(run_before_urgent, WARM_UP + DEEP);
  run_all();
}

static Thread *first_runner;
static bool second_runner_came;

// The backlog stays shallow until the turning point. From there the runners go in step.
static void run_beside_another(oprun_op *op, void *place) {
  REQUIRE(started <= (uintptr_t)place + MOST_OUT_OF_TURN, "Q2: too many later ones went first");
  REQUIRE((uintptr_t)place <= started + MOST_OUT_OF_TURN, "Q2: one overtook too many");
  if (!first_runner) first_runner = current;
  second_runner_came |= current != first_runner;
  if (started < turning_point) submit_many(run_beside_another, 1);
  if (started == turning_point) {
    REQUIRE(!second_runner_came, "a second runner came too soon for the scenario");
    submit_many(run_beside_another, DEEP);
    MUST(oprun_queue_resume(queue));  // an add alone does not ask for another runner
  }
  end_body();
  if (started > turning_point) sched_yield();
}

void long_claim_against_second_runner(void) {
  begin(3);
  submit_many(run_beside_another, SHALLOW);
  run_all();
  REQUIRE(second_runner_came, "the scenario did not get its second runner");
}
