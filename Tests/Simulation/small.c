// Small races, of which every schedule is tried. The random program's checker judges them.
#include <poll.h>

#include "model.h"
#include "simulator.h"

static Queue *queue;
static Op *op, *other;

static void begin(Feature features, uint32_t width) {
  begin_round(features);
  queue = create_queue(width, features & LOOP, true);
  driver_settle();
}

static Op *make(Kind kind) { return create_op((Plan){.kind = kind}); }

static Op *make_running(Plan plan) {
  plan.kind = ASYNC;
  plan.finishes_later = true;
  Op *made = create_op(plan);
  add_op(queue, made, false);
  driver_settle();
  return made;
}

static Op *make_compound(uint32_t width, int32_t policy) {
  return create_op((Plan){.kind = COMPOUND, .width = width, .policy = policy});
}

// Runs the two against each other and the runtime's threads, until all the work has ended.
static void race(void (*first)(void), void (*second)(void)) {
  pthread_t rival = second ? start_rival(second) : 0;
  exploring = true;
  first();
  if (second) pthread_join(rival, NULL);
  wind_down();
  exploring = false;
  end_round();
}

static void add(void) { add_op(queue, op, false); }
static void add_other(void) { add_op(queue, other, false); }
static void cancel(void) { cancel_op(op, NULL); }
static void finish(void) { finish_if_owed(op); }
static void finish_other(void) { finish_if_owed(other); }
static void release(void) { release_op(op); }
static void submit_one(void) { submit(queue, (Plan){.bare = true}, NULL); }
static void await_queue(void) { wait_for_queue(queue, OPRUN_FOREVER); }
static void resume_queue(void) { set_suspended(queue, false); }

#define IN_TURN(name, first, second) \
  static void name(void) {           \
    first();                         \
    second();                        \
  }
IN_TURN(add_and_cancel, add, cancel)
IN_TURN(submit_and_wait, submit_one, await_queue)
IN_TURN(submit_twice, submit_and_wait, submit_one)
IN_TURN(submit_two, submit_one, submit_one)

// ---- Cancel ----

static void cancel_against_start(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = create_op((Plan){.bare = variant(2)});
  race(add_and_cancel, NULL);
}

static void cancel_against_add(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = make(PLAIN);
  race(add, cancel);
}

static void cancel_against_finish(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = make_running((Plan){.handler = variant(3), .failures = 1});
  race(cancel, finish);
}

static void cancel_against_handler(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = create_op((Plan){.kind = ASYNC, .handler = HANDLER_FINISHES + variant(2)});
  race(add, cancel);
}

// Only the handler finishes the operation, so the wait hangs if the handler is lost.
static void cancel_and_wait(void) {
  cancel();
  wait_for_op(op, OPRUN_FOREVER);
}

static void handler_is_never_lost(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = create_op((Plan){.kind = ASYNC, .handler = HANDLER_FINISHES, .finishes_later = true});
  race(add, cancel_and_wait);
}

static void cancel_against_release(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = create_op((Plan){.kind = variant(2) ? PROMISE : PLAIN, .finishes_later = true});
  race(cancel, release);
}

static void cancel_everything(void) { cancel_all(queue); }

static void cancel_all_against_resume(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  set_suspended(queue, true);
  submit_two();
  race(cancel_everything, resume_queue);
}

static void timeout_against_finish(void) {
  begin(TIMES, OPRUN_SERIAL);
  op = create_op((Plan){.kind = ASYNC, .handler = HANDLER_FINISHES, .failures = 1});
  set_timeout(op, 1);
  if (variant(2)) set_retry(op, 2, 1, 1);
  race(add, NULL);
}

// ---- Handles ----

static oprun_op *handles[2];
static oprun_code codes[2];

static void release_first(void) { codes[0] = oprun_op_release(handles[0]); }

static void release_second(void) {
  codes[1] = oprun_op_release(handles[0]);
  handles[1] = oprun_op_create(NULL, NULL);  // perhaps in the same memory
}

static void release_against_release(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  handles[0] = oprun_op_create(NULL, NULL);
  race(release_first, release_second);
  REQUIRE(codes[0] + codes[1] == OPRUN_E_BAD_HANDLE, "H3: not exactly one release passed");
  MUST(oprun_op_release(handles[1]));
}

// ---- Sleep against wake. Loads may be stale here. ----

static void sleep_against_wake(void) {
  begin(ALWAYS, 1 + variant(2));
  stale_loads_allowed = true;
  race(submit_twice, NULL);
}

static void wake_against_wake(void) {
  begin(ALWAYS, 1 + variant(2));
  stale_loads_allowed = true;
  race(submit_one, submit_one);
}

