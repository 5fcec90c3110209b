// The random actions.
//
// Unless the round uses TANGLES, its work can always finish with no cancel, so a hang is the
// runtime's. For that, an operation waits only for what was added before it, a child only for its
// siblings, and a child goes `on` only the last queue, which then hosts no compound.
#include "model.h"

static const char *const names[] = {"a", "b", "\xff\"\n"};

static Plan choose_plan(Kind kind) {
  Plan plan = {.kind = kind};
  // Nothing could tell when a bare operation of a released queue has ended.
  plan.bare = !uses(SHUTDOWN) && one_in(3);
  plan.failures = one_in(4) ? 1 + choose(2) : 0;
  plan.actions = one_in(3) ? 1 + choose(2) : 0;
  plan.reports = one_in(4);
  plan.finishes_later = one_in(2);
  if (one_in(3)) plan.handler = HANDLER_LOOKS + choose(3);
  if (kind == COMPOUND) {
    plan.width = choose(3);
    plan.policy = OPRUN_RUN_ALL - (int32_t)choose(4);
  }
  return plan;
}

static Op *create_any(void) {
  static const Kind kinds[] = {PLAIN, PLAIN, PLAIN, ASYNC, ASYNC, JOIN, PROMISE};
  return create_op(choose_plan(uses(COMPOUNDS) && one_in(4) ? COMPOUND : ONE_OF(kinds)));
}

static Queue *last_queue(void) { return &this_round.queues[this_round.queue_count - 1]; }

static bool children_may_travel(void) { return this_round.queue_count > 1 && !uses(BARRIERS); }

static Queue *pick_queue_for(Op *op) {
  Queue *queue = pick_queue();
  bool reserved = !uses(TANGLES) && children_may_travel() && queue == last_queue();
  return reserved && op->plan.kind == COMPOUND ? this_round.queues : queue;
}

static Queue *pick_queue_or_none(void) { return one_in(3) ? pick_queue() : NULL; }

// Something that a child of `compound`, or with null any other operation, may wait for.
static Op *pick_dependency(Op *compound) {
  Op *op = uses(EDGES) ? pick_op() : NULL;
  if (!op || uses(TANGLES)) return op;
  bool is_free_promise = op->plan.kind == PROMISE && !op->claimed && !op->parent;
  return is_free_promise || (op->added && op->parent == compound) ? op : NULL;
}

static Op *pick_compound(void) {
  for (int tries = 0; tries < 4; tries++) {
    Op *op = pick_op();
    if (op && op->plan.kind == COMPOUND) return op;
  }
  return NULL;
}

static int64_t choose_long_time(void) { return choose_extreme() & INT64_MAX; }

static int64_t choose_pause(void) {
  return uses(TANGLES) && one_in(4) ? choose_long_time() : choose(3);
}

// A callback that blocks needs the pool to notice, which takes the clock.
static int64_t choose_wait(void) {
  return (uses(TIMES) || !context.nested) && one_in(4) ? (one_in(8) ? 3 : 1) : 0;
}

static void set_a_time(Op *op) {
  switch (choose(3)) {
    case 0: return set_delay(op, 1 + choose_pause() / 2);
    case 1: return set_timeout(op, one_in(4) ? choose_long_time() : choose(3));
    default: return set_retry(op, 2 + choose(2), choose_pause(), OPRUN_FOREVER);
  }
}

static void configure(Op *op, Op *compound) {
  for (unsigned edges = choose(3); edges > 0; edges--) {
    Op *dependency = pick_dependency(compound);
    if (dependency) add_edge(op, dependency, !one_in(3));
  }
  if (uses(TIMES) && one_in(3)) set_a_time(op);
  if (uses(PRIORITIES) && one_in(2))
    set_priority(op, one_in(8) ? (int32_t)choose_extreme() : (int32_t)choose(3) - 1);
  if (uses(LISTENERS) && one_in(3)) listen_to(op, pick_queue_or_none(), one_in(2));
  char buffer[32];
  if (uses(NAMES) && !op->added && !op->released && op->plan.kind != PROMISE && one_in(3)) {
    op->named = true;
    op->name = one_in(2) ? ONE_OF(names) : NULL;
    MUST(oprun_op_set_name(op->handle, op->name ? op->name : choose_string(buffer)));
  }
}

static void place(Op *op) {
  if (one_in(12)) start_op(op);
  else if (uses(NAMES) && one_in(3))
    add_unique(pick_queue_for(op), op, ONE_OF(names), OPRUN_KEEP_EXISTING + (int32_t)choose(2));
  else add_op(pick_queue_for(op), op, uses(BARRIERS) && one_in(4));
}

static void give_child(Op *compound) {
  if (one_in(4)) return submit_child(compound, choose_plan(PLAIN));
  Op *child = create_any();
  if (!child) return;
  configure(child, compound);
  while (child->plan.kind == COMPOUND && one_in(2)) give_child(child);
  Queue *on = NULL;
  if (one_in(4) && uses(TANGLES)) on = pick_queue();
  else if (one_in(4) && children_may_travel() && child->plan.kind != COMPOUND) on = last_queue();
  // One that was refused may wait for its would-be siblings, so it goes nowhere else.
  if (!add_child(compound, child, on) || one_in(2))
    while (release_op(child)) continue;
  child->claimed = !child->added;
}

static void make_op(void) {
  Op *op = create_any();
  if (!op) return;
  configure(op, NULL);
  if (op->plan.kind == COMPOUND)
    for (unsigned children = choose(4); children > 0; children--) give_child(op);
  if (!one_in(4)) place(op);
  if (op->added && one_in(2)) release_op(op);
  op->claimed = false;
}

