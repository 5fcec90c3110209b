/* A test runner. Each test runs in its own forked process, with a time limit.
 *
 *   PROGRAM                runs every test, and ends with the line "N passed, N failed"
 *   PROGRAM PREFIX...      runs the tests whose names begin with one of these
 *   PROGRAM --here NAME    runs one test in this process and with no limit, for a debugger
 *
 * TEST_SECONDS in the environment changes the limit. harness.c holds main().
 */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stdint.h>

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void register_##name(void) { test_register(#name, name); }   \
  static void name(void)

/* Checks work on any thread. A failed one ends the test. */
#define CHECK(condition)                                                                           \
  (test_reach(HERE), (condition) ? (void)0 : test_fail(HERE, "%s is false", #condition))
#define CHECK_EQ(actual, expected)                                                                 \
  (test_reach(HERE), test_equal(HERE, #actual, (int64_t)(actual), (int64_t)(expected)))
#define CHECK_TEXT(actual, expected)                                                               \
  (test_reach(HERE), test_same_text(HERE, #actual, actual, expected))

#define HERE __FILE__ ":" TEST_QUOTED(__LINE__)
#define TEST_QUOTED(number) TEST_QUOTED_AS_IS(number)
#define TEST_QUOTED_AS_IS(number) #number

_Noreturn void test_fail(const char *place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The name of the test that is running. */
const char *test_name(void);
/* Notes how far the test came, which is reported if it hangs or crashes. */
void test_reach(const char *place);

void test_register(const char *name, void (*body)(void));
void test_equal(const char *place, const char *what, int64_t actual, int64_t expected);
void test_same_text(const char *place, const char *what, const char *actual, const char *expected);

#endif
