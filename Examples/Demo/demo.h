#ifndef DEMO_H
#define DEMO_H

#include <oprun.h>
#include <stdbool.h>

/* work.c: the three kinds of operation. */

/* Async operations keep their timers on `loop`. Each operation takes about `duration_ms`. */
void work_configure(oprun_queue *loop, int duration_ms);
oprun_op *work_sync(void);
oprun_op *work_async(void);
oprun_op *work_failing(void);

/* board.c: what is shown. All of it runs on the main thread, so it needs no lock. */

/* A live board is painted by board_draw. Any other prints a line for each event. */
void board_open(oprun_queue *loop, bool live);
/* Gives `op` a row, and follows it to its end. */
void board_watch(oprun_op *op, bool is_child);
void board_draw(const char *heading);
void board_close(void);

#endif
