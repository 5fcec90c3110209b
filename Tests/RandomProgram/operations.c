// Calls on operations. Each keeps the record, and checks the answer against it.
#include "model.h"

static bool is_stale(Op *op, oprun_code code) {
  return code == OPRUN_E_BAD_HANDLE && may_be_freed(op);
}

static oprun_op *create_handle(Op *op) {
  switch (op->plan.kind) {
    case PLAIN: return oprun_op_create(run_body, op);
    case ASYNC: return oprun_op_create_async(run_body, op);
    case RANGE:
      return oprun_op_create_range(op->plan.count, op->plan.grain, op->plan.width, run_range_piece,
                                   op);
    case JOIN: return oprun_op_create(NULL, NULL);
    case PROMISE: return oprun_op_create_promise();
    case COMPOUND: return oprun_compound_create(op->plan.width, op->plan.policy);
  }
}

static bool register_listener(Op *op, oprun_op *handle, Queue *on, bool observes) {
  Listener *listener = new_listener(op, on, observes);
  if (!listener) return false;
  bool was_closed = on && on->closed;
  oprun_queue *queue = on ? on->handle : NULL;
  oprun_code code = observes ? oprun_op_observe(handle, queue, run_observer, listener)
                             : oprun_op_on_complete(handle, queue, run_completion, listener);
  NARRATE("listener %d for op %d on queue %d, observer: %d: %s",
          (int)(listener - this_round.listeners), op_number(op), queue_number(on), observes,
          oprun_code_name(code));
  if (code == OPRUN_OK) {
    REQUIRE(!was_closed || &on->lane == lane_of(op), "O4: a closed queue took a listener");
    listener->registered = stamp();
    int32_t state = oprun_op_state(handle);
    listener->early = state && state != OPRUN_FINISHED;
    return true;
  }
  REQUIRE_CODE(code, is_stale(op, code) || (code == OPRUN_E_BAD_HANDLE && on && on->released) ||
                         (code == OPRUN_E_CLOSED && uses(CLOSING) && (!on || on->closing)));
  tally_remove(&this_round.owed);
  return false;
}

void listen_to(Op *op, Queue *on, bool observes) {
  register_listener(op, op->handle, on, observes);
}

// The caller has the claim on the result.
Op *create_op(Plan plan) {
  Op *op = new_op(plan);
  if (!op) return NULL;
  oprun_op *handle = create_handle(op);
  REQUIRE(handle, "an operation could not be made");
  NARRATE("create op %d: kind %d, handler %d, failures %d, width %u, policy %d", op_number(op),
          plan.kind, plan.handler, plan.failures, plan.width, plan.policy);
  if (!plan.bare && !register_listener(op, handle, NULL, false)) {
    MUST(oprun_op_release(handle));
    return NULL;
  }
  op->references = op->most_references = 1;
  op->finish_owed = plan.kind == PROMISE;
  set_handle(op, handle);
  return op;
}

// ---- Before it is added. The caller has claimed it. ----

static bool check_setting(Op *op, oprun_code code) {
  bool unadded = !op->added && op->plan.kind != PROMISE;
  if (op->released)
    REQUIRE_CODE(code, code != OPRUN_OK || op->plan.kind == PROMISE || op->most_references > 0);
  else if (op->plan.kind != PROMISE)
    REQUIRE_CODE(code, code == (unadded ? OPRUN_OK : OPRUN_E_ALREADY_ADDED));
  return code == OPRUN_OK;
}

oprun_code add_edge(Op *op, Op *dependency, bool needed) {
  if (op->edge_count == MAX_EDGES) return OPRUN_E_FULL;
  oprun_code code = (needed ? oprun_op_needs : oprun_op_follows)(op->handle, dependency->handle);
  NARRATE("op %d %s op %d: %s", op_number(op), needed ? "needs" : "follows", op_number(dependency),
          oprun_code_name(code));
  REQUIRE(op != dependency || code != OPRUN_OK, "D4: an operation may wait for itself");
  if (code == OPRUN_E_CYCLE && (op == dependency || uses(TANGLES))) return code;
  if (is_stale(dependency, code)) return code;
  if (check_setting(op, code)) {
    op->edges[op->edge_count] = (Edge){dependency, needed};
    op->edge_count++;
  }
  return code;
}

