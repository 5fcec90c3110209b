// Scenarios that are too large to explore with preemptions.
#include "model.h"
#include "simulator.h"

static void *run_action(void *action) {
  ((void (*)(void))action)();
  return NULL;
}

pthread_t start_rival(void (*action)(void)) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_action, action);
  return thread;
}

void choose_a_machine(void) {
  choose_from_seed(variant(UINT32_MAX));
  cpu_count = 1 + (int)choose(4);
}

static void random_program(void) {
  choose_a_machine();
  run_round(1 + choose(3), 4 << choose(1 + choose(6)));
}

static void leased_program(void) {
  become_tenant();
  threads_start_as_tenants = true;
  random_program();
}

// ---- Enough work to fill pages, so that workers claim many seats at once ----

enum { MAX_CROWD = 4096 };

typedef struct {
  int bodies, completions;
  bool blocks;  // until all the others have run, which may be in the same claim
} Member;

static Member crowd[MAX_CROWD];
static unsigned crowd_size, others_left;
static oprun_queue *queue;
static oprun_op *others_have_run;
static uint32_t width, running;

static void run_member(oprun_op *op, void *argument) {
  Member *member = argument;
  witness_write(&member->bodies);
  REQUIRE(++running <= width || !width, "Q1: more bodies at once than the width");
  REQUIRE(width != OPRUN_SERIAL || member == crowd || member[-1].completions, "Q2: out of turn");
  if (member->blocks) MUST(oprun_op_wait(others_have_run, OPRUN_FOREVER));
  else if (--others_left == 0) MUST(oprun_op_finish(others_have_run, NULL));
  driver_interleave();
  running--;
}

static void complete_member(oprun_op *op, oprun_error *error, void *member) {
  witness_write(&((Member *)member)->completions);
}

static void *disturb(void *seed) {
  choose_from_seed((uintptr_t)seed);
  for (unsigned times = choose(16); times > 0; times--) {
    MUST(oprun_queue_suspend(queue));
    REQUIRE(oprun_queue_count(queue) <= crowd_size, "Q5: the count exceeds what was added");
    MUST(oprun_queue_resume(queue));
    for (unsigned steps = choose(200); steps > 0; steps--) driver_interleave();
  }
  return NULL;
}

// `blocker` may be null.
static void prepare_crowd(Member *blocker) {
  if (blocker) blocker->blocks = true;
  others_left = crowd_size - (blocker != NULL);
  driver_allow_timers(blocker);
  queue = oprun_queue_create(NULL, width);
  others_have_run = oprun_op_create_promise();
}

static void submit_crowd(void) {
  for (Member *member = crowd; member < crowd + crowd_size; member++)
    MUST(oprun_queue_submit(queue, run_member, NULL, complete_member, member));
}

static void await_crowd(void) {
  MUST(oprun_queue_wait(queue, OPRUN_FOREVER));
  for (Member *member = crowd; member < crowd + crowd_size; member++) {
    witness_read(&member->completions);
    REQUIRE(member->bodies == 1 && member->completions == 1, "O4: not run exactly once");
  }
}

static void flood(void) {
  choose_a_machine();
  width = choose(4);
  crowd_size = 1 + choose(MAX_CROWD >> choose(7));
  bool one_blocks = width != OPRUN_SERIAL && crowd_size > 1 && one_in(2);
  prepare_crowd(one_blocks ? &crowd[crowd_size - 2 - choose(crowd_size - 1) / 8] : NULL);
  pthread_t rival;
  pthread_create(&rival, NULL, disturb, (void *)choose_seed());
  submit_crowd();
  await_crowd();
  pthread_join(rival, NULL);
}

// A claim takes several pages only of a quick backlog, and while nobody waits for the queue.
static void long_claim(void) {
  choose_a_machine();
  step_time = 0;
  width = choose(4);
  crowd_size = MAX_CROWD - choose(MAX_CROWD / 2);
  prepare_crowd(width == OPRUN_SERIAL ? NULL : &crowd[choose(crowd_size)]);
  MUST(oprun_queue_suspend(queue));
  submit_crowd();
  MUST(oprun_queue_resume(queue));
  MUST(oprun_op_wait(others_have_run, OPRUN_FOREVER));
  await_crowd();
}

const Scenario large_scenarios[] = {
    SCENARIO(random_program),
    SCENARIO(leased_program),
    SCENARIO(flood),
    SCENARIO(long_claim),
    SCENARIO(stream),
    SCENARIO(long_claim_against_priority),
    SCENARIO(long_claim_against_second_runner),
    {NULL, NULL},
};
