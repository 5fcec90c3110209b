/* A clock that a test can move forward. It stands in for libc's clock_gettime and syscall, which
 * are how the core reads the time and sleeps.
 *
 * Real time still passes, since the pool needs that to notice blocked bodies. So tests use times
 * far above their own limit, such as an hour: then only clock_advance can bring them about.
 */
#ifndef CLOCK_H
#define CLOCK_H

#include <stdint.h>

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE };

/* Returns once every thread that was asleep until a deadline has been woken to see the change. */
void clock_advance(int64_t milliseconds);
/* How many threads are asleep until a deadline. */
int clock_sleepers(void);

#endif
