#include "journal.h"

#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "clock.h"

enum { MAX_TEXT = 8192, MAX_GATES = 32, SETTLING_ROUNDS = 3 };

typedef struct {
  const char *word;
  sem_t semaphore;
} gate;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char journal[MAX_TEXT];
static gate gates[MAX_GATES];
static int gate_count;
static bool gates_are_open;

void (*while_waiting)(void);

void note(const char *word) {
  pthread_mutex_lock(&lock);
  size_t used = strlen(journal);
  snprintf(journal + used, MAX_TEXT - used, "%s%s", used ? " " : "", word);
  pthread_mutex_unlock(&lock);
}

static sem_t *semaphore_of(const char *word) {
  pthread_mutex_lock(&lock);
  gate *found = gates;
  while (found < gates + gate_count && strcmp(found->word, word) != 0) found++;
  if (found == gates + gate_count) {
    if (++gate_count > MAX_GATES) test_fail(HERE, "too many gates");
    found->word = word;
    sem_init(&found->semaphore, 0, 0);
  }
  pthread_mutex_unlock(&lock);
  return &found->semaphore;
}

static bool all_may_pass(void) {
  pthread_mutex_lock(&lock);
  bool open = gates_are_open;
  pthread_mutex_unlock(&lock);
  return open;
}

void block(const char *word) {
  sem_t *semaphore = semaphore_of(word);
  note(word);
  while (!all_may_pass() && sem_wait(semaphore) != 0) continue;
  if (all_may_pass()) sem_post(semaphore);
}

void unblock(const char *word) { sem_post(semaphore_of(word)); }

void unblock_for_good(void) {
  pthread_mutex_lock(&lock);
  gates_are_open = true;
  for (int index = 0; index < gate_count; index++) sem_post(&gates[index].semaphore);
  pthread_mutex_unlock(&lock);
}

/* Counts the threads whose line in /proc, "ID (NAME) STATE ...", holds the text or lacks it. */
static int count_threads(const char *text, bool holds) {
  int count = 0;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *thread; (thread = readdir(threads));) {
    char path[300], line[64];
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread->d_name);
    FILE *file = thread->d_name[0] == '.' ? NULL : fopen(path, "re");
    if (!file) continue;
    count += fgets(line, sizeof line, file) && (strstr(line, text) != NULL) == holds;
    fclose(file);
  }
  closedir(threads);
  return count;
}

int thread_count(const char *name) {
  char text[32] = "(";
  if (name) snprintf(text, sizeof text, "(%s)", name);
  return count_threads(text, true);
}

static int awake_threads(void) { return count_threads(") S ", false); }

static void serve(void) {
  if (while_waiting && gettid() == getpid()) while_waiting();
}

void pass_time(void) {
  serve();
  usleep(50);
}

void settle(void) {
  for (int round = 0; round < SETTLING_ROUNDS; round++) {
    clock_advance(2);
    while (awake_threads() > 1) pass_time();
    serve();
  }
}

static int word_count(const char *text) {
  int count = *text != 0;
  for (; *text; text++) count += *text == ' ';
  return count;
}

static int words_noted(void) {
  pthread_mutex_lock(&lock);
  int count = word_count(journal);
  pthread_mutex_unlock(&lock);
  return count;
}

static int compare_words(const void *left, const void *right) {
  return strcmp(*(char *const *)left, *(char *const *)right);
}

static void sort_words(char *text) {
  char copy[MAX_TEXT], *words[MAX_TEXT / 2], *rest = strcpy(copy, text);
  size_t count = 0;
  while (rest) words[count++] = strsep(&rest, " ");
  qsort(words, count, sizeof *words, compare_words);
  for (size_t index = 0; index < count; index++) {
    text += sprintf(text, "%s%s", index ? " " : "", words[index]);
  }
}

/* Giving up just before the harness does lets the failure show what was noted. */
static bool time_is_nearly_up(void) {
  struct itimerval limit;
  getitimer(ITIMER_REAL, &limit);
  return limit.it_value.tv_sec == 0 && limit.it_value.tv_usec != 0;
}

void journal_expect(const char *place, const char *words, journal_match match) {
  test_reach(place);
  if (match != ALREADY) {
    while (words_noted() < word_count(words) && !time_is_nearly_up()) pass_time();
    settle();
  }
  char noted[MAX_TEXT], expected[MAX_TEXT];
  strcpy(expected, words);
  pthread_mutex_lock(&lock);
  strcpy(noted, journal);
  journal[0] = 0;
  pthread_mutex_unlock(&lock);
  if (match == IN_ANY_ORDER) {
    sort_words(noted);
    sort_words(expected);
  }
  test_same_text(place, "the journal", noted, expected);
}