void set_delay(Op *op, int64_t delay_ms) {
  NARRATE("delay op %d by %ld", op_number(op), delay_ms);
  if (check_setting(op, oprun_op_set_delay(op->handle, delay_ms))) op->delay_ms = delay_ms;
}

void set_timeout(Op *op, int64_t timeout_ms) {
  NARRATE("time out op %d after %ld", op_number(op), timeout_ms);
  // A long one must never fire, as it would if the time wrapped.
  if (check_setting(op, oprun_op_set_timeout(op->handle, timeout_ms)) && timeout_ms < 1000000000)
    op->has_timeout = true;
}

void set_retry(Op *op, uint32_t max_attempts, int64_t first_pause_ms, int64_t max_pause_ms) {
  if (op->added || op->released) return;
  NARRATE("retry op %d: %u attempts, pause %ld", op_number(op), max_attempts, first_pause_ms);
  oprun_code code = oprun_op_set_retry(op->handle, max_attempts, first_pause_ms, max_pause_ms);
  bool repeatable = op->plan.kind != COMPOUND && op->plan.kind != PROMISE;
  REQUIRE_CODE(code, repeatable == (code == OPRUN_OK));
  if (repeatable) op->max_attempts = max_attempts;
}

void set_repeat(Op *op, int64_t period_ms) {
  if (op->added || op->released) return;
  NARRATE("repeat op %d every %ld, %u times", op_number(op), period_ms, op->plan.runs);
  MUST(oprun_op_set_repeat(op->handle, period_ms));
  op->period_ms = period_ms;
}

void set_key(Op *op, unsigned key) {
  static const char *const keys[KEY_COUNT] = {"one", "\xff two"};
  NARRATE("key of op %d: %u", op_number(op), key);
  if (check_setting(op, oprun_op_set_key(op->handle, keys[key - 1]))) op->key = key;
}

void shield(Op *op) {
  if (op->added || op->released || op->plan.kind == PROMISE) return;
  NARRATE("shield op %d", op_number(op));
  op->shielded = true;
  MUST(oprun_op_shield(op->handle));
}

void set_priority(Op *op, int32_t priority) {
  NARRATE("priority of op %d: %d", op_number(op), priority);
  if (op->added) op->reprioritised = true;
  op->priority = priority;
  oprun_code code = oprun_op_set_priority(op->handle, priority);
  REQUIRE_CODE(code, code == OPRUN_OK || is_stale(op, code));
}

// ---- At any time, even after it was freed ----

void cancel_op(Op *op, oprun_error *reason) {
  bool was_added = op->added, had_ended = op->completing;
  NARRATE("cancel op %d...", op_number(op));
  op->cancelling = true;
  oprun_code code = reason ? oprun_op_cancel_with(op->handle, reason) : oprun_op_cancel(op->handle);
  NARRATE("cancel op %d: %s", op_number(op), oprun_code_name(code));
  REQUIRE_CODE(code, (code == OPRUN_OK && !had_ended) || code == OPRUN_E_ALREADY_FINISHED ||
                         is_stale(op, code));
  if (code == OPRUN_OK) op->cancelled = stamp();
  uint32_t attempts = oprun_op_attempts(op->handle);
  int32_t state = oprun_op_state(op->handle);
  if (!state) return;
  if (op->period_ms) op->start_limit = op->starts + 1;
  else op->attempt_limit = attempts;
  if (code != OPRUN_OK) return;
  REQUIRE(oprun_op_is_cancelled(op->handle), "C3: a cancel does not show");
  if (op->plan.kind == PROMISE || (was_added && !attempts && op->plan.kind != COMPOUND))
    REQUIRE(state == OPRUN_FINISHED, "C2: not finished when cancel returned");
}

