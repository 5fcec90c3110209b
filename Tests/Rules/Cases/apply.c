/* R1 and R2: pieces, and oprun_apply. */
#include "fixture.h"

static oprun_queue *home;

/* ---- R1 ---- */

enum { MOST_PIECES = 1 << 16 };

typedef struct {
  size_t begin, end;
} piece;

static piece pieces[MOST_PIECES];
static atomic_int piece_count;

static void records(oprun_op *op, size_t begin, size_t end, void *context) {
  int index = atomic_fetch_add_explicit(&piece_count, 1, memory_order_relaxed);
  CHECK(context == pieces && index < MOST_PIECES);
  pieces[index] = (piece){begin, end};
}

static int compare_pieces(const void *left, const void *right) {
  return ((const piece *)left)->begin < ((const piece *)right)->begin ? -1 : 1;
}

static void check_pieces_of(void (*loop)(size_t count, size_t grain)) {
  static const size_t shapes[][2] = {
      {0, 0},          {0, 5},        {1, 0},         {1, 1},
      {2, 1},          {7, 3},        {7, 7},         {7, SIZE_MAX},
      {1000, 0},       {1000, 1},     {100003, 17},   {(size_t)1 << 32, 0},
      {SIZE_MAX, 0},   {SIZE_MAX, SIZE_MAX}, {SIZE_MAX, SIZE_MAX - 1}, {SIZE_MAX, SIZE_MAX / 1000}};
  for (int index = 0; index < LENGTH(shapes); index++) {
    size_t count = shapes[index][0], grain = shapes[index][1], covered = 0;
    piece_count = 0;
    loop(count, grain);
    qsort(pieces, piece_count, sizeof *pieces, compare_pieces);
    for (piece *next = pieces; next < pieces + piece_count; covered = next++->end) {
      CHECK(next->begin == covered && next->end > next->begin);
      CHECK(!grain || next->end - next->begin <= grain);
    }
    CHECK_EQ(covered, count);
  }
}

static void apply(size_t count, size_t grain) { OK(oprun_apply(count, grain, records, pieces)); }

static void run_a_range(size_t count, size_t grain) {
  ENDS(add(home, own_op(oprun_op_create_range(count, grain, 0, records, pieces))), "OK");
}

static void applies_every_shape(oprun_op *op, void *unused) { check_pieces_of(apply); }

RULE(R1_applys_pieces_cover_the_count_once) { check_pieces_of(apply); }

RULE_ON_ALL(R1_so_they_do_in_a_body) {
  ENDS(add(queue(1), plain_with(applies_every_shape, NULL)), "OK");
}

/* Each level leaves a piece over, so the innermost loops have work to spare around them. */
enum { DEEP = 8 };
static void (*innermost)(void);

static void descends(oprun_op *op, size_t begin, size_t end, void *depth) {
  if (begin) return;
  if (depth) OK(oprun_apply(2, 1, descends, (char *)depth - 1));
  else innermost();
}

static void goes_deep(oprun_op *op, void *unused) { descends(op, 0, 0, (void *)DEEP); }
static void apply_every_shape(void) { check_pieces_of(apply); }

RULE(R1_so_they_do_deep_in_other_loops_while_no_thread_is_free) {
  OK(oprun_pool_set_max_threads(1));
  innermost = apply_every_shape;
  ENDS(add(queue(1), plain_with(goes_deep, NULL)), "OK");
}

RULE_ON_ALL(R1_a_ranges_pieces_cover_the_count_once) {
  home = queue(1);
  check_pieces_of(run_a_range);
}

RULE(R1_a_loop_needs_a_body) {
  GIVES(oprun_apply(1, 1, NULL, NULL), BAD_ARGUMENT);
  GIVES_NULL(oprun_op_create_range(1, 1, 1, NULL, NULL), BAD_ARGUMENT, EINVAL);
}

/* ---- R2 ---- */

static atomic_int inside, most_inside;
static atomic_bool was_shared;

typedef struct {
  pthread_t thread;
  oprun_op *op;
  oprun_queue *queue;
} caller;

