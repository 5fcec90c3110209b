/* What has happened so far, as words in order, and ways to wait for it. */
#ifndef JOURNAL_H
#define JOURNAL_H

#include "harness.h"

void note(const char *word);
/* Notes the word, then holds the thread on a semaphore until it is unblocked. */
void block(const char *word);
void unblock(const char *word);
void unblock_for_good(void);

/* Waits for these words, checks that nothing else follows them, and empties the journal. */
#define EXPECT(words) journal_expect(HERE, words, IN_ORDER)
#define EXPECT_IN_ANY_ORDER(words) journal_expect(HERE, words, IN_ANY_ORDER)
/* The same without waiting, for what must have happened inside the last call. */
#define EXPECT_ALREADY(words) journal_expect(HERE, words, ALREADY)

#define EVENTUALLY(condition)                                                                      \
  for (test_reach(HERE); !(condition);) pass_time()

/* Returns once all other threads sleep, and have had a few of the watcher's ticks to wake for. It
 * comes before each check that something does not happen. */
void settle(void);
void pass_time(void);
/* Called whenever the test's own thread waits, if it is set. */
extern void (*while_waiting)(void);

/* How many of the process's threads have this name, or any name for null. */
int thread_count(const char *name);

typedef enum { IN_ORDER, IN_ANY_ORDER, ALREADY } journal_match;
void journal_expect(const char *place, const char *words, journal_match match);

#endif