static void continue_op(void) {
  Op *op = pick_op();
  if (!op || !claim(&op->claimed)) return;
  if (one_in(3)) configure(op, NULL);
  else place(op);
  op->claimed = false;
}

static void submit_some(void) {
  Queue *queue = pick_queue();
  for (unsigned count = one_in(4) ? 6 : 1; count > 0; count--)
    submit(queue, choose_plan(PLAIN), uses(LISTENERS) ? pick_queue_or_none() : NULL);
}

static void spawn_one(void) {
  if (!uses(SHUTDOWN)) spawn(pick_queue(), choose_plan(PLAIN), pick_dependency(NULL));
}

static void add_late_child(void) {
  Op *compound = pick_compound();
  if (compound) give_child(compound);
}

static void change_references(Op *op) {
  if (one_in(4)) return retain_op(op);
  if (one_in(4)) return over_release_op(op);
  if (op->added) return (void)release_op(op);
  if (!claim(&op->claimed)) return;
  release_op(op);
  op->claimed = false;
}

static void cancel_one(Op *op) {
  oprun_error *reason = one_in(4) ? make_error() : NULL;
  cancel_op(op, reason);
  MUST(oprun_error_release(reason));
}

static void wait_for_one(Op *op) { wait_for_op(op, choose_wait()); }

static void listen_to_one(Op *op) { listen_to(op, pick_queue_or_none(), one_in(2)); }

static void control_flow(Queue *queue) {
  switch (choose(6)) {
    case 0: return set_suspended(queue, true);
    case 1:
    case 2: return set_suspended(queue, false);
    case 3: return set_width(queue, one_in(8) ? (uint32_t)choose_extreme() : choose(4));
    case 4:
      queue->bounded = true;
      return check_queue_call(queue, oprun_queue_set_capacity(queue->handle, choose(3) * 3));
    default: {
      oprun_code code = oprun_queue_wait_for_room(queue->handle, choose_wait());
      if (code == OPRUN_E_NOT_FINISHED || code == OPRUN_E_WOULD_DEADLOCK)
        REQUIRE_CODE(code, queue->bounded);
      else if (code != OPRUN_E_CLOSED || !queue->closing) check_queue_call(queue, code);
    }
  }
}

static void limit_rate(Queue *queue) {
  uint32_t starts = choose(3) * 4, burst = 1 + choose(3);
  NARRATE("rate of queue %d: %u", queue_number(queue), starts);
  check_queue_call(queue, oprun_queue_set_rate(queue->handle, starts, 1, burst));
}

static void use_name(Queue *queue) {
  (one_in(2) ? cancel_named : find_named)(queue, ONE_OF(names));
}

static void shut_down(Queue *queue) {
  if (queue->is_loop || one_in(2)) close_queue(queue);
  else release_queue(queue);
}

static void wait_for_all(Queue *queue) { wait_for_queue(queue, choose_wait()); }

static void serve_loop(void) {
  Queue *loop = this_round.queues;
  if (context.nested || !one_in(16)) return drain_loop(loop, one_in(4), choose_wait());
  loop->adopted = true;
  oprun_code code = oprun_loop_adopt(loop->handle);
  REQUIRE_CODE(code, code == OPRUN_OK || code == OPRUN_E_BUSY);
  context.owns_loop |= code == OPRUN_OK;
}

typedef struct {
  unsigned weight;
  Feature needs;
  void (*alone)(void);
  void (*on_op)(Op *);
  void (*on_queue)(Queue *);
} Action;

static const Action actions[] = {
    {10, ALWAYS, .alone = make_op},
    {4, ALWAYS, .alone = continue_op},
    {4, ALWAYS, .alone = submit_some},
    {2, ALWAYS, .alone = spawn_one},
    {4, ALWAYS, .on_op = finish_if_owed},
    {4, ALWAYS, .on_op = change_references},
    {2, ALWAYS, .on_op = inspect_op},
    {2, ALWAYS, .on_op = wait_for_one},
    {1, ALWAYS, .on_queue = wait_for_all},
    {6, CANCELS, .on_op = cancel_one},
    {1, CANCELS, .on_queue = cancel_all},
    {4, COMPOUNDS, .alone = add_late_child},
    {4, LISTENERS, .on_op = listen_to_one},
    {5, FLOW, .on_queue = control_flow},
    {1, FLOW | TIMES, .on_queue = limit_rate},
    {2, NAMES, .on_queue = use_name},
    {1, SHUTDOWN, .on_queue = shut_down},
    {6, LOOP, .alone = serve_loop},
    {2, MISUSE, .alone = misuse_handle},
    {2, MISUSE, .alone = misuse_arguments},
    {2, MISUSE, .alone = exercise_error},
    {2, DIAGNOSTICS, .alone = use_diagnostics},
    {1, DIAGNOSTICS, .alone = use_pool_settings},
};

static unsigned weight_of(const Action *action) { return uses(action->needs) ? action->weight : 0; }

static const Action *choose_action(void) {
  unsigned total = 0;
  for (size_t i = 0; i < COUNT(actions); i++) total += weight_of(&actions[i]);
  const Action *action = actions;
  for (unsigned rest = choose(total); rest >= weight_of(action); action++)
    rest -= weight_of(action);
  return action;
}

static void perform(const Action *action) {
  if (action->alone) return action->alone();
  if (action->on_queue) return action->on_queue(pick_queue());
  Op *op = pick_op();
  if (op) action->on_op(op);
}

// Takes one action, if the round has any left.
void act(void) {
  tally_add(&this_round.acting);
  if (this_round.actions_left-- > 0) {
    bool forbade = context.forbids_callbacks;
    context.forbids_callbacks = true;
    perform(choose_action());
    context.forbids_callbacks = forbade;
  }
  tally_remove(&this_round.acting);
}
