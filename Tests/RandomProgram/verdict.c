// The rules that are judged from a whole round's history.
#include "model.h"

#define REQUIRE_OF(op, condition, rule) \
  ((condition) ? (void)0 : fail("%s (op %d, %s:%d)", rule, op_number(op), __FILE_NAME__, __LINE__))

static bool is_own_completion(Listener *listener, Op *op) {
  return listener->registered && listener->op == op && !listener->on && !listener->observes;
}

// Whether it is a completion that the rest of O3 waits for.
static bool holds_up(Listener *listener, Op *op) {
  return listener->early && is_own_completion(listener, op);
}

void require_completions_returned(Op *op, Stamp registered_before) {
  EACH (Listener, listener, listener) {
    if (holds_up(listener, op) && before(listener->registered, registered_before))
      REQUIRE_OF(op, listener->returned, "O3: a dependent or a waiter overtook a completion");
  }
}

static bool heard(Listener *listener, int32_t event) { return listener->events >> event & 1; }

static void judge_listener(Listener *listener) {
  Op *op = listener->op;
  REQUIRE_OF(op, !listener->registered == !listener->returned, "O4: not called exactly once");
  if (listener->observes && before(listener->registered, op->adding) && op->attempts) {
    REQUIRE_OF(op, heard(listener, OPRUN_RUNNING), "O10: an observer missed the start");
    REQUIRE_OF(op, !op->cancelled || heard(listener, OPRUN_CANCEL_REQUESTED),
               "O10: an observer missed a cancel");
  }
  if (!is_own_completion(listener, op)) return;
  EACH (Listener, other, listener) {
    if (is_own_completion(other, op) && before(listener->registered, other->registering))
      REQUIRE_OF(op, listener->returned < other->began, "O3: completions ran out of order");
    if (listener->early && op->parent && op->plan.kind != PROMISE && holds_up(other, op->parent))
      REQUIRE_OF(op, listener->returned < other->began, "G3: its compound completed before it");
  }
}

// ---- Outcomes. That of a bare operation may be unknown, and then excuses anything. ----

static bool may_be(Op *op, int64_t outcome) {
  return op->outcome == outcome || op->outcome == UNKNOWN_OUTCOME;
}

static bool needs_one_that(Op *op, bool (*test)(Op *)) {
  for (unsigned i = 0; i < op->edge_count; i++)
    if (op->edges[i].needed && test(op->edges[i].op)) return true;
  return false;
}

static bool has_child_that(Op *compound, bool (*test)(Op *)) {
  EACH (Op, child, op) {
    if (child->parent == compound && test(child)) return true;
  }
  return false;
}

static bool exists(Op *op) { return true; }
static bool may_have_failed(Op *op) { return op->outcome != OPRUN_OK; }
static bool has_failed(Op *op) { return !may_be(op, OPRUN_OK); }
static bool may_have_succeeded(Op *op) { return may_be(op, OPRUN_OK); }
static bool has_succeeded(Op *op) { return op->outcome == OPRUN_OK; }
static bool may_be_cancelled(Op *op) { return may_be(op, OPRUN_E_CANCELLED); }

static bool compound_may_stop(Op *op) {
  Op *parent = op->parent;
  return parent && (parent->plan.policy != OPRUN_RUN_ALL ||
                    (parent->outcome != OPRUN_OK && parent->outcome != OPRUN_E_CHILD_FAILED));
}

static bool children_allow_success(Op *op) {
  if (op->plan.policy != OPRUN_CANCEL_ON_SUCCESS) return !has_child_that(op, has_failed);
  return has_child_that(op, may_have_succeeded) || !has_child_that(op, exists);
}

static bool has_cause(Op *op) {
  bool has_body = op->plan.kind == PLAIN || op->plan.kind == ASYNC;
  switch (op->outcome) {
    case UNKNOWN_OUTCOME: return true;
    case OPRUN_OK:
      return !op->failed && (op->attempts || !has_body) && !needs_one_that(op, has_failed) &&
             children_allow_success(op);
    case OWN_ERROR: return op->failed && (!has_body || op->attempts == op->max_attempts);
    case OPRUN_E_CANCELLED:
      return op->cancelled || (op->queue && op->queue->may_cancel) || compound_may_stop(op) ||
             needs_one_that(op, may_be_cancelled);
    case OPRUN_E_DEPENDENCY_FAILED: return !op->attempts && needs_one_that(op, may_have_failed);
    case OPRUN_E_CHILD_FAILED:
      return has_child_that(op, may_have_failed) &&
             (op->plan.policy != OPRUN_CANCEL_ON_SUCCESS || !has_child_that(op, has_succeeded));
    case OPRUN_E_TIMED_OUT: return op->has_timeout;
    case OPRUN_E_ABANDONED: return op->plan.kind == PROMISE || !root_of(op)->added;
    default: return false;
  }
}