oprun_code wait_for_op(Op *op, int64_t timeout_ms) {
  Stamp began = stamp();
  int64_t began_ns = driver_now();
  oprun_code code = oprun_op_wait(op->handle, timeout_ms);
  NARRATE("wait %ld for op %d: %s", timeout_ms, op_number(op), oprun_code_name(code));
  if (code == OPRUN_E_NOT_FINISHED) {
    int64_t waited_ms = (driver_now() - began_ns) / MILLISECOND;
    REQUIRE(timeout_ms >= 0 && waited_ms >= timeout_ms, "O11: gave up early");
  } else if (code == OPRUN_OK || code == OPRUN_E_FAILED) {
    witness_read(&op->output);
    require_completions_returned(op, began);
    int64_t outcome = op->outcome;
    REQUIRE(outcome == UNKNOWN_OUTCOME || (outcome == 0) == (code == OPRUN_OK), "O11: wrong code");
  } else {
    REQUIRE_CODE(code, is_stale(op, code) || (code == OPRUN_E_WOULD_DEADLOCK && timeout_ms &&
                                              (context.nested || uses(LOOP))));
  }
  return code;
}

void inspect_op(Op *op) {
  oprun_op *handle = op->handle;
  bool had_ended = op->completing;
  int32_t first = oprun_op_state(handle);
  double progress = oprun_op_progress(handle);
  int64_t error = oprun_error_code(oprun_op_error(handle));
  oprun_op *parent = oprun_op_parent(handle);
  (void)oprun_op_dependency(handle, choose(MAX_EDGES));
  (void)oprun_op_name(handle);
  int32_t last = oprun_op_state(handle);
  REQUIRE(progress >= 0 && progress <= 1, "progress is out of range");
  if (!last) {
    REQUIRE(may_be_freed(op), "H6: freed too soon");
    return;
  }
  REQUIRE(first && first <= last, "O1: the state went back");
  REQUIRE(!had_ended || first == OPRUN_FINISHED, "O1: no longer finished");
  REQUIRE(last == OPRUN_FINISHED || error == OPRUN_E_NOT_FINISHED, "E2: an error before the end");
  REQUIRE(first != OPRUN_FINISHED || error != OPRUN_E_NOT_FINISHED, "O3: no outcome at the end");
  REQUIRE(!parent || parent == op->parent->handle, "the wrong parent");
}

// Adds `change` unless the count is below `least`.
static bool change_count(atomic_int *count, int least, int change) {
  int known = *count;
  while (known >= least)
    if (atomic_compare_exchange_weak(count, &known, known + change)) return true;
  return false;
}

void retain_op(Op *op) {
  if (!change_count(&op->most_references, 0, 1)) return;
  oprun_op *retained = oprun_op_retain(op->handle);
  NARRATE("retain op %d: %d", op_number(op), retained != NULL);
  REQUIRE(retained ? retained == op->handle : may_be_freed(op), "H2: retain failed");
  if (retained) op->references++;
  else op->most_references--;
}

// False if the program has no reference left. If it is not added, the caller has claimed it.
bool release_op(Op *op) {
  if (!change_count(&op->references, 1, -1)) return false;
  NARRATE("release op %d", op_number(op));
  op->released = true;
  bool forbade = context.forbids_callbacks;
  context.forbids_callbacks = forbade && op->added && op->plan.kind != PROMISE;
  MUST(oprun_op_release(op->handle));
  context.forbids_callbacks = forbade;
  op->most_references--;
  return true;
}

void over_release_op(Op *op) {
  int none = 0;
  // A look-up by name could make a reference meanwhile.
  if (op->named || !atomic_compare_exchange_strong(&op->most_references, &none, -1)) return;
  REQUIRE(oprun_op_release(op->handle) == OPRUN_E_BAD_HANDLE, "H3: a double release passed");
  op->most_references = 0;
}
