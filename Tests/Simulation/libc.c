// The parts of libc that involve threads, time or the machine. The linker sends each call here.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "simulator.h"

enum { FIRST_CPU_CLOCK = 1000 };
#define SECOND (1000 * MILLISECOND)

int cpu_count = 2;

static int refuse(int reason) {
  errno = reason;
  return -1;
}

// ---- Time ----

static int64_t nanoseconds(const struct timespec *time) {
  if (!time || time->tv_sec >= NEVER / SECOND) return NEVER;
  if (time->tv_sec < 0 || time->tv_nsec < 0 || time->tv_nsec >= SECOND) fail("an invalid time");
  return time->tv_sec * SECOND + time->tv_nsec;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *result) {
  int64_t time = now;
  if (clock == CLOCK_MONOTONIC_COARSE) time -= time % (4 * MILLISECOND);
  if (clock >= FIRST_CPU_CLOCK) time = threads[clock - FIRST_CPU_CLOCK].cpu_time;
  current->history = mix(current->history, (uint64_t)time);
  *result = (struct timespec){time / SECOND, time % SECOND};
  return 0;
}

int __wrap_pthread_getcpuclockid(pthread_t thread, clockid_t *clock) {
  *clock = FIRST_CPU_CLOCK + ((Thread *)thread)->number;
  return 0;
}

int __wrap_nanosleep(const struct timespec *time, struct timespec *left) {
  block_on(NULL, now + nanoseconds(time));
  return 0;
}

int __wrap_sched_yield(void) {
  yield_thread();
  return 0;
}

// ---- Futexes ----

static long futex(uint32_t *word, int operation, uint32_t value, const struct timespec *deadline) {
  if (operation == FUTEX_WAKE_PRIVATE) {
    switch_point();
    touch(word);
    return wake(word, value > MAX_THREADS ? MAX_THREADS : (int)value);
  }
  if (operation != FUTEX_WAIT_BITSET_PRIVATE) fail("futex %d is not simulated", operation);
  if (read_futex(word) != value) return refuse(EAGAIN);
  touch(word);
  if (decide(SPURIOUS_WAKE, 2)) return refuse(EINTR);
  return block_on(word, nanoseconds(deadline)) ? 0 : refuse(ETIMEDOUT);
}

long __wrap_syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  if (number == SYS_membarrier) {
    if (va_arg(list, int) == MEMBARRIER_CMD_PRIVATE_EXPEDITED) fence_all_threads();
    va_end(list);
    return 0;
  }
  if (number != SYS_futex) fail("system call %ld is not simulated", number);
  uint32_t *word = va_arg(list, uint32_t *);
  int operation = va_arg(list, int);
  uint32_t value = va_arg(list, uint32_t);
  const struct timespec *deadline = va_arg(list, const struct timespec *);
  va_end(list);
  return futex(word, operation, value, deadline);
}

// ---- Threads ----

static void (*key_destructor)(void *);

int __wrap_pthread_create(pthread_t *result, const pthread_attr_t *attributes,
                          void *(*main)(void *), void *argument) {
  switch_point();
  touch(threads);
  Thread *thread = spawn_thread(main, argument);
  if (!thread) return EAGAIN;
  thread->in_runtime = attributes != NULL;  // the program's own threads use the defaults
  *result = (pthread_t)thread;
  return 0;
}

int __wrap_pthread_join(pthread_t joined, void **result) {
  Thread *thread = (Thread *)joined;
  if (thread->state != EXITED) block_on(thread, NEVER);
  join_clock(&current->clock, &thread->clock);
  return 0;
}

pid_t __wrap_gettid(void) { return 1 + current->number; }

pthread_t __wrap_pthread_self(void) { return (pthread_t)current; }

int __wrap_pthread_setname_np(pthread_t thread, const char *name) {
  ((Thread *)thread)->is_watcher = strstr(name, "watch");
  return 0;
}

