/* The same scenarios with nothing injected: the kernel's own limits do the refusing. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ballast.h"
#include "shortage.h"

enum { NOBODY = 65534 };

static int limited;

static void set_limit(rlim_t value) {
  struct rlimit limit;
  CHECK_EQ(getrlimit(limited, &limit), 0);
  limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
  CHECK_EQ(setrlimit(limited, &limit), 0);
}

/* A limit below what is in use takes nothing away, but refuses any more. */
static void impose(void) { set_limit(1); }
static void lift(void) { set_limit(RLIM_INFINITY); }
static void relieve(int refusals) { lift(); }
static bool always(void) { return true; }

static const shortage none_left = {impose, relieve, lift, always};

/* Root is exempt from the limit on processes. */
static bool becomes_unprivileged(void) {
  if (geteuid() != 0 || setuid(NOBODY) == 0) return true;
  printf("skipped %s: cannot give up being root\n", test_name());
  return false;
}

TEST(limited_descriptors) {
  limited = RLIMIT_NOFILE;
  perform_all(lift, &none_left);
  impose();
  CHECK(!oprun_loop_create(NULL, OPRUN_SERIAL) && errno == ENOMEM);
}

TEST(limited_processes) {
  if (!becomes_unprivileged()) return;
  limited = RLIMIT_NPROC;
  perform_all(lift, &none_left);
  impose();
  CHECK(!oprun_queue_create(NULL, OPRUN_SERIAL) && errno == ENOMEM);
}

static void use_up_the_heap(void) {
  static _Thread_local void *volatile last;
  for (size_t size = 64 * KIB; size > 8; size /= 8) {
    while ((last = malloc(size))) continue;
  }
}

static void use_up_memory(void) {
  impose();
  fill_with_ballast();
  use_up_the_heap();
}

static void relieve_memory(int refusals) {
  if (!drop_some_ballast(refusals)) lift();
}

static void perform_without_memory(void) {
  static const shortage no_memory = {use_up_memory, relieve_memory, lift, always};
  perform_all(stow_ballast, &no_memory);
}

/* As a program would meet the limit: it adds work until that is refused. */
static void flood(const char *usage) {
  atomic_long calls = 0;
  oprun_queue *queue = oprun_queue_create("flooded", OPRUN_UNLIMITED);
  set_limit((rlim_t)process_status(usage) * KIB + 16 * MIB);
  for (int wave = 0; wave < 3; wave++) {
    long accepted = calls = 0;
    CHECK_OK(oprun_queue_suspend(queue));
    while (!oprun_queue_submit(queue, count_body, NULL, count_completion, &calls)) accepted++;
    CHECK_EQ(oprun_last_refusal(), OPRUN_E_NO_MEMORY);
    CHECK_AT_MOST(10000, accepted);
    CHECK_OK(oprun_queue_resume(queue));
    CHECK_OK(oprun_queue_wait(queue, OPRUN_FOREVER));
    CHECK_EQ(calls, 2 * accepted);
  }
}

static void check_memory_limit(int resource, const char *usage) {
  limited = resource;
  for_each_seed(1, perform_without_memory);
  flood(usage);
}

TEST(limited_address_space) { check_memory_limit(RLIMIT_AS, "VmSize"); }
TEST(limited_data) { check_memory_limit(RLIMIT_DATA, "VmData"); }
