// The program's record of what it asked for and what it saw.
//
// Only witness.c is built with ThreadSanitizer's instrumentation. So the atomics here order
// nothing in a race detector's eyes, and cannot hide a race in the runtime.
#pragma once

#include <oprun.h>
#include <stdatomic.h>
#include <stdio.h>

#include "program.h"

#define REQUIRE(condition, rule) \
  ((condition) ? (void)0 : fail("%s (%s:%d: %s)", rule, __FILE_NAME__, __LINE__, #condition))
#define REQUIRE_CODE(code, condition) \
  ((condition)                        \
       ? (void)0                      \
       : fail("%s gave %s (%s:%d)", __func__, oprun_code_name(code), __FILE_NAME__, __LINE__))
#define MUST(call) REQUIRE((call) == OPRUN_OK, "a valid call was refused")
#define NARRATE(format, ...) (narrating ? (void)fprintf(stderr, format "\n", __VA_ARGS__) : (void)0)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ONE_OF(array) (array)[choose(COUNT(array))]

enum { MAX_QUEUES = 4, MAX_OPS = 96, MAX_LISTENERS = 256, MAX_VALUES = 192, MAX_EDGES = 4 };
enum { OWN_ERROR = 42, UNKNOWN_OUTCOME = 1 };

// A moment in the order of all recorded events. 0 is never.
typedef uint32_t Stamp;

// Each round uses a random few of these, since one feature can keep another from mattering.
typedef enum {
  ALWAYS = 0,
  CANCELS = 1 << 0,
  EDGES = 1 << 1,
  COMPOUNDS = 1 << 2,
  BARRIERS = 1 << 3,
  TIMES = 1 << 4,
  LOOP = 1 << 5,
  PRIORITIES = 1 << 6,
  NAMES = 1 << 7,
  FLOW = 1 << 8,      // suspension, width and capacity
  SHUTDOWN = 1 << 9,  // queues are closed and released while they work
  LISTENERS = 1 << 10,
  MISUSE = 1 << 11,
  DIAGNOSTICS = 1 << 12,
  TANGLES = 1 << 13,  // circular waits and endless delays, which only cancelling everything ends
  ALL_FEATURES = (1 << 14) - 1
} Feature;

// What a queue and a compound have in common.
typedef struct {
  _Atomic uint32_t widest;  // the greatest width that it has had
  _Atomic uint32_t callbacks;
  bool is_lock;  // serial for good
  int guarded;   // plain memory, which its callbacks share if it is a lock
} Lane;

typedef struct {
  oprun_queue *handle;
  Lane lane;
  bool is_loop, resizable, is_warmed_up;
  atomic_bool claimed;  // by the one thread that may suspend, resume, resize or release it
  atomic_bool closing, closed, silent, released, bounded, has_barrier, adopted;
  atomic_bool may_cancel;       // something was done to it that cancels operations
  _Atomic uint32_t suspension;  // odd while it is known to be suspended
  _Atomic Stamp swept;          // when a cancel_all that has returned began
} Queue;

typedef enum { PLAIN, ASYNC, JOIN, PROMISE, COMPOUND } Kind;
typedef enum { NO_HANDLER, HANDLER_LOOKS, HANDLER_FINISHES, HANDLER_IS_REMOVED } Handler;

// How an operation behaves.
typedef struct {
  Kind kind;
  Handler handler;
  bool bare;            // it gets no completion at birth, which leaves it on the fastest path
  bool finishes_later;  // an async body leaves the finish to another
  bool reports;         // it sets progress and a result
  uint8_t failures;     // how many attempts fail
  uint8_t actions;      // how many random actions each of its callbacks takes
  uint32_t width;
  int32_t policy;
} Plan;

typedef struct Op Op;
typedef struct {
  Op *op;
  bool needed;
} Edge;

struct Op {
  Plan plan;
  uint64_t seed;
  oprun_op *_Atomic handle;
  Lane lane;

  atomic_int references;       // that the program is free to release
  atomic_int most_references;  // that the runtime may be counting; -1 during an over-release
  atomic_bool released;

  // Whoever has claimed it sets these, before the call that acts on them.
  atomic_bool claimed, named, barrier, unique, reprioritised, added_while_suspended;
  const char *_Atomic name;  // if it is one of the few that operations share
  Queue *_Atomic queue;
  Op *_Atomic parent;
  Edge edges[MAX_EDGES];
  _Atomic unsigned edge_count;
  _Atomic int32_t priority;
  _Atomic uint32_t max_attempts, suspension;
  _Atomic int64_t delay_ms, added_at_ns;
  atomic_bool has_timeout;

  _Atomic Stamp adding, added, first_start, last_start, done;
  _Atomic uint32_t attempts, handler_calls, attempt_limit;
  atomic_bool in_body, in_handler, finish_owed, failed;
  _Atomic Stamp cancelled, completing;  // when a cancel gave OK; when a listener saw the end
  _Atomic int64_t outcome;

  // Plain memory, which only the runtime's own ordering protects.
  int input, output, finish_note;
  atomic_int birth, finish_hand_over;
};

typedef struct {
  Op *op;
  Queue *on;
  bool observes;
  atomic_bool early;  // it was registered before the operation ended
  atomic_bool in_call;
  _Atomic int32_t state;
  _Atomic uint32_t events;                                 // a bit for each that it has heard
  _Atomic Stamp registering, registered, began, returned;  // the last two, of its final call
} Listener;

// A result or a payload.
typedef struct {
  atomic_int destroys;
  uint64_t seed;
} Value;

// Counts things under way, and lets one thread wait until there are none.
typedef struct {
  _Atomic uint32_t count;
  atomic_bool awaited;
} Tally;

typedef struct {
  Feature features;
  _Atomic Stamp clock;
  atomic_int actions_left;
  atomic_bool winding_down;
  Tally acting, owed;  // owed: final calls of listeners, and destroys
  unsigned queue_count;
  _Atomic unsigned op_count, listener_count, value_count;
  Queue queues[MAX_QUEUES];
  Op ops[MAX_OPS];
  Listener listeners[MAX_LISTENERS];
  Value values[MAX_VALUES];
} Round;

// What the calling thread is in the middle of.
typedef struct {
  uint64_t random;
  const uint8_t *bytes, *bytes_end;
  bool forbids_callbacks;  // it is in a call that must not run any (O6)
  bool nested;             // the runtime called it
  bool draining, owns_loop;
} Context;

extern Round this_round;
extern _Thread_local Context context;

#define EACH(Type, name, kind) \
  for (Type *name = this_round.kind##s; name < this_round.kind##s + this_round.kind##_count; name++)

static inline Stamp stamp(void) { return ++this_round.clock; }
static inline bool before(Stamp first, Stamp second) { return first && second && first < second; }
static inline bool uses(Feature features) { return (this_round.features & features) == features; }
static inline bool claim(atomic_bool *claimed) { return !atomic_exchange(claimed, true); }
static inline bool one_in(uint32_t count) { return choose(count) == count - 1; }
static inline oprun_code refusal_of(const void *handle) {
  return handle ? OPRUN_OK : oprun_last_refusal();
}
static inline int op_number(const Op *op) { return op ? (int)(op - this_round.ops) : -1; }
static inline int queue_number(const Queue *queue) {
  return queue ? (int)(queue - this_round.queues) : -1;
}

// choices.c
uint64_t choose_seed(void);
int64_t choose_extreme(void);
const char *choose_string(char buffer[static 32]);

// records.c: each `new_` gives null when the round has no room left.
Op *new_op(Plan plan);
Listener *new_listener(Op *op, Queue *on, bool observes);
Value *new_value(void);
void set_handle(Op *op, oprun_op *handle);
Op *pick_op(void);
Queue *pick_queue(void);
Op *root_of(Op *op);
Queue *host_of(Op *op);
bool may_be_freed(Op *op);
void note_outcome(Op *op, oprun_error *error);
int64_t now_ns(void);
void tally_add(Tally *tally);
void tally_remove(Tally *tally);
void tally_await(Tally *tally);

// callbacks.c
void run_body(oprun_op *handle, void *op);
void run_completion(oprun_op *handle, oprun_error *error, void *listener);
void run_submitted_completion(oprun_op *handle, oprun_error *error, void *op);
void run_observer(oprun_op *handle, int32_t event, void *listener);
void destroy_value(void *value);
void finish_if_owed(Op *op);

// operations.c: calls that keep the record, and check what comes back.
Op *create_op(Plan plan);
void listen_to(Op *op, Queue *on, bool observes);
oprun_code add_edge(Op *op, Op *dependency, bool needed);
void set_delay(Op *op, int64_t delay_ms);
void set_timeout(Op *op, int64_t timeout_ms);
void set_retry(Op *op, uint32_t max_attempts, int64_t first_pause_ms, int64_t max_pause_ms);
void set_priority(Op *op, int32_t priority);
void cancel_op(Op *op, oprun_error *reason);
void wait_for_op(Op *op, int64_t timeout_ms);
void inspect_op(Op *op);
void retain_op(Op *op);
bool release_op(Op *op);
void over_release_op(Op *op);

// adding.c: the caller has claimed the operation.
bool add_op(Queue *queue, Op *op, bool barrier);
void add_unique(Queue *queue, Op *op, const char *name, int32_t policy);
bool add_child(Op *compound, Op *child, Queue *on);
void start_op(Op *op);
void submit(Queue *queue, Plan plan, Queue *on);
void submit_child(Op *compound, Plan plan);
void spawn(Queue *queue, Plan plan, Op *dependency);

// queues.c
Queue *create_queue(uint32_t width, bool is_loop, bool resizable);
// Runs enough empty operations that the queue takes the short cuts for quick work.
enum { WARM_UP_OPS = 40 };
void warm_up(oprun_queue *queue);
void check_queue_call(Queue *queue, oprun_code code);
void set_suspended(Queue *queue, bool suspended);
void set_width(Queue *queue, uint32_t width);
void cancel_all(Queue *queue);
void cancel_named(Queue *queue, const char *name);
void find_named(Queue *queue, const char *name);
void close_queue(Queue *queue);
void release_queue(Queue *queue);
void wait_for_queue(Queue *queue, int64_t timeout_ms);
void drain_loop(Queue *loop, bool until_idle, int64_t time_ms);

// actions.c, misuse.c and services.c
void act(void);
oprun_error *make_error(void);
void misuse_handle(void);
void misuse_arguments(void);
void exercise_error(void);
void remember_if_stale(oprun_op *handle);
void use_diagnostics(void);
void use_pool_settings(void);

// round.c and verdict.c
void begin_round(Feature features);
void wind_down(void);
void end_round(void);
void judge_round(void);
void require_completions_returned(Op *op, Stamp registered_before);

// witness.c
void witness_write(int *memory);
void witness_read(const int *memory);
void hand_over(atomic_int *channel);
void take_over(atomic_int *channel);
extern atomic_int end_of_round;
