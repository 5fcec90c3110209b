// Each way to wait for a queue, or to lend it a thread, and what must hold when that returns.
#include "model.h"

static bool is_due_on(Listener *listener, Queue *queue, Stamp moment) {
  if (!before(listener->registered, moment)) return false;
  if (listener->on) return listener->on == queue;
  return before(listener->op->added, moment) && listener->op->queue == queue;
}

// All that the queue had been given by `moment` has ended.
static void require_idle(Queue *queue, Stamp moment) {
  EACH (Listener, listener, listener) {
    if (is_due_on(listener, queue, moment))
      REQUIRE(listener->returned, "Q6: a wait returned while a callback was due");
  }
  EACH (Op, op, op) {
    if (!before(op->added, moment) || op->queue != queue) continue;
    witness_read(&op->output);
    REQUIRE(!op->in_body && !op->finish_owed, "Q6: a wait returned while work ran");
    int32_t state = op->handle && op->first_start ? oprun_op_state(op->handle) : 0;
    REQUIRE(!state || state == OPRUN_FINISHED, "Q6: a wait returned before work had finished");
  }
}

void wait_for_queue(Queue *queue, int64_t timeout_ms) {
  Stamp began = stamp();
  bool was_closed = queue->closed;
  oprun_code code = oprun_queue_wait(queue->handle, timeout_ms);
  NARRATE("wait %ld for queue %d: %s", timeout_ms, queue_number(queue), oprun_code_name(code));
  if (code == OPRUN_OK) {
    if (was_closed) queue->silent = true;
    require_idle(queue, began);
  } else if (code == OPRUN_E_WOULD_DEADLOCK) {
    REQUIRE_CODE(code, timeout_ms && (context.nested || queue->kind == LOOP_QUEUE));
  } else if (code != OPRUN_E_NOT_FINISHED || timeout_ms == OPRUN_FOREVER) {
    check_queue_call(queue, code);
  }
}

void drain_loop(Queue *loop, bool until_idle, int64_t time_ms) {
  Stamp began = stamp();
  Context outer = context;
  context.draining = true;
  context.serving = NULL;  // a loop's callbacks are no part of a hosted queue's work (R2)
  context.forbids_callbacks = false;
  NARRATE("%s loop %d for %ld...", until_idle ? "run" : "drain", queue_number(loop), time_ms);
  oprun_code code = (until_idle ? oprun_loop_run : oprun_loop_drain)(loop->handle, time_ms);
  NARRATE("loop %d: %s", queue_number(loop), oprun_code_name(code));
  context = outer;
  if (code == OPRUN_E_WRONG_THREAD) {
    REQUIRE_CODE(code, !context.owns_loop || loop->adopted);
  } else if (code == OPRUN_E_BUSY) {
    REQUIRE_CODE(code, context.draining);
  } else {
    REQUIRE_CODE(code, code == OPRUN_OK || (code == OPRUN_E_NOT_FINISHED && until_idle));
    REQUIRE(context.owns_loop && !context.draining, "L1: a drain was not refused");
    if (until_idle && code == OPRUN_OK) require_idle(loop, began);
  }
}

// ---- Hosted queues ----

oprun_code serve(Queue *queue, int64_t timeout_ms) {
  Stamp began = stamp();
  bool is_own_work = oprun_queue_current() == queue->handle;
  if (context.nested && !(is_own_work && context.in_callback)) return OPRUN_E_NOT_FINISHED;
  Context outer = context;
  context.serving = queue;
  context.forbids_callbacks = is_own_work;
  NARRATE("serve queue %d for %ld...", queue_number(queue), timeout_ms);
  oprun_code code = oprun_queue_serve(queue->handle, timeout_ms);
  NARRATE("serve queue %d: %s", queue_number(queue), oprun_code_name(code));
  context = outer;
  if (is_own_work) {
    REQUIRE_CODE(code, code == OPRUN_E_WOULD_DEADLOCK);
  } else if (code == OPRUN_OK) {
    REQUIRE(queue->closing, "L5: serving ended on an open queue");
    require_idle(queue, began);
  } else if (code != OPRUN_E_NOT_FINISHED || timeout_ms == OPRUN_FOREVER) {
    check_queue_call(queue, code);
  }
  return code;
}

static void *run_server(void *queue) {
  context.is_programs = true;
  serve(queue, OPRUN_FOREVER);
  return NULL;
}

void start_server(Queue *queue) {
  queue->servers[queue->server_count++] = driver_start(run_server, queue);
}

// ---- The waits as promises ----

static void end_watch(oprun_op *promise, oprun_error *error, void *argument) {
  Watch *watch = argument;
  Queue *queue = watch->queue;
  oprun_code code = (oprun_code)oprun_error_code(error);
  NARRATE("watch of queue %d: %s", queue_number(queue), oprun_code_name(code));
  REQUIRE(!context.forbids_callbacks && !context.awaited, "O6: a callback ran inside a call");
  REQUIRE(!watch->completions++, "O4: a completion ran twice");
  REQUIRE_CODE(code, (code == OPRUN_OK && !(watch->is_for_room && watch->was_closed)) ||
                         (code == OPRUN_E_CLOSED && watch->is_for_room && queue->closing) ||
                         (code == OPRUN_E_CANCELLED && watch->cancelled));
  if (code == OPRUN_OK && !watch->is_for_room) {
    if (watch->was_closed) queue->silent = true;
    require_idle(queue, watch->began);
  }
  hand_over(&end_of_round);
  tally_remove(&this_round.owed);
}

void watch_queue(Queue *queue, bool is_for_room, bool cancels) {
  Watch *watch = new_watch();
  if (!watch) return;
  *watch = (Watch){queue, is_for_room, queue->closed, cancels, stamp(), 0};
  NARRATE("watch queue %d, for room: %d", queue_number(queue), is_for_room);
  oprun_op *promise = (is_for_room ? oprun_queue_when_room : oprun_queue_when_idle)(queue->handle);
  check_queue_call(queue, refusal_of(promise));
  if (!promise) return;
  tally_add(&this_round.owed);
  MUST(oprun_op_on_complete(promise, NULL, end_watch, watch));
  oprun_code code = cancels ? oprun_op_cancel(promise) : oprun_op_finish(promise, NULL);
  REQUIRE_CODE(code, code == OPRUN_E_ALREADY_FINISHED ||
                         code == (cancels ? OPRUN_OK : OPRUN_E_BAD_ARGUMENT));
  MUST(oprun_op_release(promise));
}

// ---- The pool ----

void shut_down(int64_t timeout_ms) {
  Stamp began = stamp();
  NARRATE("shut down within %ld...", timeout_ms);
  oprun_code code = oprun_shutdown(timeout_ms);
  NARRATE("shut down: %s", oprun_code_name(code));
  if (context.in_callback || code == OPRUN_E_WOULD_DEADLOCK) {
    REQUIRE_CODE(code, code == OPRUN_E_WOULD_DEADLOCK && context.nested);
  } else if (code == OPRUN_OK) {
    EACH (Queue, queue, queue) {
      if (queue->kind == POOL_QUEUE) require_idle(queue, began);
    }
  } else {
    REQUIRE_CODE(code, code == OPRUN_E_NOT_FINISHED && timeout_ms != OPRUN_FOREVER);
  }
}
