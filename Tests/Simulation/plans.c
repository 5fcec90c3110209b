// Races against submitted children that their runner only calls. Their bodies use no handle.
#include <stdatomic.h>

#include "model.h"
#include "simulator.h"

enum { CHILDREN = 2 };

static oprun_queue *queue;
static oprun_op *compound;
static _Atomic(oprun_op *) latest;
// Plain memory: a serial compound is a lock for its children's callbacks.
static int bodies, completions;

static void body(oprun_op *child, void *number) {
  REQUIRE(bodies++ == (intptr_t)number, "Q2: children ran out of order");
  latest = child;
}

static void count_completion(oprun_op *child, oprun_error *error, void *unused) { completions++; }

static void fill(oprun_fn run) {
  compound = oprun_compound_create(OPRUN_SERIAL, OPRUN_RUN_ALL);
  for (intptr_t i = 0; i < CHILDREN; i++) MUST(oprun_compound_submit(compound, run, (void *)i));
}

static void add_and_wait(void) {
  MUST(oprun_queue_add(queue, compound));
  MUST(oprun_queue_wait(queue, OPRUN_FOREVER));
}

// Returns the code of the compound's error. A first compound shows the runner that they are quick.
static int64_t race(void (*action)(void)) {
  queue = oprun_queue_create(NULL, OPRUN_UNLIMITED);
  fill(NULL);
  add_and_wait();
  MUST(oprun_op_release(compound));
  bodies = completions = 0;
  latest = NULL;
  fill(body);
  driver_settle();

  pthread_t rival = start_rival(action);
  exploring = true;
  add_and_wait();
  pthread_join(rival, NULL);
  exploring = false;
  driver_settle();
  int64_t code = oprun_error_code(oprun_op_error(compound));
  MUST(oprun_op_release(compound));
  MUST(oprun_queue_release(queue));
  REQUIRE(oprun_op_state(latest) == 0, "H6: a child was not freed");
  return code;
}

static oprun_code answer;

static void cancel_compound(void) {
  answer = oprun_op_cancel(compound);
  oprun_op *child = latest;
  REQUIRE(answer || oprun_op_is_cancelled(child) || oprun_op_state(child) != OPRUN_RUNNING,
          "G6: a running child was not cancelled");
}

static void plan_against_cancel(void) {
  int64_t code = race(cancel_compound);
  REQUIRE(code == (answer ? OPRUN_OK : OPRUN_E_CANCELLED), "C1: the cancel's answer was wrong");
  REQUIRE(code || bodies == CHILDREN, "G4: a child did not run");
}

static void submit_sibling(void) {
  answer = oprun_compound_submit(compound, body, (void *)CHILDREN);
}

static void plan_against_submit(void) {
  REQUIRE(race(submit_sibling) == OPRUN_OK, "G4: the compound failed");
  REQUIRE_CODE(answer, answer == OPRUN_OK || answer == OPRUN_E_ALREADY_FINISHED);
  REQUIRE(bodies == CHILDREN + !answer, "G3: a child was lost");
}

// Once a child's handle has been refused, it must stay bad.
static void listen_to_child(void) {
  oprun_op *child = latest;
  answer = oprun_op_on_complete(child, NULL, count_completion, NULL);
  REQUIRE(!answer || oprun_op_state(child) == 0, "H3: a running child's handle was refused");
}

static void plan_against_handle(void) {
  REQUIRE(race(listen_to_child) == OPRUN_OK, "G4: the compound failed");
  REQUIRE_CODE(answer, answer == OPRUN_OK || answer == OPRUN_E_BAD_HANDLE);
  REQUIRE(bodies == CHILDREN && completions == !answer, "O4: a callback was lost");
}

const Scenario plan_scenarios[] = {
    SCENARIO(plan_against_cancel),
    SCENARIO(plan_against_submit),
    SCENARIO(plan_against_handle),
    {0},
};
