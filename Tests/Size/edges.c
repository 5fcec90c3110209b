/* Edges added in random order, so that the check for cycles can take no short cut. */
#include <math.h>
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

static void in_proportion(void) { check_proportion(build_and_run, 90000, 600); }
static void at_a_small_size(void) { build_and_run(2500); }

static void check_shape(void (*shape)(long size), void (*check)(void)) {
  plan = shape;
  for_each_seed(1, check);
}

TEST(edges_of_a_chain) { check_shape(plan_chain, in_proportion); }
TEST(edges_of_a_random_dag) { check_shape(plan_dag, in_proportion); }
TEST(edges_of_a_small_grid) { check_shape(plan_grid, at_a_small_size); }

/* The core fails this, so `run` leaves it out. In a grid both sides of the search for a cycle are
 * large, which makes the whole quadratic. */
TEST(unmet_edges_of_a_grid_in_proportion) { check_shape(plan_grid, in_proportion); }
