// Adds and messages that arrive at a queue's tail, where all but the first are excused from telling
// the scheduler. Nothing here waits for the queue, as that would find one that went unheard.
#include "stage.h"

typedef struct {
  oprun_op *promise;  // whose completion is its message; null if it adds an operation
  bool has_arrived;
  int runs;
} Arrival;

static oprun_queue *target;
static Arrival arrivals[3];

static void run_added(oprun_op *added, void *arrival) { ((Arrival *)arrival)->runs++; }
static void run_posted(oprun_op *promise, oprun_error *error, void *arrival) {
  run_added(promise, arrival);
}

static void prepare(Arrival *arrival, bool is_message) {
  if (!is_message) return;
  arrival->promise = oprun_op_create_promise();
  MUST(oprun_op_on_complete(arrival->promise, target, run_posted, arrival));
}

static void arrive(Arrival *arrival) {
  MUST(arrival->promise ? oprun_op_finish(arrival->promise, NULL)
                        : oprun_queue_submit(target, run_added, NULL, NULL, arrival));
  arrival->has_arrived = true;
}

// The first add opens the tail, and a callback that stays due keeps it open.
static void prepare_all(oprun_queue *made) {
  static Arrival never;
  target = made;
  prepare(&never, true);
  MUST(oprun_queue_submit(target, NULL, NULL, NULL, NULL));
  bool are_messages = variant(2);
  for (size_t i = 0; i < COUNT(arrivals); i++) prepare(&arrivals[i], are_messages);
}

static void arrive_as_rival(void) { arrive(&arrivals[2]); }

static void require_all_ran(void) {
  for (size_t i = 0; i < COUNT(arrivals); i++)
    REQUIRE(arrivals[i].runs == arrivals[i].has_arrived, "an add or a message went unheard");
}

// ---- On the pool ----

// The second comes while the runner works, lingers or leaves.
static void arrive_twice_apart(void) {
  arrive(&arrivals[0]);
  if (variant(2)) driver_sleep(5 * MICROSECOND);
  arrive(&arrivals[1]);
}

SCENARIO(arrivals_against_leaving_runner, 1, 1000) {
  prepare_all(oprun_queue_create(NULL, 1 + variant(2)));
  driver_settle();
  stale_loads_allowed = true;
  race_only(arrive_twice_apart, arrive_as_rival);
  driver_settle();
  require_all_ran();
}

static void arrive_alone(void) { arrive(&arrivals[0]); }

// Both find a queue that listens. A closed tail sends adders to the queue's lock.
SCENARIO(arrivals_against_sleeping_worker, 1, 300) {
  prepare_all(oprun_queue_create(NULL, 1 + variant(2)));
  if (variant(2)) MUST(oprun_queue_set_capacity(target, COUNT(arrivals)));
  driver_settle();
  stale_loads_allowed = true;
  race_only(arrive_alone, arrive_as_rival);
  driver_settle();
  require_all_ran();
}

// ---- On a loop ----

static void drain_and_check(void) {
  bool is_due[COUNT(arrivals)], is_any_due = false;
  for (size_t i = 0; i < COUNT(arrivals); i++)
    is_any_due |= is_due[i] = arrivals[i].has_arrived && !arrivals[i].runs;
  REQUIRE(!is_any_due || driver_is_readable(oprun_loop_fd(target)), "L2: work is not signalled");
  MUST(oprun_loop_drain(target, OPRUN_FOREVER));
  for (size_t i = 0; i < COUNT(arrivals); i++)
    REQUIRE(!is_due[i] || arrivals[i].runs, "L2: a drain missed what had arrived before it");
}

static void arrive_and_drain_twice(void) {
  for (int i = 0; i < 2; i++) {
    arrive(&arrivals[i]);
    drain_and_check();
  }
}

SCENARIO(arrivals_against_drain, 1, 1000) {
  prepare_all(oprun_loop_create(NULL, 1 + variant(2)));
  drain_and_check();
  stale_loads_allowed = true;
  race_only(arrive_and_drain_twice, arrive_as_rival);
  drain_and_check();
  require_all_ran();
  REQUIRE(!driver_is_readable(oprun_loop_fd(target)), "L2: a loop without work is readable");
}
