// Calls on queues. Each keeps the record, and checks the answer against it.
#include <errno.h>

#include "model.h"

static void widen(Queue *queue, uint32_t width) {
  if (width == OPRUN_UNLIMITED) width = UINT32_MAX;
  if (width > queue->lane.widest) queue->lane.widest = width;
}

Queue *create_queue(uint32_t width, bool is_loop, bool resizable) {
  Queue *queue = &this_round.queues[this_round.queue_count++];
  char buffer[32];
  const char *name = uses(NAMES) ? choose_string(buffer) : NULL;
  queue->handle = (is_loop ? oprun_loop_create : oprun_queue_create)(name, width);
  REQUIRE(queue->handle, "a queue could not be made");
  NARRATE("create queue %d: width %u, loop: %d", queue_number(queue), width, is_loop);
  queue->is_loop = is_loop;
  queue->resizable = resizable;
  queue->lane.is_lock = width == OPRUN_SERIAL && !resizable;
  widen(queue, width);
  context.owns_loop |= is_loop;
  return queue;
}

void warm_up(oprun_queue *queue) {
  MUST(oprun_queue_suspend(queue));
  for (int i = 0; i < WARM_UP_OPS; i++) MUST(oprun_queue_submit(queue, NULL, NULL, NULL, NULL));
  MUST(oprun_queue_resume(queue));
  MUST(oprun_queue_wait(queue, OPRUN_FOREVER));
}

void check_queue_call(Queue *queue, oprun_code code) {
  REQUIRE_CODE(code, code == OPRUN_OK || (code == OPRUN_E_BAD_HANDLE && queue->released));
}

void set_suspended(Queue *queue, bool suspended) {
  if (!claim(&queue->claimed)) return;
  NARRATE("%s queue %d", suspended ? "suspend" : "resume", queue_number(queue));
  bool changes = queue->suspension % 2 != suspended;
  if (suspended && queue->released) queue->may_cancel = true;
  if (changes && !suspended) queue->suspension++;
  oprun_code code = (suspended ? oprun_queue_suspend : oprun_queue_resume)(queue->handle);
  check_queue_call(queue, code);
  if (changes && suspended && code == OPRUN_OK) queue->suspension++;
  queue->claimed = false;
}

void set_width(Queue *queue, uint32_t width) {
  if (!queue->resizable || !claim(&queue->claimed)) return;
  NARRATE("width of queue %d: %u", queue_number(queue), width);
  widen(queue, width);
  check_queue_call(queue, oprun_queue_set_width(queue->handle, width));
  queue->claimed = false;
}

void cancel_all(Queue *queue) {
  NARRATE("cancel all of queue %d...", queue_number(queue));
  Stamp began = stamp();
  queue->may_cancel = true;
  check_queue_call(queue, oprun_queue_cancel_all(queue->handle));
  queue->swept = began;
  NARRATE("cancel all of queue %d: done", queue_number(queue));
}

// Whatever had this name at `moment` has since been cancelled, or has finished.
static void require_none_named(Queue *queue, const char *name, Stamp moment) {
  EACH (Op, op, op) {
    if (!before(op->added, moment) || op->queue != queue || op->name != name) continue;
    if (op->has_timeout || oprun_op_is_cancelled(op->handle)) continue;
    int32_t state = oprun_op_state(op->handle);
    REQUIRE(!state || state == OPRUN_FINISHED, "a look-up by name missed an operation");
  }
}

void cancel_named(Queue *queue, const char *name) {
  NARRATE("cancel by name on queue %d", queue_number(queue));
  Stamp began = stamp();
  queue->may_cancel = true;
  check_queue_call(queue, oprun_queue_cancel_named(queue->handle, name));
  require_none_named(queue, name, began);
}

void find_named(Queue *queue, const char *name) {
  Stamp began = stamp();
  oprun_op *found = oprun_queue_find(queue->handle, name);
  REQUIRE(found || errno == ENOENT || queue->released, "find failed");
  if (!found) require_none_named(queue, name, began);
  MUST(oprun_op_release(found));
}

void close_queue(Queue *queue) {
  NARRATE("close queue %d", queue_number(queue));
  queue->closing = true;
  check_queue_call(queue, oprun_queue_close(queue->handle));
  queue->closed = true;
}

void release_queue(Queue *queue) {
  if (!claim(&queue->claimed)) return;
  if (claim(&queue->released)) {
    NARRATE("release queue %d", queue_number(queue));
    if (queue->suspension % 2) queue->may_cancel = true;
    MUST(oprun_queue_release(queue->handle));
  }
  queue->claimed = false;
}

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
    REQUIRE_CODE(code, timeout_ms && (context.nested || queue->is_loop));
  } else if (code != OPRUN_E_NOT_FINISHED || timeout_ms == OPRUN_FOREVER) {
    check_queue_call(queue, code);
  }
}

void drain_loop(Queue *loop, bool until_idle, int64_t time_ms) {
  Stamp began = stamp();
  Context outer = context;
  context.draining = true;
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
