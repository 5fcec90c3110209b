// Everything that the runtime calls. Each checks that it was called at the right time and place.
#include "model.h"

// Makes the thread's choices those of `seed` until `leave`.
static Context enter(uint64_t seed) {
  Context outer = context;
  choose_from_seed(seed);
  context.nested = true;
  return outer;
}

static void leave(Context outer) {
  hand_over(&end_of_round);
  context = outer;
}

static void act_for(Op *op) {
  driver_interleave();
  for (unsigned i = 0; i < op->plan.actions; i++) act();
}

static void enter_lane(Lane *lane, Queue *host) {
  REQUIRE(!context.forbids_callbacks, "O6: a callback ran inside a call");
  if (!lane) return;
  REQUIRE(++lane->callbacks <= lane->widest, "Q1: more callbacks at once than the width");
  if (lane->is_lock) witness_write(&lane->guarded);
  REQUIRE(oprun_queue_current() == host->handle, "Q9: a callback ran on the wrong queue");
  REQUIRE(!host->is_loop || context.draining, "L1: a loop's callback ran outside a drain");
  REQUIRE(!host->silent, "Q6: a queue called back after close and wait");
}

static void leave_lane(Lane *lane) {
  if (!lane) return;
  if (lane->is_lock) witness_write(&lane->guarded);
  lane->callbacks--;
}

static Lane *lane_of(Op *op) {
  if (op->queue) return &op->queue->lane;
  return op->parent ? &op->parent->lane : NULL;
}

// ---- Bodies ----

static void finish(Op *op) {
  bool fails = op->plan.kind == PROMISE ? op->plan.failures : op->attempts <= op->plan.failures;
  op->failed = fails;
  op->done = stamp();
  if (op->plan.kind == ASYNC) witness_write(&op->finish_note);
  NARRATE("finish op %d, failing: %d", op_number(op), fails);
  oprun_error *error = fails && one_in(2) ? make_error() : NULL;
  oprun_code code = fails && !error ? oprun_op_fail(op->handle, "test", OWN_ERROR, NULL)
                                    : oprun_op_finish(op->handle, error);
  MUST(oprun_error_release(error));
  bool ends_by_itself = op->plan.kind == PROMISE;
  REQUIRE_CODE(code, code == OPRUN_OK || (ends_by_itself && code == OPRUN_E_ALREADY_FINISHED) ||
                         (ends_by_itself && code == OPRUN_E_BAD_HANDLE && may_be_freed(op)));
}

void finish_if_owed(Op *op) {
  if (!atomic_exchange(&op->finish_owed, false)) return;
  take_over(&op->finish_hand_over);
  finish(op);
}

static void run_cancel_handler(oprun_op *handle, void *argument) {
  Op *op = argument;
  Context outer = enter(op->seed + 1);
  NARRATE("cancel handler of op %d", op_number(op));
  op->in_handler = true;
  REQUIRE(++op->handler_calls == 1, "C4: a cancel handler ran twice");
  REQUIRE(oprun_op_is_cancelled(handle), "C4: a cancel handler ran without a cancel");
  Queue *host = host_of(op);
  REQUIRE(!host || !host->is_loop || context.draining, "L1: a handler ran outside a drain");
  if (op->plan.handler == HANDLER_FINISHES) finish_if_owed(op);
  act_for(op);
  REQUIRE(!op->completing, "C4: completions did not wait for the cancel handler");
  op->in_handler = false;
  leave(outer);
}

static void set_handler(Op *op, oprun_fn handler) {
  bool was_cancelled = oprun_op_is_cancelled(op->handle);
  oprun_code code = oprun_op_on_cancel(op->handle, handler, op);
  REQUIRE_CODE(code, code == OPRUN_OK || (code == OPRUN_E_ALREADY_FINISHED &&
                                          op->plan.kind == ASYNC && !op->finish_owed));
  Queue *host = host_of(op);
  bool may_be_finished = op->plan.kind == ASYNC && !op->finish_owed;
  if (handler && was_cancelled && !may_be_finished && !(host && host->is_loop))
    REQUIRE(op->handler_calls, "C4: a handler that was set after the cancel did not run");
  REQUIRE(handler || !op->in_handler, "C5: removing a handler did not wait for it");
}

