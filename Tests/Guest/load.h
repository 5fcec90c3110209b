/* Threads that keep every lock of the runtime's busy, while the test forks or exits. */
#ifndef LOAD_H
#define LOAD_H

/* Returns once the load is under way. A body of the load's fails the test if it runs in a child. */
void start_load(void);
/* Checks that none of the load's completions was lost. */
void stop_load(void);

#endif
