/* Edges added in random order, so that the check for cycles can take no short cut. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "proportion.h"

typedef struct {
  uint32_t later, earlier;
} edge;

static edge *edges;
static uint32_t edge_count;
static atomic_long finished;
static long *ranks;

static void note_rank(oprun_op *op, void *index) { ranks[(long)index] = ++finished; }

/* Puts the edge at a random place, which keeps the whole list shuffled. */
static void plan_edge(long later, long earlier) {
  uint32_t place = chance(++edge_count);
  edges[edge_count - 1] = edges[place];
  edges[place] = (edge){(uint32_t)later, (uint32_t)earlier};
}

static void plan_chain(long size) {
  for (long i = 1; i < size; i++) plan_edge(i, i - 1);
}

static void plan_dag(long size) {
  for (long i = 1; i < size; i++) {
    for (int j = 0; j < 3; j++) plan_edge(i, chance((uint32_t)i));
  }
}

static void plan_grid(long size) {
  long side = lround(sqrt((double)size));
  for (long i = 1; i < size; i++) {
    if (i % side) plan_edge(i, i - 1);
    if (i >= side) plan_edge(i, i - side);
  }
}

static void (*plan)(long size);

/* The order of creation must not give away the order of the graph. */
static oprun_op **create_in_random_order(long size) {
  long *order = calloc(size, sizeof *order);
  for (long i = 0; i < size; i++) {
    uint32_t place = chance((uint32_t)i + 1);
    order[i] = order[place];
    order[place] = i;
  }
  oprun_op **ops = calloc(size, sizeof *ops);
  for (long i = 0; i < size; i++) ops[order[i]] = oprun_op_create(note_rank, (void *)order[i]);
  free(order);
  return ops;
}

static void build_and_run(long size) {
  edges = calloc(3 * size, sizeof *edges);
  ranks = calloc(size, sizeof *ranks);
  plan(size);
  oprun_op **ops = create_in_random_order(size);
  for (edge *next = edges; next < edges + edge_count; next++) {
    CHECK_OK(oprun_op_needs(ops[next->later], ops[next->earlier]));
  }
  CHECK_EQ(oprun_op_needs(ops[0], ops[size - 1]), OPRUN_E_CYCLE);

  oprun_queue *queue = oprun_queue_create("graph", OPRUN_UNLIMITED);
  for (long i = 0; i < size; i++) add_and_release(queue, ops[i]);
  finish_queue(queue);
  CHECK_EQ(finished, size);
  for (edge *next = edges; next < edges + edge_count; next++) {
    CHECK(ranks[next->earlier] < ranks[next->later]);
  }
}

static void build_and_run_after_a_compound(long size) {
  oprun_queue *queue = oprun_queue_create("compound", 1);
  oprun_op *compound = oprun_compound_create(0, OPRUN_RUN_ALL);
  oprun_op *after = oprun_op_create(empty_body, NULL);
  CHECK_OK(oprun_op_needs(after, compound));
  add_and_release(queue, compound);
  add_and_release(queue, after);
  finish_queue(queue);
  build_and_run(size);
}

static void in_proportion(void) { check_proportion(build_and_run, 90000, 600); }

static void check_shape(void (*shape)(long size)) {
  plan = shape;
  for_each_seed(1, in_proportion);
}

TEST(edges_of_a_chain) { check_shape(plan_chain); }
TEST(edges_of_a_random_dag) { check_shape(plan_dag); }
TEST(edges_of_a_grid) { check_shape(plan_grid); }

/* A compound's edge calls for the slower search, but only for as long as the compound lives. */
TEST(edges_of_a_grid_after_a_compound_had_one) {
  plan = plan_grid;
  check_proportion(build_and_run_after_a_compound, 90000, 600);
}

/* From here on, each answer is compared with a plain search of a model. As in D4, an operation's
 * end waits for its start and its children's ends, and its start for its dependencies' ends and
 * its compound's start. Nothing starts, so the model always knows what has finished. */
enum { MOST_OPS = 4000, MOST_ARCS = 16 * MOST_OPS, THREADS = 4 };

static struct {
  oprun_op *op;
  bool is_compound, has_child, is_added, is_finished;
} model[MOST_OPS];
static uint32_t op_count;
static struct {
  uint32_t awaited, next;
} arcs[MOST_ARCS];
static uint32_t arc_count, first_arc[2 * MOST_OPS];
static oprun_queue *idle_queue;

static uint32_t start_of(uint32_t op) { return 2 * op; }
static uint32_t end_of(uint32_t op) { return 2 * op + 1; }

static void add_arc(uint32_t waiter, uint32_t awaited) {
  CHECK(++arc_count < MOST_ARCS);
  arcs[arc_count].awaited = awaited;
  arcs[arc_count].next = first_arc[waiter];
  first_arc[waiter] = arc_count;
}

static bool reaches(uint32_t node, uint32_t goal, bool *seen) {
  if (seen[node] || model[node / 2].is_finished) return false;
  seen[node] = true;
  bool found = node == goal;
  for (uint32_t arc = first_arc[node]; arc && !found; arc = arcs[arc].next) {
    found = reaches(arcs[arc].awaited, goal, seen);
  }
  return found;
}

static bool waits_for(uint32_t node, uint32_t goal) {
  return reaches(node, goal, (bool[2 * MOST_OPS]){0});
}

static bool closes_cycle(edge next) {
  return waits_for(end_of(next.earlier), start_of(next.later));
}

static void model_edge(edge next) { add_arc(start_of(next.later), end_of(next.earlier)); }

