#define _GNU_SOURCE
#include "harness.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TESTS = 2048, DEFAULT_SECONDS = 30 };

typedef struct {
  const char *name;
  void (*body)(void);
} test;

static test tests[MAX_TESTS];
static int test_count;
static const test *running;
/* In shared memory, so that the runner can read it after the test has died. */
static _Atomic(const char *) *last_place;

void test_register(const char *name, void (*body)(void)) {
  if (test_count == MAX_TESTS) test_fail(HERE, "too many tests");
  tests[test_count++] = (test){name, body};
}

const char *test_name(void) { return running->name; }

void test_reach(const char *place) {
  atomic_store_explicit(last_place, place, memory_order_relaxed);
}

void test_fail(const char *place, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: ", place);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  _exit(1);
}

void test_equal(const char *place, const char *what, int64_t actual, int64_t expected) {
  if (actual == expected) return;
  test_fail(place, "%s is %lld, not %lld", what, (long long)actual, (long long)expected);
}

void test_same_text(const char *place, const char *what, const char *actual, const char *expected) {
  if (actual && strcmp(actual, expected) == 0) return;
  test_fail(place, "%s is \"%s\", not \"%s\"", what, actual ? actual : "(null)", expected);
}

static _Noreturn void run_here(const test *chosen) {
  running = chosen;
  chosen->body();
  exit(0);
}

static void report_failure(const test *failed, int status) {
  printf("FAILED %s", failed->name);
  if (WIFSIGNALED(status)) {
    int number = WTERMSIG(status);
    printf(": %s at or after %s", number == SIGALRM ? "Timed out" : strsignal(number), *last_place);
  }
  printf("\n");
}

static bool passes(const test *chosen) {
  const char *seconds = getenv("TEST_SECONDS");
  test_reach("its start");
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    alarm(seconds ? (unsigned)atoi(seconds) : DEFAULT_SECONDS);
    run_here(chosen);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child) test_fail(HERE, "cannot fork");
  if (status != 0) report_failure(chosen, status);
  return status == 0;
}

static bool is_chosen(const test *candidate, char **prefixes) {
  if (!*prefixes) return true;
  for (; *prefixes; prefixes++) {
    if (strncmp(candidate->name, *prefixes, strlen(*prefixes)) == 0) return true;
  }
  return false;
}

int main(int count, char **arguments) {
  last_place =
      mmap(NULL, sizeof *last_place, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (last_place == MAP_FAILED) test_fail(HERE, "cannot map memory");
  bool here = count == 3 && strcmp(arguments[1], "--here") == 0;
  int passed = 0, failed = 0;
  for (const test *next = tests; next < tests + test_count; next++) {
    if (here && strcmp(next->name, arguments[2]) == 0) run_here(next);
    if (here || !is_chosen(next, arguments + 1)) continue;
    *(passes(next) ? &passed : &failed) += 1;
  }
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0 || passed == 0;
}
