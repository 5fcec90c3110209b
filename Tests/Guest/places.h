/* Every place in which the runtime calls the program. */
#ifndef PLACES_H
#define PLACES_H

#include <stdbool.h>

typedef struct {
  const char *name;
  /* Whether the call comes on a worker, rather than on the thread that calls `visit`. */
  bool on_a_worker;
  void (*visit)(void);
} place;

/* For each place, in a process of its own, has the runtime call `action` there once, with more work
 * queued behind it. Then calls `afterwards`. That process must exit with `outcome`. A child that
 * `action` forks must not run that work, and reaches `afterwards` unless it began on a worker. */
void in_every_place(void (*action)(const place *), void (*afterwards)(void), int outcome);

#endif
