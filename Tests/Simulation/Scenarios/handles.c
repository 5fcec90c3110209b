// References that are taken and dropped at the same moment.
#include <string.h>

#include "stage.h"

static oprun_op *handles[2];
static oprun_code codes[2];

static void release_first(void) { codes[0] = oprun_op_release(handles[0]); }

static void release_second(void) {
  codes[1] = oprun_op_release(handles[0]);
  handles[1] = oprun_op_create(NULL, NULL);  // perhaps in the same memory
}

SCENARIO(release_against_release, 1, 500) {
  begin(ALWAYS, OPRUN_SERIAL);
  handles[0] = oprun_op_create(NULL, NULL);
  race(release_first, release_second);
  REQUIRE(codes[0] + codes[1] == OPRUN_E_BAD_HANDLE, "H3: not exactly one release passed");
  MUST(oprun_op_release(handles[1]));
}

static void retain_unless_freed(void) {
  if (oprun_op_retain(handles[0])) MUST(oprun_op_release(handles[0]));
}

SCENARIO(retain_against_reuse, 2, 500) {
  stale_loads_allowed = true;
  handles[0] = oprun_op_create(NULL, NULL);
  race_only(retain_unless_freed, release_second);
  MUST(codes[1]);
  REQUIRE(!oprun_op_state(handles[0]), "H6: it was not freed");
  MUST(oprun_op_release(handles[1]));
  REQUIRE(!oprun_op_state(handles[1]), "H3: a stale handle reached the next operation");
}

// Nothing but its compound holds a submitted child, whose handle another thread has from its body.
static _Atomic(oprun_op *) latest_child;
static int completions;

static void show_handle(oprun_op *child, void *unused) { latest_child = child; }
static void count_completion(oprun_op *child, oprun_error *error, void *unused) { completions++; }

static void add_and_wait(void) {
  add();
  await_queue();
}

static void listen_to_child(void) {
  oprun_op *child = latest_child;
  codes[0] = oprun_op_on_complete(child, NULL, count_completion, NULL);
  REQUIRE(!codes[0] || !oprun_op_state(child), "H3: a running child's handle was refused");
}

SCENARIO(listener_against_submitted_child, 1, 500) {
  begin(ALWAYS, OPRUN_UNLIMITED);
  op = make_compound(OPRUN_SERIAL, OPRUN_RUN_ALL);
  for (int i = 0; i < 2; i++) MUST(oprun_compound_submit(op->handle, show_handle, NULL));
  race(add_and_wait, listen_to_child);
  REQUIRE(completions == !codes[0], "O4: a completion was lost");
  REQUIRE(!oprun_op_state(latest_child), "H6: a child was not freed");
}

// ---- The holds that ended operations have on their queues, which runners take in bulk ----

enum { KEPT = 2 };

static oprun_queue *queues[2];
static const char *names[2];  // long ones lie on the heap, and so show when their queues are freed
static oprun_op *kept[KEPT];

static void make_named_queue(int number, uint32_t width) {
  char name[600] = {0};
  queues[number] = oprun_queue_create(memset(name, 'q', sizeof name - 1), width);
  names[number] = oprun_queue_name(queues[number]);
}

static bool is_freed(int number) { return *names[number] == FREED_BYTE; }

static void release_kept(void) {
  for (int i = 0; i < KEPT; i++) {
    REQUIRE(!is_freed(0), "a queue was freed before its operation");
    MUST(oprun_op_release(kept[i]));
  }
}

static void resume_and_release(void) {
  MUST(oprun_queue_resume(queues[0]));
  MUST(oprun_queue_release(queues[0]));
}

// The second lets go of the first, and of an operation of the other queue.
SCENARIO(holds_against_last_release, 1, 1000) {
  make_named_queue(0, 1 + variant(2));
  make_named_queue(1, OPRUN_SERIAL);
  oprun_op *foreign = oprun_queue_spawn(queues[1], NULL, NULL, NULL, 0);
  MUST(oprun_op_wait(foreign, OPRUN_FOREVER));
  MUST(oprun_queue_suspend(queues[0]));
  kept[0] = oprun_queue_spawn(queues[0], NULL, NULL, NULL, 0);
  kept[1] = oprun_queue_spawn(queues[0], NULL, NULL, (oprun_op *[]){kept[0], foreign}, 2);
  MUST(oprun_op_release(foreign));
  driver_settle();
  bool is_racing = variant(2);
  race_only(resume_and_release, is_racing ? release_kept : NULL);
  driver_settle();
  if (!is_racing) release_kept();
  MUST(oprun_queue_release(queues[1]));
  REQUIRE(is_freed(0) && is_freed(1), "a queue was never freed");
}
