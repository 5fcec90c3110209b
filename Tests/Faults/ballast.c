#include "ballast.h"

#include "process.h"

/* The kinds of record, each after those that it cannot be made without. */
enum { OPERATION, ERROR, EXTRAS, EDGE, LANE, TEXT, LISTENER, TIMER, PAGE, QUEUE, KINDS };
enum { MOST_OF_A_KIND = 4 * MIB, MOST_NEEDS = 4, NO_MORE = -1 };

static oprun_op *finished;

static void *if_accepted(oprun_op *op, oprun_code code) {
  if (code == OPRUN_OK) return op;
  oprun_op_release(op);
  return NULL;
}

static void *make_operation(void) { return oprun_op_create(NULL, NULL); }
static void *make_lane(void) { return oprun_compound_create(OPRUN_SERIAL, OPRUN_RUN_ALL); }
static void *make_queue(void) { return oprun_queue_create(NULL, OPRUN_SERIAL); }

static void *make_error(void) {
  oprun_error *error = oprun_error_create(OPRUN_DOMAIN, 1, NULL);
  return oprun_error_code(error) == 1 ? error : NULL;
}

static void ignore_event(oprun_op *op, int32_t event, void *unused) {}

#define MAKER(name, base, call)                                                                    \
  static void *name(void) {                                                                        \
    oprun_op *op = base();                                                                         \
    return if_accepted(op, call);                                                                  \
  }

MAKER(make_extras, make_operation, oprun_op_set_name(op, NULL))
MAKER(make_edge, make_operation, oprun_op_follows(op, finished))
MAKER(make_text, make_operation, oprun_op_set_name(op, "ballast"))
MAKER(make_listener, make_operation, oprun_op_observe(op, NULL, ignore_event, NULL))
MAKER(make_timer, make_operation, oprun_op_set_delay(op, 1))
MAKER(make_page, make_lane, oprun_compound_submit(op, NULL, NULL))

static const struct {
  void *(*make)(void);
  int stowed;
  /* What else one of these takes up. */
  int needs[MOST_NEEDS];
} kinds[KINDS] = {
    [OPERATION] = {make_operation, 3000, {NO_MORE}},
    [ERROR] = {make_error, 100, {NO_MORE}},
    [EXTRAS] = {make_extras, 5000, {OPERATION, NO_MORE}},
    [EDGE] = {make_edge, 100, {OPERATION, NO_MORE}},
    [LANE] = {make_lane, 1200, {OPERATION, NO_MORE}},
    [TEXT] = {make_text, 100, {EXTRAS, NO_MORE}},
    [LISTENER] = {make_listener, 100, {EXTRAS, NO_MORE}},
    [TIMER] = {make_timer, 100, {EXTRAS, NO_MORE}},
    [PAGE] = {make_page, 50, {LANE, OPERATION, NO_MORE}},
    [QUEUE] = {make_queue, 10, {LANE, NO_MORE}},
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *held[KINDS][MOST_OF_A_KIND];
static int held_count[KINDS];
static bool was_filled;

static bool take_one(int kind) {
  void *record = kinds[kind].make();
  if (!record) return false;
  if (held_count[kind] == MOST_OF_A_KIND) test_fail(HERE, "memory does not run out");
  held[kind][held_count[kind]++] = record;
  return true;
}

static void take_all(int kind) {
  while (take_one(kind)) continue;
}

/* Frees what it needs as well. */
static void release_one(int kind) {
  if (held_count[kind] == 0) return;
  void *record = held[kind][--held_count[kind]];
  if (kind == ERROR) oprun_error_release(record);
  else if (kind == QUEUE) oprun_queue_release(record);
  else oprun_op_release(record);
}

static void free_one(int kind) {
  release_one(kind);
  for (const int *need = kinds[kind].needs; *need != NO_MORE; need++) take_one(*need);
}

static void exhaust(int kind) {
  do {
    for (const int *need = kinds[kind].needs; *need != NO_MORE; need++) release_one(*need);
  } while (take_one(kind));
}

void stow_ballast(void) {
  finished = oprun_op_create_promise();
  CHECK_OK(oprun_op_finish(finished, NULL));
  CHECK_EQ(ending_of(finished), 0);
  for (int kind = 0; kind < KINDS; kind++) {
    for (int i = 0; i < kinds[kind].stowed; i++) CHECK(take_one(kind));
  }
}

void fill_with_ballast(void) {
  pthread_mutex_lock(&mutex);
  /* Operations go first, to use up whatever no slab has claimed. */
  take_all(OPERATION);
  for (int kind = KINDS - 1; kind >= 0; kind--) {
    /* A kind that ran out for want of what it needs would leave its own slab with room. */
    if (!was_filled && held_count[kind] == 0) test_fail(HERE, "stow more of kind %d", kind);
    exhaust(kind);
  }
  was_filled = true;
  for (int left = (int)chance(3); left > 0; left--) free_one((int)chance(KINDS));
  pthread_mutex_unlock(&mutex);
}

bool drop_some_ballast(int refusals) {
  pthread_mutex_lock(&mutex);
  free_one((int)chance(KINDS));
  pthread_mutex_unlock(&mutex);
  return refusals < 6 * KINDS;
}
