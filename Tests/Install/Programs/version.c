/* Prints the header's version, if its macros and the library agree on it. */
#include <oprun.h>
#include <stdio.h>

#if OPRUN_VERSION != OPRUN_VERSION_MAJOR * 10000 + OPRUN_VERSION_MINOR * 100 + OPRUN_VERSION_PATCH
#error "the version macros disagree"
#endif

int main(void) {
  printf("%d.%d.%d\n", OPRUN_VERSION_MAJOR, OPRUN_VERSION_MINOR, OPRUN_VERSION_PATCH);
  return oprun_version() != OPRUN_VERSION;
}