static void dawdles(oprun_op *op, size_t begin, size_t end, void *context) {
  caller *origin = context;
  CHECK(op == origin->op && oprun_op_current() == op && oprun_queue_current() == origin->queue);
  int now = ++inside, most = most_inside;
  while (now > most && !atomic_compare_exchange_weak(&most_inside, &most, now)) continue;
  if (!pthread_equal(pthread_self(), origin->thread)) {
    CHECK(when_hosted ? on_server() : on_worker());
    was_shared = true;
  }
  usleep(200);
  inside--;
}

/* Calls `body` in loop after loop, until another thread has taken part. */
static void apply_until_shared(oprun_range_fn body) {
  caller self = {pthread_self(), oprun_op_current(), oprun_queue_current()};
  do {
    OK(oprun_apply(64, 1, body, &self));
    CHECK_EQ(inside, 0);
  } while (!was_shared && oprun_pool_cpu_count() > 1);
}

static void applies_until_shared(oprun_op *op, void *body) { apply_until_shared(body); }

static oprun_op *applying(oprun_range_fn body) {
  return own_op(oprun_op_create(applies_until_shared, body));
}

RULE(R2_workers_join_the_caller_in_a_program_that_has_no_queue) { apply_until_shared(dawdles); }

RULE_ON_ALL(R2_pieces_on_other_threads_are_part_of_the_callback_that_made_the_call) {
  ENDS(add(queue(OPRUN_SERIAL), applying(dawdles)), "OK");
}

RULE(R2_it_uses_no_more_threads_than_cpus_though_more_are_idle) {
  int cpus = (int)oprun_pool_cpu_count();
  home = queue(0);
  for (int count = 0; count < cpus + 4; count++) add(home, plain_with(blocks, ""));
  EVENTUALLY(thread_count("oprun-worker") >= cpus + 4);
  unblock_for_good();
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
  for (int round = 0; round < 5; round++) apply_until_shared(dawdles);
  CHECK(most_inside <= cpus);
}