static void check_dependencies(Op *op) {
  for (unsigned i = 0; i < op->edge_count; i++) {
    Op *dependency = op->edges[i].op;
    oprun_op *handle = oprun_op_dependency(op->handle, i);
    REQUIRE(handle == dependency->handle, "D3: the dependencies are not those given");
    witness_read(&dependency->output);
    witness_read(&dependency->finish_note);
    require_completions_returned(dependency, stamp());
    REQUIRE(oprun_op_state(handle) == OPRUN_FINISHED, "D1: started before a dependency ended");
    REQUIRE(!op->edges[i].needed || !oprun_op_error(handle), "D2: ran after a need failed");
    Value *result = oprun_op_result(handle);
    REQUIRE(!result || !result->destroys, "H6: a dependency's result was destroyed");
  }
}

static void check_start(Op *op) {
  Queue *queue = op->queue;
  bool was_cancelled = op->cancelled || (queue && before(op->added, queue->swept));
  REQUIRE(!was_cancelled || oprun_op_is_cancelled(op->handle), "C3: a cancel was lost");
  REQUIRE(claim(&op->in_body), "O2: a body ran twice at once");
  REQUIRE(!op->completing, "O3: a body ran after a completion");
  REQUIRE(!op->in_handler && !op->finish_owed, "T4: an attempt began before the last one ended");
  REQUIRE(++op->attempts <= op->max_attempts, "T3: too many attempts");
  REQUIRE(op->attempts == 1 || op->failed, "T3: work that reported no error was repeated");
  REQUIRE(oprun_op_attempts(op->handle) == op->attempts, "T3: the attempts are miscounted");
  REQUIRE(oprun_op_state(op->handle) == OPRUN_RUNNING, "O1: a body ran in another state");
  REQUIRE(!oprun_op_result(op->handle), "T4: an attempt began with a result");
  REQUIRE(op->suspension % 2 == 0 || op->suspension != queue->suspension,
          "Q3: started on a suspended queue");
  REQUIRE(!op->delay_ms || (now_ns() - op->added_at_ns) / 1000000 >= op->delay_ms,
          "T1: started before its delay was over");
  check_dependencies(op);
}

static void report(Op *op) {
  for (int step = 1; step <= 2; step++) {
    MUST(oprun_op_set_progress(op->handle, step / 4.0));
    Value *value = new_value();
    if (value) MUST(oprun_op_set_result(op->handle, value, destroy_value));
  }
}

static void work(Op *op) {
  if (op->plan.reports) report(op);
  if (op->plan.kind == ASYNC) {
    hand_over(&op->finish_hand_over);
    op->finish_owed = true;
  }
  if (op->plan.handler != NO_HANDLER) set_handler(op, run_cancel_handler);
  act_for(op);
  if (op->plan.handler == HANDLER_IS_REMOVED) set_handler(op, NULL);
  if (op->plan.kind == PLAIN && op->attempts <= op->plan.failures) finish(op);
  if (!op->plan.finishes_later || this_round.winding_down) finish_if_owed(op);
}

void run_body(oprun_op *handle, void *argument) {
  Op *op = argument;
  Context outer = enter(op->seed + op->attempts);
  NARRATE("body of op %d", op_number(op));
  op->last_start = stamp();
  if (!op->first_start) op->first_start = op->last_start;
  witness_read(&op->input);
  witness_write(&op->output);
  Lane *lane = lane_of(op);
  enter_lane(lane, host_of(op));
  set_handle(op, handle);
  check_start(op);
  op->failed = false;
  op->handler_calls = 0;
  work(op);
  witness_write(&op->output);
  leave_lane(lane);
  op->done = stamp();
  op->in_body = false;
  leave(outer);
}

