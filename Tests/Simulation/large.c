// Scenarios that are too large to explore, and are only sampled.
#include <pthread.h>

#include "model.h"
#include "simulator.h"

static void choose_a_machine(void) {
  choose_from_seed(decide(VARIANT, UINT32_MAX));
  cpu_count = 1 + (int)choose(4);
}

static void random_program(void) {
  choose_a_machine();
  run_round(1 + choose(3), 4 << choose(1 + choose(6)));
}

// ---- Enough work to fill pages, so that workers claim many seats at once ----

enum { MAX_CROWD = 4096 };

typedef struct {
  int bodies, completions;
  bool blocks;  // until the last operation has run, which may be in the same claim
} Member;

static Member crowd[MAX_CROWD];
static unsigned crowd_size;
static oprun_queue *queue;
static oprun_op *last_has_run;
static uint32_t width, running;

static void run_member(oprun_op *op, void *argument) {
  Member *member = argument;
  witness_write(&member->bodies);
  REQUIRE(++running <= width || !width, "Q1: more bodies at once than the width");
  REQUIRE(width != OPRUN_SERIAL || member == crowd || member[-1].completions, "Q2: out of turn");
  if (member->blocks) MUST(oprun_op_wait(last_has_run, OPRUN_FOREVER));
  if (member == &crowd[crowd_size - 1]) MUST(oprun_op_finish(last_has_run, NULL));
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

static void flood(void) {
  choose_a_machine();
  width = choose(4);
  crowd_size = 1 + choose(MAX_CROWD >> choose(7));
  bool one_blocks = width != OPRUN_SERIAL && crowd_size > 1 && one_in(2);
  if (one_blocks) crowd[crowd_size - 2 - choose(crowd_size - 1) / 8].blocks = true;
  driver_allow_timers(one_blocks);
  queue = oprun_queue_create(NULL, width);
  last_has_run = oprun_op_create_promise();
  pthread_t rival;
  pthread_create(&rival, NULL, disturb, (void *)choose_seed());
  for (Member *member = crowd; member < crowd + crowd_size; member++)
    MUST(oprun_queue_submit(queue, run_member, NULL, complete_member, member));
  MUST(oprun_queue_wait(queue, OPRUN_FOREVER));
  for (Member *member = crowd; member < crowd + crowd_size; member++) {
    witness_read(&member->completions);
    REQUIRE(member->bodies == 1 && member->completions == 1, "O4: not run exactly once");
  }
  pthread_join(rival, NULL);
}

const Scenario large_scenarios[] = {SCENARIO(random_program), SCENARIO(flood), {NULL, NULL}};