static void cannot_wait(oprun_op *op, size_t begin, size_t end, void *context) {
  dawdles(op, begin, end, context);
  GIVES(oprun_op_wait(op, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_queue_wait(home, OPRUN_FOREVER), WOULD_DEADLOCK);
  GIVES(oprun_shutdown(OPRUN_FOREVER), WOULD_DEADLOCK);
  oprun_op *behind = oprun_queue_spawn(home, NULL, NULL, NULL, 0);
  GIVES(oprun_op_wait(behind, OPRUN_FOREVER), WOULD_DEADLOCK);
  OK(oprun_op_release(behind));
}

RULE_ON_ALL(R2_a_piece_cannot_wait_for_what_its_caller_cannot) {
  ENDS(add(home = queue(OPRUN_SERIAL), applying(cannot_wait)), "OK");
}

static void counts_on_main(oprun_op *op, size_t begin, size_t end, void *total) {
  CHECK(on_main_thread());
  *(size_t *)total += end - begin;
}

RULE(R2_with_no_free_worker_the_caller_runs_every_piece_and_nothing_else) {
  OK(oprun_pool_set_max_threads(1));
  home = queue(0);
  add(home, blocking("busy"));
  add(home, plain("queued"));
  EXPECT("busy");
  size_t total = 0;
  OK(oprun_apply(1000, 1, counts_on_main, &total));
  CHECK_EQ(total, 1000);
  EXPECT("");
}

static _Thread_local bool is_applying;
static atomic_int strangers;

static void stranger(oprun_op *op, void *unused) {
  CHECK(!is_applying);
  strangers++;
}

static void strangers_piece(oprun_op *op, size_t begin, size_t end, void *unused) {
  stranger(op, NULL);
}

static void applies_as_a_stranger(oprun_op *op, void *unused) {
  OK(oprun_apply(8, 1, strangers_piece, NULL));
}

static void makes_other_work(oprun_op *op, size_t begin, size_t end, void *context) {
  OK(oprun_queue_submit(home, applies_as_a_stranger, NULL, NULL, NULL));
  dawdles(op, begin, end, context);
}

static void applies_amid_other_work(oprun_op *op, void *unused) {
  is_applying = true;
  caller self = {pthread_self(), op, home};
  for (int round = 0; round < 50; round++) OK(oprun_apply(4, 1, makes_other_work, &self));
  is_applying = false;
}

RULE_ON_THREADS(R2_a_caller_that_waits_for_its_pieces_runs_no_other_work) {
  add(home = queue(0), plain_with(applies_amid_other_work, NULL));
  OK(oprun_queue_wait(home, OPRUN_FOREVER));
  CHECK_EQ(strangers, 50 * 4 * 8);
}

typedef struct {
  int number;
  long parts[2];
} sum;

static long fibonacci(int number);

static void sums_a_part(oprun_op *op, size_t begin, size_t end, void *context) {
  sum *whole = context;
  whole->parts[begin] = fibonacci(whole->number - 1 - (int)begin);
}

static long fibonacci(int number) {
  if (number < 2) return number;
  sum whole = {.number = number};
  CHECK_EQ(oprun_apply(2, 1, sums_a_part, &whole), OPRUN_OK);
  return whole.parts[0] + whole.parts[1];
}

static void fork_and_join(void) { CHECK_EQ(fibonacci(20), 6765); }
static void forks_and_joins(oprun_op *op, void *unused) { fork_and_join(); }

RULE_ON_ALL(R2_loops_nest_and_many_threads_may_call_at_once) {
  pthread_t callers[] = {start_thread(fork_and_join), start_thread(fork_and_join)};
  oprun_op *group = compound(0, OPRUN_RUN_ALL);
  for (int count = 0; count < 3; count++) child(group, plain_with(forks_and_joins, NULL));
  ENDS(add(queue(0), group), "OK");
  for (int index = 0; index < LENGTH(callers); index++) join_thread(callers[index]);
}

static void nests(oprun_op *op, size_t begin, size_t end, void *depth) {
  piece_count++;
  if (begin == 0 && depth) OK(oprun_apply(2, 1, nests, (char *)depth - 1));
}

RULE(R2_loops_nest_deeply) {
  enum { DEPTH = 2000 };
  OK(oprun_apply(2, 1, nests, (void *)(DEPTH - 1)));
  CHECK_EQ(piece_count, 2 * DEPTH);
}

static void cancels_its_operation(oprun_op *op, size_t begin, size_t end, void *unused) {
  CHECK(oprun_op_is_cancelled(cancel(op)));
  piece_count++;
}

static void applies_and_cancels(oprun_op *op, void *unused) {
  OK(oprun_apply(100, 1, cancels_its_operation, NULL));
}

RULE_ON_ALL(R2_every_piece_runs_and_can_ask_whether_its_caller_was_cancelled) {
  ENDS(add(queue(1), plain_with(applies_and_cancels, NULL)), "CANCELLED");
  CHECK_EQ(piece_count, 100);
}

static atomic_bool is_joined;

static void serve_home(void) { OK(oprun_queue_serve(home, OPRUN_FOREVER)); }

/* The second piece returns only when the third has run elsewhere. A program must not do that, but
 * here a thread is free by then. */
static void needs_company(oprun_op *op, size_t begin, size_t end, void *unused) {
  if (begin == 0) block("alone");
  if (begin == 1) EVENTUALLY(is_joined);
  if (begin == 2) is_joined = true;
}

static void apply_needing_company(void) { OK(oprun_apply(3, 1, needs_company, NULL)); }

RULE(R2_a_thread_that_comes_free_gets_pieces_of_a_deep_loop_that_began_without_it) {
  home = hosted_queue(0, 0);
  innermost = apply_needing_company;
  oprun_op *op = add(home, plain_with(goes_deep, NULL));
  pthread_t first = start_thread(serve_home);
  EXPECT("alone");
  pthread_t second = start_thread(serve_home);
  settle();
  unblock("alone");
  ENDS(op, "OK");
  OK(oprun_queue_close(home));
  join_thread(first), join_thread(second);
}
