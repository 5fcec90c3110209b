// Every way to add an operation. The record is written first, since the body may run at once.
#include "model.h"

static bool can_add(Op *op) { return !op->added && !op->released; }

// Returns whether the queue is known to be closed.
static bool begin_add(Op *op, Queue *queue, Op *parent) {
  op->queue = queue;
  op->parent = parent;
  op->suspension = queue ? queue->suspension : 0;
  op->added_at_ns = driver_now();
  op->adding = stamp();
  NARRATE("add op %d to queue %d, compound %d...", op_number(op), queue_number(queue),
          op_number(parent));
  return queue && queue->closed;
}

static void undo_add(Op *op) {
  op->queue = NULL;
  op->parent = op->caller = NULL;
  op->adding = 0;
  op->barrier = op->unique = false;
}

// Until the outermost is added, a compound ends only if something stops it (G3), as whatever
// finishes with it can (O12).
static bool may_have_ended(Op *compound) {
  for (Op *parent; (parent = compound->parent); compound = parent) {
    if (compound->queue || compound->cancelling || compound->edge_count ||
        compound->is_delegate || parent->plan.policy != OPRUN_RUN_ALL)
      return true;
  }
  return compound->adding || compound->released || compound->cancelling || compound->edge_count;
}

static bool is_fair_refusal(Op *op, oprun_code code) {
  Queue *queue = op->queue;
  Op *parent = op->parent;
  switch (code) {
    case OPRUN_E_CLOSED: return queue && queue->closing;
    case OPRUN_E_FULL: return queue && queue->bounded;
    case OPRUN_E_BAD_HANDLE: return (queue && queue->released) || (parent && may_be_freed(parent));
    case OPRUN_E_BAD_ARGUMENT: return op->plan.kind == PROMISE && (queue || !parent);
    case OPRUN_E_ALREADY_FINISHED: return parent && may_have_ended(parent);
    case OPRUN_E_CYCLE:
    case OPRUN_E_WOULD_DEADLOCK: return uses(TANGLES);
    default: return false;
  }
}

static bool end_add(Op *op, bool was_closed, oprun_code code) {
  NARRATE("add op %d: %s", op_number(op), oprun_code_name(code));
  if (code == OPRUN_OK) {
    REQUIRE(!was_closed, "Q5: a closed queue took work");
    op->added_while_suspended = op->suspension % 2 && op->suspension == op->queue->suspension;
    op->added = stamp();
    return true;
  }
  REQUIRE_CODE(code, is_fair_refusal(op, code));
  undo_add(op);
  return false;
}

bool add_op(Queue *queue, Op *op, bool barrier) {
  if (op->added) REQUIRE(oprun_queue_add(queue->handle, op->handle), "O1: added twice");
  if (!can_add(op)) return false;
  op->barrier = barrier;
  if (barrier) queue->has_barrier = true;
  bool was_closed = begin_add(op, queue, NULL);
  return end_add(op, was_closed,
                 (barrier ? oprun_queue_add_barrier : oprun_queue_add)(queue->handle, op->handle));
}

void add_unique(Queue *queue, Op *op, const char *name, int32_t policy) {
  if (!can_add(op) || op->plan.kind == PROMISE) return;
  op->named = op->unique = true;
  op->name = name;
  MUST(oprun_op_set_name(op->handle, name));
  if (policy == OPRUN_REPLACE_EXISTING) queue->may_cancel = true;
  bool was_closed = begin_add(op, queue, NULL);
  oprun_op *winner = oprun_queue_add_unique(queue->handle, op->handle, policy);
  if (winner && winner != op->handle) {
    REQUIRE(policy == OPRUN_KEEP_EXISTING, "a namesake was kept instead of replaced");
    undo_add(op);
  } else {
    end_add(op, was_closed, refusal_of(winner));
  }
  MUST(oprun_op_release(winner));
}

bool add_child(Op *compound, Op *child, Queue *on) {
  if (!can_add(child)) return false;
  bool was_closed = begin_add(child, on, compound);
  return end_add(child, was_closed,
                 oprun_compound_add(compound->handle, child->handle, on ? on->handle : NULL));
}