static void seat_against_seat(void) {
  begin(ALWAYS, 2);
  stale_loads_allowed = true;
  set_suspended(queue, true);
  submit_two();
  race(resume_queue, NULL);
}

static void await_op(void) { wait_for_op(op, OPRUN_FOREVER); }

static void wait_against_finish(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  stale_loads_allowed = true;
  op = make_running((Plan){.bare = variant(2)});
  race(variant(2) ? await_op : await_queue, finish);
}

static void await_room(void) { MUST(oprun_queue_wait_for_room(queue->handle, OPRUN_FOREVER)); }

static void room_against_finish(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  stale_loads_allowed = true;
  MUST(oprun_queue_set_capacity(queue->handle, 1));
  op = make_running((Plan){.bare = true});
  race(await_room, finish);
}

static void poll_until_two_ran(void) {
  struct pollfd ready = {oprun_loop_fd(queue->handle), POLLIN, 0};
  while (!this_round.ops[1].attempts) {
    poll(&ready, 1, -1);
    drain_loop(queue, false, 0);
  }
}

static void poll_against_add(void) {
  begin(LOOP, OPRUN_SERIAL);
  stale_loads_allowed = true;
  race(poll_until_two_ran, submit_two);
}

// ---- Dependencies and listeners ----

static void need_and_add(void) {
  add_edge(other, op, true);
  add_other();
}

static void edge_against_finish(void) {
  begin(ALWAYS, 2);
  op = make_running((Plan){.failures = (uint8_t)variant(2)});
  other = make(PLAIN);
  race(need_and_add, finish);
}

// `other` needs `op`, which is running. Until its turn, it does not watch that.
static void begin_with_lazy_edge(void) {
  begin(ALWAYS, 2);
  op = make_running((Plan){.bare = true, .failures = (uint8_t)variant(2)});
  other = make(PLAIN);
  add_edge(other, op, true);
}

static void turn_against_dependency(void) {
  begin_with_lazy_edge();
  stale_loads_allowed = true;
  race(add_other, finish);
}

static void delay_against_dependency(void) {
  begin_with_lazy_edge();
  driver_allow_timers(true);
  set_delay(other, 1);
  race(add_other, finish);
}

static void add_other_while_suspended(void) {
  set_suspended(queue, true);
  add_other();
}

static void cancel_other(void) { cancel_op(other, NULL); }

static void cancel_against_dependency(void) {
  begin_with_lazy_edge();
  add_other_while_suspended();
  if (variant(2)) listen_to(other, NULL, true);
  race(cancel_other, finish);
}

// The queue is suspended, so only the dependency's end can tell the observer.
static void observe_until_unblocked(void) {
  Listener *observer = &this_round.listeners[this_round.listener_count];
  listen_to(other, NULL, true);
  await_op();
  driver_settle();
  REQUIRE(observer->events & (1 << OPRUN_READY | 1 << OPRUN_FINISHED), "O10: an event is missing");
}

static void observer_against_dependency(void) {
  begin_with_lazy_edge();
  add_other_while_suspended();
  race(observe_until_unblocked, finish);
}

static void need_other(void) { codes[0] = add_edge(op, other, true); }
static void need_op(void) { codes[1] = add_edge(other, op, true); }

static void edge_against_edge(void) {
  begin(TANGLES, OPRUN_SERIAL);
  op = make(PLAIN);
  other = make(PLAIN);
  race(need_other, need_op);
  REQUIRE(codes[0] + codes[1] == OPRUN_E_CYCLE, "D4: not exactly one edge was refused");
}

static void listen(void) { listen_to(op, NULL, variant(2)); }

static void listener_against_finish(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = make_running((Plan){0});
  race(listen, finish);
}

static void close_and_wait(void) {
  close_queue(queue);
  await_queue();
}

static void release_the_queue(void) { release_queue(queue); }

static void shutdown_against_add(void) {
  begin(SHUTDOWN, OPRUN_SERIAL);
  op = make(PLAIN);
  race(variant(2) ? close_and_wait : release_the_queue, add);
}

// ---- Compound against child ----

static void give_child(void) { add_child(op, make(PLAIN), NULL); }

// A compound `op` with one child, `other`, that is running.
static void begin_with_child(int32_t policy, Plan child) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = make_compound(2, policy);
  child.kind = ASYNC;
  child.finishes_later = true;
  add_child(op, other = create_op(child), NULL);
  add();
  driver_settle();
}

static void new_child_against_last_child(void) {
  begin_with_child(OPRUN_STOP_ON_ERROR, (Plan){.failures = (uint8_t)variant(2)});
  race(give_child, finish_other);
}