static void judge_outcome(Op *op) {
  if (!has_cause(op))
    fail("op %d ended as %ld after %u attempts, for no reason", op_number(op), op->outcome,
         op->attempts);
  REQUIRE_OF(op, !op->cancelled || may_be_cancelled(op), "C1: cancel gave OK, and did not win");
  REQUIRE_OF(op, op->attempts <= op->attempt_limit, "C2: started after a cancel");
  REQUIRE_OF(op, !op->attempts || root_of(op)->added, "G1: ran without being added");
  bool may_end_unstarted = op->cancelled || op->parent || op->edge_count || !op->queue ||
                           op->queue->may_cancel || op->plan.kind > ASYNC;
  REQUIRE_OF(op, op->attempts || may_end_unstarted, "its body never ran");
}

static bool stops_its_siblings(Op *child) {
  int32_t policy = child->parent->plan.policy;
  if (policy == OPRUN_CANCEL_ON_SUCCESS) return has_succeeded(child);
  return policy != OPRUN_RUN_ALL && has_failed(child);
}

static void judge_child(Op *child) {
  for (Op *compound = child->parent; compound; compound = compound->parent) {
    if (before(compound->cancelled, child->done) && child->plan.kind != PROMISE)
      REQUIRE_OF(child, may_be_cancelled(child), "G6: outlived its compound's cancel");
  }
  EACH (Op, sibling, op) {
    if (sibling->parent == child->parent && stops_its_siblings(sibling) &&
        before(sibling->added, sibling->completing) && before(sibling->completing, child->adding))
      REQUIRE_OF(child, !child->attempts, "G4: ran although its compound had stopped");
  }
}

// ---- Slots and order ----

// A compound holds its slot at least from its first child's start to its last child's end.
static void extend_compounds(Op *op) {
  for (Op *parent = op->parent; parent && op->first_start; parent = parent->parent) {
    if (!parent->first_start || op->first_start < parent->first_start)
      parent->first_start = parent->last_start = op->first_start;
    if (op->done > parent->done) parent->done = op->done;
  }
}

static bool holds_slot_at(Op *op, Stamp moment) {
  return op->last_start && op->last_start <= moment && moment < op->done;
}

static void judge_slots(Op *op) {
  uint32_t in_queue = 0, in_compound = 0;
  EACH (Op, other, op) {
    if (!holds_slot_at(other, op->last_start)) continue;
    in_queue += other->queue == op->queue;
    in_compound += other->parent == op->parent;
  }
  REQUIRE_OF(op, !op->queue || in_queue <= op->queue->lane.widest, "Q1: more slots than the width");
  REQUIRE_OF(op, !op->parent || in_compound <= op->parent->lane.widest, "G1: too many children");
}

static bool is_ready_when_added(Op *op) {
  return !op->edge_count && !op->delay_ms && !op->parent && !op->unique && !op->reprioritised;
}

// Both ran on one queue, and `first` was added before `second`.
static void judge_order(Op *first, Op *second) {
  Queue *queue = first->queue;
  if (first->barrier || second->barrier)
    REQUIRE_OF(second, first->done < second->first_start, "Q4: a barrier was crossed");
  if (first->unique && second->unique && first->name == second->name)
    REQUIRE_OF(second, first->done < second->first_start, "two namesakes ran at once");
  if (queue->lane.widest != OPRUN_SERIAL || second->reprioritised || second->parent) return;
  if (is_ready_when_added(first) && first->priority >= second->priority)
    REQUIRE_OF(second, first->first_start < second->first_start, "Q2: started out of turn");
  bool waited_together = first->suspension % 2 && second->added_while_suspended &&
                         first->suspension == second->suspension && !queue->has_barrier;
  if (waited_together && is_ready_when_added(second) && !first->reprioritised && !first->parent &&
      second->priority > first->priority)
    REQUIRE_OF(second, second->first_start < first->first_start, "Q2: a priority was ignored");
}

void judge_round(void) {
  EACH (Value, value, value) REQUIRE(value->destroys == 1, "H6: a value was not destroyed");
  EACH (Listener, listener, listener) judge_listener(listener);
  EACH (Op, op, op) {
    judge_outcome(op);
    if (op->parent) judge_child(op);
  }
  EACH (Op, op, op) extend_compounds(op);
  EACH (Op, op, op) {
    if (!op->first_start) continue;
    judge_slots(op);
    EACH (Op, later, op) {
      if (op->queue && later->queue == op->queue && later->first_start &&
          before(op->added, later->adding))
        judge_order(op, later);
    }
  }
}
