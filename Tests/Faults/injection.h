/* Makes libc fail. The suite is linked with --wrap for each function that gives a resource. */
#ifndef INJECTION_H
#define INJECTION_H

#include <stdbool.h>

typedef enum { HEAP = 1, MAPPINGS = 2, THREADS = 4, DESCRIPTORS = 8, EVERYTHING = 15 } resources;

/* Lets `spared` calls for these resources through. Then fails one, or all the rest. */
void inject(resources chosen, long spared, bool for_good);
void stop_injecting(void);
/* This thread's calls for these are neither counted nor failed. */
extern _Thread_local resources exempt_from;
bool was_injected(void);

/* Too long for the core's slabs, and of a size that nothing else has. */
const char *long_text(void);
long live_copies_of_long_text(void);

#endif
