/* Streams are locked by leases, which membarrier revokes. They must work wherever that does not. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "process.h"

enum { WARM_UP = 2048, LENGTH = 50000, MORE_THAN_CAN_BE_TENANTS = 300 };

/* ---- The suite is linked with --wrap for these two functions ---- */

static atomic_long fences, refusals;
static _Thread_local const struct timespec *frozen_time;

long __real_syscall(long number, ...);
int __real_clock_gettime(clockid_t clock, struct timespec *time);

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
  long result = __real_syscall(number, a, b, c, d, e, f);
  if (number != SYS_membarrier) return result;
  if (result) {
    refusals++;
    frozen_time = NULL; /* the runtime now waits for time to pass */
  } else if ((int)a == MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
    fences++;
  }
  return result;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
  if (!frozen_time) return __real_clock_gettime(clock, time);
  *time = *frozen_time;
  return 0;
}

/* ---- Leases on demand ---- */

/* Locks each in turn, and first makes those that are null. The thread's clock stands still
 * meanwhile, so that it counts as quick on any machine. */
static void *stream_through(void *array) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  frozen_time = &now;
  for (oprun_op **ops = array, **op = ops; op < ops + WARM_UP; op++) {
    if (!*op) *op = oprun_op_create(NULL, NULL);
    CHECK_EQ(oprun_op_state(*op), OPRUN_CREATED);
  }
  frozen_time = NULL;
  return NULL;
}

/* Returns an operation in a block that the thread has leased, if the process can have leases. */
static oprun_op *take_a_lease(void) {
  oprun_op *ops[WARM_UP] = {0};
  stream_through(ops);
  return ops[WARM_UP - 1];
}

static void *release(void *op) {
  CHECK_OK(oprun_op_release(op));
  CHECK_EQ(oprun_op_release(op), OPRUN_E_BAD_HANDLE);
  return NULL;
}

/* The runtime does that at its first use, if the process has one thread. */
static void sign_up_for_fences(void) { release(oprun_op_create(NULL, NULL)); }

/* Until the runtime has fenced, or has been refused. It may still be signing up at first. */
static void *be_evicted(void *unused) {
  long before = fences;
  for (int tries = 0; fences == before && !refusals; tries++) {
    join_thread(start_thread(release, take_a_lease(), 0));
    nap(tries);
  }
  return NULL;
}

static void refuse_membarrier(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog program = {COUNT_OF(filter), filter};
  CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program), 0);
}

/* ---- A chain that another thread reads while it is made and run ---- */

static struct {
  oprun_op *ops[LENGTH];
  atomic_long made;
  long ran; /* the edges are its lock */
  atomic_bool is_over;
} chain;

static void run_link(oprun_op *op, void *index) { CHECK_EQ(chain.ran++, (long)index); }

static void *read_along(void *unused) {
  while (!chain.is_over) {
    long made = chain.made;
    if (!made) continue;
    oprun_op *op = chain.ops[made - 1 - chance(made < 1000 ? made : 1000)];
    CHECK(oprun_op_retain(op) == op);
    CHECK_OK(oprun_op_release(op));
    usleep(chance(100));
  }
  return NULL;
}

/* `halfway` may be null. */
static void check_a_stream(void (*halfway)(void)) {
  memset(&chain, 0, sizeof chain);
  oprun_queue *queue = oprun_queue_create("stream", OPRUN_UNLIMITED);
  be_evicted(NULL);
  pthread_t reader = start_thread(read_along, NULL, 0);
  for (long i = 0; i < LENGTH; chain.made = ++i) {
    chain.ops[i] = oprun_queue_spawn(queue, run_link, (void *)i, chain.ops + i - (i > 0), i > 0);
    if (i == LENGTH / 2 && halfway) halfway();
  }
  finish_queue(queue);
  chain.is_over = true;
  join_thread(reader);
  CHECK_EQ(chain.ran, LENGTH);
  for (long i = 0; i < LENGTH; i++) release(chain.ops[i]);
}

TEST(leases_are_not_needed_where_membarrier_is_refused) {
  refuse_membarrier();
  check_a_stream(NULL);
  CHECK_EQ(refusals, 1);
}

static void refuse_an_eviction(void) {
  refuse_membarrier();
  be_evicted(NULL);
}

TEST(leases_survive_a_sandbox_that_begins_later) {
  check_a_stream(refuse_an_eviction);
  CHECK(refusals > 0);
  check_a_stream(NULL);
}

/* The operations were leased to a thread that has ended. Whether this one takes the leases on. */
static bool is_evicted_from(oprun_op **ops) {
  long before = fences + refusals;
  stream_through(ops);
  join_thread(start_thread(release, ops[WARM_UP - 1], 0));
  return fences + refusals > before;
}

/* Without a fence, each eviction would take 10 ms. */
TEST(leases_are_not_taken_once_membarrier_has_been_refused) {
  oprun_op *ops[2][WARM_UP] = {0};
  sign_up_for_fences();
  for (size_t i = 0; i < COUNT_OF(ops); i++) join_thread(start_thread(stream_through, ops[i], 0));
  CHECK(is_evicted_from(ops[0]) || refusals);
  refuse_an_eviction();
  CHECK(!is_evicted_from(ops[1]));
}

static void *do_nothing(void *unused) { return NULL; }

TEST(leases_come_to_a_process_that_had_threads_first) {
  join_thread(start_thread(do_nothing, NULL, 0));
  check_a_stream(NULL);
}

static oprun_op *inherited;

static void stream_as_a_child(void) {
  check_a_stream(NULL);
  CHECK_EQ(oprun_op_release(inherited), OPRUN_E_BAD_HANDLE);
}

static void fork_as_a_tenant(void) {
  inherited = take_a_lease();
  CHECK_EQ(outcome_of(stream_as_a_child), 0);
  release(inherited);
}

TEST(leases_start_afresh_after_a_fork) {
  fork_as_a_tenant();
  check_a_stream(fork_as_a_tenant);
}

/* ---- Tenants that come and go ---- */

static pthread_barrier_t all_have_come;

static void *take_a_lease_and_end(void *op) {
  *(oprun_op **)op = take_a_lease();
  pthread_barrier_wait(&all_have_come);
  return NULL;
}

TEST(leases_end_with_their_threads) {
  oprun_op *ops[MORE_THAN_CAN_BE_TENANTS];
  pthread_t threads[COUNT_OF(ops)];
  sign_up_for_fences();
  pthread_barrier_init(&all_have_come, NULL, COUNT_OF(threads));
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    threads[i] = start_thread(take_a_lease_and_end, &ops[i], 64 * KIB);
  }
  for (size_t i = 0; i < COUNT_OF(threads); i++) join_thread(threads[i]);
  long before = fences;
  for (size_t i = 0; i < COUNT_OF(ops); i++) release(ops[i]);
  CHECK_EQ(fences, before);
  join_thread(start_thread(be_evicted, NULL, 0));
}
