/* Fails the first call for a resource, then the second, and so on until none is left to fail. */
#include <stdlib.h>

#include "injection.h"
#include "shortage.h"

enum { NO_FAULT_WAS_REACHED = 77 };

static void end_exemption(void) { exempt_from = 0; }
static void exempt(int refusals) { exempt_from = EVERYTHING; }

static const shortage injected = {end_exemption, exempt, stop_injecting, was_injected};

static resources chosen_resources;
static bool fails_for_good;
static long faults_reached;

static void fail_each_in_turn(performance chosen) {
  for (long spared = 0;; spared++, faults_reached++) {
    pid_t child = fork_child();
    if (child == 0) {
      inject(chosen_resources, spared, fails_for_good);
      perform(chosen, &injected);
      exit(was_injected() ? 0 : NO_FAULT_WAS_REACHED);
    }
    int outcome = child_outcome(child, NULL);
    if (outcome == NO_FAULT_WAS_REACHED) return;
    check_outcome(chosen, spared, outcome);
  }
}

static void sweep(resources chosen, bool for_good) {
  chosen_resources = chosen;
  fails_for_good = for_good;
  for_each_performance(fail_each_in_turn);
  CHECK(faults_reached > 0);
}

TEST(failing_each_allocation_once) { sweep(HEAP, false); }
TEST(failing_each_allocation_for_good) { sweep(HEAP, true); }
TEST(failing_each_mapping_once) { sweep(MAPPINGS, false); }
TEST(failing_each_mapping_for_good) { sweep(MAPPINGS, true); }
TEST(failing_each_thread_once) { sweep(THREADS, false); }
TEST(failing_each_thread_for_good) { sweep(THREADS, true); }
TEST(failing_each_descriptor_once) { sweep(DESCRIPTORS, false); }
TEST(failing_each_descriptor_for_good) { sweep(DESCRIPTORS, true); }
TEST(failing_everything_for_good) { sweep(EVERYTHING, true); }

static void arm_at_random(void) {
  end_exemption();
  inject(EVERYTHING, chance(4), chance(2));
}

static void fail_at_random(void) {
  static const shortage fickle = {arm_at_random, exempt, stop_injecting, was_injected};
  perform_all(arm_at_random, &fickle);
}

TEST(failing_at_random) { for_each_seed(5, fail_at_random); }