int __wrap_pthread_once(pthread_once_t *once, void (*initialise)(void)) {
  enum { FRESH, RUNNING, DONE };
  static VectorClock initialised;
  while (*once == RUNNING) block_on(once, NEVER);
  if (*once == FRESH) {
    *once = RUNNING;
    initialise();
    *once = DONE;
    join_clock(&initialised, &current->clock);
    current->clock.moments[current->number]++;
    wake(once, MAX_THREADS);
  }
  join_clock(&current->clock, &initialised);
  return 0;
}

int __wrap_pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
  if (key_destructor) fail("only one thread key is simulated");
  key_destructor = destructor;
  *key = 0;
  return 0;
}

int __wrap_pthread_setspecific(pthread_key_t key, const void *value) {
  current->key_value = (void *)value;
  return 0;
}

void run_key_destructor(void) {
  if (current->key_value) key_destructor(current->key_value);
}

int __wrap_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
  return 0;
}

int __wrap_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) { return 0; }

int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *cpus) {
  CPU_ZERO_S(size, cpus);
  for (int cpu = 0; cpu < cpu_count; cpu++) CPU_SET_S(cpu, size, cpus);
  return 0;
}

int __wrap_sched_getcpu(void) { return current->number % cpu_count; }

// ---- Descriptors: each thread's status in /proc, /dev/null, and event counters ----

enum { FIRST_STATUS = 900, SINK = 999, FIRST_DESCRIPTOR = 1000, MAX_DESCRIPTORS = 256 };

typedef struct {
  bool open;
  uint64_t count;
} Counter;

static Counter counters[MAX_DESCRIPTORS];

static Counter *use_counter(int fd) {
  switch_point();
  unsigned index = (unsigned)(fd - FIRST_DESCRIPTOR);
  if (index >= MAX_DESCRIPTORS || !counters[index].open) fail("descriptor %d is not open", fd);
  touch(&counters[index]);
  return &counters[index];
}

int __wrap_eventfd(unsigned count, int flags) {
  static int used;
  if (used == MAX_DESCRIPTORS) fail("too many descriptors");
  counters[used] = (Counter){true, count};
  return FIRST_DESCRIPTOR + used++;
}

int __wrap_open(const char *path, int flags, ...) {
  int thread;
  if (sscanf(path, "/proc/self/task/%d/stat", &thread) == 1) return FIRST_STATUS + thread - 1;
  return strcmp(path, "/dev/null") ? refuse(ENOENT) : SINK;
}

int __wrap_close(int fd) {
  if (fd > SINK) use_counter(fd)->open = false;
  return 0;
}

ssize_t __wrap_read(int fd, void *buffer, size_t size) {
  if (fd < SINK)
    return snprintf(buffer, size, "1 (x) %c",
                    threads[fd - FIRST_STATUS].state < BLOCKED ? 'R' : 'S');
  Counter *counter = use_counter(fd);
  if (!counter->count) return refuse(EAGAIN);
  memcpy(buffer, &counter->count, sizeof counter->count);
  counter->count = 0;
  return sizeof counter->count;
}

ssize_t __wrap_write(int fd, const void *buffer, size_t size) {
  if (fd == SINK) return (ssize_t)size;
  Counter *counter = use_counter(fd);
  counter->count += *(const uint64_t *)buffer;
  wake(counter, MAX_THREADS);
  return (ssize_t)size;
}

int __wrap_eventfd_read(int fd, eventfd_t *count) { return __wrap_read(fd, count, 8) < 0 ? -1 : 0; }

int __wrap_eventfd_write(int fd, eventfd_t count) { return __wrap_write(fd, &count, 8) < 0; }

int __wrap_poll(struct pollfd *wanted, nfds_t count, int timeout_ms) {
  if (count != 1) fail("only a poll of one descriptor is simulated");
  Counter *counter = use_counter(wanted->fd);
  int64_t deadline = timeout_ms < 0 ? NEVER : now + timeout_ms * MILLISECOND;
  while (!counter->count && block_on(counter, deadline)) continue;
  wanted->revents = counter->count ? POLLIN : 0;
  return counter->count > 0;
}
