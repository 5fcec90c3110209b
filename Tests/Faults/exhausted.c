/* Mapping fails for good, and every call and callback begins with the slabs full. */
#include "ballast.h"
#include "injection.h"
#include "shortage.h"

static void fill(void) {
  exempt_from = HEAP;
  fill_with_ballast();
  exempt_from = 0;
}

/* The heap comes before a new mapping, which would end the shortage of every kind of record. */
static void relieve(int refusals) {
  if (refusals > 20) exempt_from = HEAP;
  if (!drop_some_ballast(refusals)) exempt_from = EVERYTHING;
}

static const shortage full_slabs = {fill, relieve, stop_injecting, was_injected};
static resources denied;

static void prepare(void) {
  stow_ballast();
  inject(denied, 0, true);
}

static void perform_with_full_slabs(void) { perform_all(prepare, &full_slabs); }

TEST(exhausted_slabs) {
  denied = MAPPINGS;
  for_each_seed(6, perform_with_full_slabs);
}

TEST(exhausted_slabs_and_heap) {
  denied = MAPPINGS | HEAP;
  for_each_seed(3, perform_with_full_slabs);
}