static oprun_code follow(edge next) {
  return oprun_op_follows(model[next.later].op, model[next.earlier].op);
}

static void create_model(uint32_t count, uint32_t compounds) {
  idle_queue = suspended_queue(1);
  for (op_count = 0; op_count < count; op_count++) {
    bool is_compound = chance(count) < compounds;
    model[op_count].is_compound = is_compound;
    model[op_count].op =
        is_compound ? oprun_compound_create(0, OPRUN_RUN_ALL) : oprun_op_create(empty_body, NULL);
    add_arc(end_of(op_count), start_of(op_count));
  }
}

/* Short edges that mostly point one way make long paths, and long pushes. */
static edge random_edge(void) {
  uint32_t earlier = chance(op_count - 8), later = earlier + 1 + chance(8);
  return chance(8) ? (edge){later, earlier} : (edge){earlier, later};
}

static void compare_edge(edge next) {
  if (model[next.later].is_added) return;
  bool is_cycle = closes_cycle(next);
  CHECK_EQ(follow(next), is_cycle ? OPRUN_E_CYCLE : OPRUN_OK);
  if (!is_cycle) model_edge(next);
}

static void compare_child(uint32_t parent, uint32_t child) {
  bool is_sealed = model[parent].is_added && !model[parent].has_child;
  if (!model[parent].is_compound || is_sealed || model[child].is_added) return;
  bool is_cycle =
      waits_for(start_of(parent), start_of(child)) || waits_for(end_of(child), end_of(parent));
  CHECK_EQ(oprun_compound_add(model[parent].op, model[child].op, NULL),
           is_cycle ? OPRUN_E_CYCLE : OPRUN_OK);
  if (is_cycle) return;
  add_arc(start_of(child), start_of(parent));
  add_arc(end_of(parent), end_of(child));
  model[parent].has_child = model[child].is_added = true;
}

static void finish_early(uint32_t op) {
  if (model[op].is_compound || model[op].is_finished) return;
  if (!model[op].is_added) CHECK_OK(oprun_queue_add(idle_queue, model[op].op));
  CHECK_OK(oprun_op_cancel(model[op].op));
  CHECK_EQ(oprun_op_state(model[op].op), OPRUN_FINISHED);
  model[op].is_added = model[op].is_finished = true;
}

/* Tries to turn round every edge, and then edges between any two operations. */
static void compare_further_edges(void) {
  for (uint32_t later = 0; later < op_count; later++) {
    for (uint32_t arc = first_arc[start_of(later)]; arc; arc = arcs[arc].next) {
      compare_edge((edge){arcs[arc].awaited / 2, later});
    }
  }
  for (int i = 0; i < 300; i++) {
    edge next = {chance(op_count), chance(op_count)};
    if (next.later != next.earlier) compare_edge(next);
  }
}

static void compare_at_random(uint32_t compounds, bool compounds_have_edges) {
  create_model(20 + chance(300), compounds);
  for (uint32_t steps = 5 * op_count; steps > 0; steps--) {
    edge next = random_edge();
    bool has_compound = model[next.later].is_compound || model[next.earlier].is_compound;
    if (chance(60) == 0) {
      finish_early(next.later);
    } else if (has_compound && (!compounds_have_edges || chance(2))) {
      compare_child(next.later, next.earlier);
    } else {
      compare_edge(next);
    }
  }
  compare_further_edges();
}

static void without_compounds(void) { compare_at_random(0, false); }
static void with_free_compounds(void) { compare_at_random(10, false); }
static void with_tied_compounds(void) { compare_at_random(1 + chance(20), true); }

TEST(edges_are_judged_as_in_a_model) { for_each_seed(60, without_compounds); }
TEST(edges_are_judged_among_children) { for_each_seed(60, with_free_compounds); }
TEST(edges_are_judged_among_compounds) { for_each_seed(60, with_tied_compounds); }

static oprun_code answers[3 * MOST_OPS];
static atomic_uint edges_taken;
static pthread_barrier_t all_started;

static void *follow_planned_edges(void *unused) {
  pthread_barrier_wait(&all_started);
  for (uint32_t i; (i = edges_taken++) < COUNT_OF(answers);) answers[i] = follow(edges[i]);
  return NULL;
}

/* Edges only come, so one that was refused still closes a cycle at the end. The graph grows along
 * a front, where edges that need no search meet the pushes of those that do. */
static void compare_after_a_race(void) {
  create_model(MOST_OPS, chance(2) ? 0 : 20);
  edges = calloc(COUNT_OF(answers), sizeof *edges);
  for (uint32_t i = 0; i < COUNT_OF(answers); i++) {
    uint32_t front = i / 3, step = 1 + chance(11);
    uint32_t place = chance(12);
    edges[i] = (edge){(front + place) % MOST_OPS, (front + (place + step) % 12) % MOST_OPS};
  }
  pthread_t threads[THREADS];
  pthread_barrier_init(&all_started, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) threads[i] = start_thread(follow_planned_edges, NULL, 0);
  for (int i = 0; i < THREADS; i++) join_thread(threads[i]);

  for (uint32_t i = 0; i < COUNT_OF(answers); i++) {
    if (answers[i] == OPRUN_OK) model_edge(edges[i]);
  }
  for (uint32_t i = 0; i < COUNT_OF(answers); i++) {
    CHECK_EQ(answers[i], closes_cycle(edges[i]) ? OPRUN_E_CYCLE : OPRUN_OK);
  }
  compare_further_edges();
}

TEST(edges_are_judged_while_threads_race) { for_each_seed(8, compare_after_a_race); }