static void cancel_against_last_child(void) {
  begin_with_child(OPRUN_RUN_ALL, (Plan){.handler = HANDLER_FINISHES});
  race(cancel, finish_other);
}

static void cancel_and_finish_sibling(void) {
  cancel();
  finish_if_owed(other + 1);
}

// The first child's success sets off the policy, which is cancelling the second meanwhile. That
// one may be further down, in compounds of its own.
static void cancel_against_policy(void) {
  begin_with_child(OPRUN_CANCEL_ON_SUCCESS, (Plan){0});
  Op *second = create_op((Plan){.kind = ASYNC, .finishes_later = true});
  for (unsigned depth = variant(3); depth > 0; depth--) {
    Op *compound = make_compound(OPRUN_UNLIMITED, OPRUN_RUN_ALL);
    add_child(compound, second, NULL);
    second = compound;
  }
  add_child(op, second, NULL);
  driver_settle();
  race(finish_other, cancel_and_finish_sibling);
}

static void cancel_against_first_child(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = make_compound(OPRUN_SERIAL, OPRUN_RUN_ALL);
  add_child(op, make(PLAIN), variant(2) ? create_queue(OPRUN_SERIAL, false, false) : NULL);
  race(add_and_cancel, NULL);
}

static void child_against_child(void) {
  begin(ALWAYS, OPRUN_SERIAL);
  op = make_compound(2, variant(2) ? OPRUN_CANCEL_ON_ERROR : OPRUN_CANCEL_ON_SUCCESS);
  for (uint8_t failures = 0; failures < 2; failures++)
    add_child(op, create_op((Plan){.bare = true, .failures = failures}), NULL);
  race(add, NULL);
}

static void give_guest(void) { add_child(op, other, queue); }
static void add_outermost(void) { add_op(queue, this_round.ops, false); }

// The guest's compound is the one that is added to its queue, or is a child of that.
static void guest_against_add(void) {
  begin(TANGLES, OPRUN_SERIAL);
  Op *outermost = op = make_compound(2, OPRUN_RUN_ALL);
  add_child(outermost, create_op((Plan){.kind = PROMISE, .finishes_later = true}), NULL);
  if (variant(2)) {
    op = make_compound(2, OPRUN_RUN_ALL);
    add_child(op, make(PLAIN), NULL);
    add_child(outermost, op, NULL);
  }
  other = make(PLAIN);
  race(give_guest, add_outermost);
  REQUIRE(!other->added != !outermost->added, "G2: not exactly one add was refused");
}

static void nest(void) { add_child(this_round.ops, op, NULL); }

static void guest_against_nesting(void) {
  begin(TANGLES, OPRUN_SERIAL);
  set_suspended(queue, true);
  Op *outermost = make_compound(2, OPRUN_RUN_ALL);
  add_child(outermost, make(PLAIN), NULL);
  add_outermost();
  op = make_compound(2, OPRUN_RUN_ALL);
  add_child(op, make(PLAIN), NULL);
  other = make(PLAIN);
  race(give_guest, nest);
  REQUIRE(!other->added != !op->added, "G2: not exactly one add was refused");
}

const Scenario small_scenarios[] = {
    SCENARIO(cancel_against_start),
    SCENARIO(cancel_against_add),
    SCENARIO(cancel_against_finish),
    SCENARIO(cancel_against_handler),
    SCENARIO(handler_is_never_lost),
    SCENARIO(cancel_against_release),
    SCENARIO(cancel_all_against_resume),
    SCENARIO(timeout_against_finish),
    SCENARIO(release_against_release),
    SCENARIO(sleep_against_wake),
    SCENARIO(wake_against_wake),
    SCENARIO(seat_against_seat),
    SCENARIO(wait_against_finish),
    SCENARIO(room_against_finish),
    SCENARIO(poll_against_add),
    SCENARIO(edge_against_finish),
    SCENARIO(turn_against_dependency),
    SCENARIO(delay_against_dependency),
    SCENARIO(cancel_against_dependency),
    SCENARIO(observer_against_dependency),
    SCENARIO(edge_against_edge),
    SCENARIO(listener_against_finish),
    SCENARIO(shutdown_against_add),
    SCENARIO(new_child_against_last_child),
    SCENARIO(cancel_against_last_child),
    SCENARIO(cancel_against_policy),
    SCENARIO(cancel_against_first_child),
    SCENARIO(child_against_child),
    SCENARIO(guest_against_add),
    SCENARIO(guest_against_nesting),
    {NULL, NULL},
};