// ---- Completions and observers ----

// Null where the queue is not certain: for a promise, for work that was never added, and after
// a compound's end.
static Lane *lane_of_listener(Listener *listener) {
  Op *op = listener->op;
  if (listener->on) return &listener->on->lane;
  if (op->plan.kind == PROMISE || !root_of(op)->queue || (op->parent && !listener->early))
    return NULL;
  return lane_of(op);
}

static void check_end(Op *op, oprun_error *error) {
  witness_read(&op->output);
  witness_read(&op->finish_note);
  op->completing = stamp();
  REQUIRE(!op->in_body, "O2: ended before its body returned");
  REQUIRE(!op->in_handler, "C4: ended while its cancel handler ran");
  REQUIRE(op->plan.kind == PROMISE || !op->finish_owed, "O2: ended without a finish");
  REQUIRE(oprun_op_state(op->handle) == OPRUN_FINISHED, "O3: the state is not FINISHED");
  REQUIRE(oprun_op_error(op->handle) == error, "O3: two different errors");
  REQUIRE(oprun_op_progress(op->handle) == 1, "progress is not 1 at the end");
  note_outcome(op, error);
  Value *result = oprun_op_result(op->handle);
  REQUIRE(!result || !result->destroys, "H6: the result was destroyed too soon");
  char text[256];
  if (error && one_in(8)) REQUIRE(oprun_error_describe(error, text, sizeof text), "E4: no text");
}

static void deliver(Listener *listener, oprun_op *handle, int32_t event, oprun_error *error) {
  Op *op = listener->op;
  Context outer = enter(op->seed + listener->registering + (uint64_t)event);
  NARRATE("listener %d of op %d: event %d", (int)(listener - this_round.listeners), op_number(op),
          event);
  REQUIRE(claim(&listener->in_call), "O10: a listener ran twice at once");
  REQUIRE(!listener->began, "O4: a listener ran again after FINISHED");
  listener->events |= 1u << event;
  if (event == OPRUN_FINISHED) listener->began = stamp();
  if (event <= OPRUN_FINISHED)
    REQUIRE(atomic_exchange(&listener->state, event) < event, "O10: states out of order");
  Lane *lane = lane_of_listener(listener);
  enter_lane(lane, listener->on ? listener->on : host_of(op));
  set_handle(op, handle);
  if (event == OPRUN_FINISHED) check_end(op, error);
  act_for(op);
  leave_lane(lane);
  listener->in_call = false;
  leave(outer);
  if (event != OPRUN_FINISHED) return;
  listener->returned = stamp();
  tally_remove(&this_round.owed);
}

void run_completion(oprun_op *handle, oprun_error *error, void *listener) {
  deliver(listener, handle, OPRUN_FINISHED, error);
}

// A submitted completion shares the body's context, and is its operation's first listener.
void run_submitted_completion(oprun_op *handle, oprun_error *error, void *op) {
  Listener *listener = this_round.listeners;
  while (listener->op != op) listener++;
  run_completion(handle, error, listener);
}

void run_observer(oprun_op *handle, int32_t event, void *listener) {
  bool is_state = event > OPRUN_CREATED && event <= OPRUN_FINISHED;
  REQUIRE(is_state || event == OPRUN_CANCEL_REQUESTED || event == OPRUN_PROGRESSED,
          "O10: an unknown event");
  REQUIRE(!is_state || oprun_op_state(handle) >= event, "O10: an event came before its state");
  deliver(listener, handle, event, event == OPRUN_FINISHED ? oprun_op_error(handle) : NULL);
}

void destroy_value(void *argument) {
  Value *value = argument;
  Context outer = enter(value->seed);
  REQUIRE(++value->destroys == 1, "H6: a value was destroyed twice");
  if (one_in(4)) act();
  leave(outer);
  tally_remove(&this_round.owed);
}
