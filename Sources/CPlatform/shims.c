#define _GNU_SOURCE
#ifndef __clang__
#define _Nonnull
#define _Nullable
#endif
#include "platform.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>

_Alignas(128) char platform_shared[PLATFORM_SHARED_BYTES];
__thread __attribute__((tls_model("initial-exec")))
uint64_t platform_thread_local[PLATFORM_THREAD_BYTES / 8];

void platform_futex_wait(void *_Nonnull word, uint32_t expected,
                         const struct timespec *_Nullable deadline) {
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline, NULL,
          FUTEX_BITSET_MATCH_ANY);
}

void platform_futex_wake(void *_Nonnull word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool platform_sign_up_for_fences(void) {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool platform_fence_all_threads(void) {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool platform_is_single_threaded(void) { return __libc_single_threaded; }

int platform_open_to_read(const char *_Nonnull path) { return open(path, O_RDONLY | O_CLOEXEC); }

int platform_open_to_write(const char *_Nonnull path) {
  return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

int platform_affinity_count(void) {
  cpu_set_t sets[8]; /* 8,192 CPUs, the most that Linux takes */
  return sched_getaffinity(getpid(), sizeof sets, sets) ? 1 : CPU_COUNT_S(sizeof sets, sets);
}

int platform_current_cpu(void) { return sched_getcpu(); }

int platform_thread_id(void) { return gettid(); }

void platform_name_thread(const char *_Nonnull name) { pthread_setname_np(pthread_self(), name); }

const char *_Nullable platform_secure_getenv(const char *_Nonnull name) {
  return secure_getenv(name);
}

const char *_Nonnull platform_strerror(int code, char *_Nonnull buffer, size_t size) {
  return strerror_r(code, buffer, size);
}
