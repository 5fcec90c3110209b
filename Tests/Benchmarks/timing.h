// Clocks and percentiles for the C benchmarks.
#pragma once
#include <stdlib.h>
#include <time.h>

static inline double clock_ns(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static inline double now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

static inline int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Sorts the samples.
static inline double percentile(double *samples, long count, int percent) {
  qsort(samples, count, sizeof *samples, ascending);
  return samples[count * percent / 100];
}
