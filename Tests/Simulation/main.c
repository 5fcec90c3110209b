// The simulation's command line.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

static const char usage[] =
    "usage: simulate list                     the scenarios\n"
    "       simulate explore SCENARIO BOUND   its schedules with up to BOUND preemptions\n"
    "       simulate random FIRST_SEED COUNT  schedules of the random program\n"
    "       simulate replay SCENARIO PATH     one schedule, step by step\n"
    "       simulate replay random SEED\n";

// Set before the snapshot, so that each schedule finds them.
static const char *program;
static const Scenario *scenario;

static void *run_scenario(void *unused) {
  scenario->run();
  return NULL;
}

static void *run_random_program(void *unused) {
  choose_from_seed(decide(VARIANT, UINT32_MAX));
  cpu_count = 1 + (int)choose(4);
  run_round(1 + choose(3), 4 << choose(5));
  return NULL;
}

static void report_and_die(int signal_number) {
  fprintf(stderr, "%s. To replay: %s replay %s ", strsignal(signal_number), program,
          scenario ? scenario->name : "random");
  print_schedule();
  fputc('\n', stderr);
  raise(signal_number);
}

static void prepare(void) {
  static const int fatal[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGTERM};
  enum { SIGNAL_STACK = 1 << 16 };
  sigaltstack(&(stack_t){.ss_sp = allocate_lasting(SIGNAL_STACK), .ss_size = SIGNAL_STACK}, NULL);
  struct sigaction action = {.sa_handler = report_and_die, .sa_flags = SA_ONSTACK | SA_RESETHAND};
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) sigaction(fatal[i], &action, NULL);
  prepare_scheduler();
  prepare_search();
  prepare_race_check();
  prepare_atomics();
  prepare_memory();
}

static const Scenario *find_scenario(const char *name) {
  for (const Scenario *found = scenarios; found->name; found++)
    if (!strcmp(found->name, name)) return found;
  return NULL;
}

int main(int count, char **arguments) {
  if (count == 2 && !strcmp(arguments[1], "list")) {
    for (const Scenario *listed = scenarios; listed->name; listed++) puts(listed->name);
    return 0;
  }
  const char *command = count == 4 ? arguments[1] : "";
  program = arguments[0];
  scenario = *command ? find_scenario(arguments[2]) : NULL;
  narrating = !strcmp(command, "replay");
  uint64_t number = *command ? strtoull(arguments[3], NULL, 10) : 0;
  prepare();
  if (narrating && scenario) {
    run_path(run_scenario, arguments[3]);
  } else if (narrating && !strcmp(arguments[2], "random")) {
    run_random(run_random_program, number);
  } else if (!strcmp(command, "explore") && scenario) {
    uint64_t schedules = run_exhaustively(run_scenario, (unsigned)number);
    printf("%s: %lu schedules\n", scenario->name, schedules);
  } else if (!strcmp(command, "random")) {
    uint64_t first = strtoull(arguments[2], NULL, 10);
    for (uint64_t i = 0; i < number; i++) run_random(run_random_program, first + i);
    printf("random: %lu schedules from seed %lu\n", number, first);
  } else {
    fputs(usage, stderr);
    return 2;
  }
  return 0;
}
