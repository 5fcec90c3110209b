/* libc for the core, and the few things that Swift cannot say itself. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)
#define PLATFORM_INLINE static inline __attribute__((always_inline))

/* Zeroed storage, which Swift lays out. Its own globals can be neither aligned nor thread-local. */
enum { PLATFORM_SHARED_BYTES = 208 * 1024, PLATFORM_THREAD_BYTES = 96 };
extern char platform_shared[PLATFORM_SHARED_BYTES];
extern __thread __attribute__((tls_model("initial-exec")))
uint64_t platform_thread_local[PLATFORM_THREAD_BYTES / 8];

PLATFORM_INLINE void *_Nonnull platform_shared_storage(void) { return platform_shared; }
PLATFORM_INLINE void *_Nonnull platform_thread_storage(void) { return platform_thread_local; }

PLATFORM_INLINE int platform_errno(void) { return errno; }
PLATFORM_INLINE void platform_set_errno(int value) { errno = value; }

PLATFORM_INLINE void platform_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

PLATFORM_INLINE void platform_compiler_fence(void) { __atomic_signal_fence(__ATOMIC_SEQ_CST); }

PLATFORM_INLINE void platform_prefetch_for_write(const void *_Nonnull address) {
#if defined(__x86_64__)
  __asm__("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/* Calls that are variadic, or need _GNU_SOURCE. */
void platform_futex_wait(void *_Nonnull word, uint32_t expected,
                         const struct timespec *_Nullable deadline);
void platform_futex_wake(void *_Nonnull word);
bool platform_sign_up_for_fences(void);
bool platform_fence_all_threads(void);
bool platform_is_single_threaded(void);
int platform_open_to_read(const char *_Nonnull path);
int platform_open_to_write(const char *_Nonnull path);
int platform_affinity_count(void);
int platform_current_cpu(void);
int platform_thread_id(void);
void platform_name_thread(const char *_Nonnull name);
const char *_Nullable platform_secure_getenv(const char *_Nonnull name);
const char *_Nonnull platform_strerror(int code, char *_Nonnull buffer, size_t size);

#pragma GCC visibility pop
#endif