void start_op(Op *op) {
  // Without a queue, only its completion can tell the round that it has ended.
  if (!can_add(op) || op->plan.bare) return;
  begin_add(op, NULL, NULL);
  Context outer = context;
  context.forbids_callbacks = false;
  oprun_code code = oprun_op_start(op->handle);
  context = outer;
  NARRATE("start op %d: %s", op_number(op), oprun_code_name(code));
  if (code == OPRUN_OK) {
    op->added = stamp();
    return;
  }
  bool startable = op->plan.kind < PROMISE && !op->delay_ms && !op->period_ms &&
                   op->max_attempts == 1;
  REQUIRE_CODE(code, (code == OPRUN_E_BUSY && op->edge_count) ||
                         (code == OPRUN_E_BAD_ARGUMENT && !startable));
  undo_add(op);
}

// `other` is either claimed, or has been added.
bool finish_with(Op *op, Op *other) {
  bool adds = !other->added && other->plan.kind != PROMISE;
  if (adds && other->released) return false;
  if (adds) begin_add(other, NULL, NULL), other->caller = op;
  other->is_delegate = true;
  op->delegate = other;
  oprun_code code = oprun_op_finish_with(op->handle, other->handle);
  NARRATE("finish op %d with op %d: %s", op_number(op), op_number(other), oprun_code_name(code));
  if (code == OPRUN_OK) {
    REQUIRE(op != other, "O12: an operation may finish with itself");
    REQUIRE(!adds || !other->key || (other->key == op->key && lane_of(op)->widest_key > 1),
            "O12: an operation with a key was taken");
    if (adds) other->added = stamp();
    return true;
  }
  bool is_tangle = code == OPRUN_E_CYCLE || code == OPRUN_E_WOULD_DEADLOCK;
  REQUIRE_CODE(code, (is_tangle && uses(TANGLES)) || (code == OPRUN_E_BAD_ARGUMENT && other->key) ||
                         (code == OPRUN_E_BAD_HANDLE && may_be_freed(other)));
  op->delegate = NULL;
  if (adds) undo_add(other);
  return false;
}

// ---- The one-call forms. `plan` is for a plain operation. ----

void submit(Queue *queue, Plan plan, Queue *on) {
  Op *op = new_op(plan);
  Listener *listener = op && !plan.bare ? new_listener(op, on, false) : NULL;
  if (!op || (!plan.bare && !listener)) return;
  op->released = true;
  bool was_closed = begin_add(op, queue, NULL);
  oprun_code code = oprun_queue_submit(queue->handle, run_body, listener && on ? on->handle : NULL,
                                       listener ? run_submitted_completion : NULL, op);
  if (on && (code == OPRUN_E_CLOSED ? on->closing : code == OPRUN_E_BAD_HANDLE && on->released)) {
    undo_add(op);
  } else if (end_add(op, was_closed, code) && listener) {
    listener->registered = op->added;
    listener->early = true;
  }
  if (listener && !op->added) tally_remove(&this_round.owed);
  op->claimed = false;
}

void submit_child(Op *compound, Plan plan) {
  plan.bare = true;
  Op *op = new_op(plan);
  if (!op) return;
  op->released = true;
  begin_add(op, NULL, compound);
  end_add(op, false, oprun_compound_submit(compound->handle, run_body, op));
  op->claimed = false;
}

void spawn(Queue *queue, Plan plan, Op *dependency) {
  plan.bare = true;
  Op *op = new_op(plan);
  if (!op) return;
  oprun_op *needs[] = {dependency ? dependency->handle : NULL};
  op->edges[0] = (Edge){dependency, true};
  op->edge_count = dependency != NULL;
  op->most_references = 1;
  bool was_closed = begin_add(op, queue, NULL);
  oprun_op *handle = oprun_queue_spawn(queue->handle, run_body, op, needs, op->edge_count);
  oprun_code code = refusal_of(handle);
  if (code == OPRUN_E_BAD_HANDLE && dependency && may_be_freed(dependency)) {
    undo_add(op);
  } else if (end_add(op, was_closed, code)) {
    set_handle(op, handle);
    op->references++;
  }
  op->claimed = false;
}
