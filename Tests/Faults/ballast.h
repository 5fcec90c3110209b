/* Most records come from the core's slabs, which seldom call mmap. To make each kind run out at
 * each place that needs it, the slabs are filled with records that do nothing. */
#ifndef BALLAST_H
#define BALLAST_H

#include <stdbool.h>

/* Lays in some of every kind. Call it while mapping still works. */
void stow_ballast(void);
/* Takes all the records that are free, but by chance leaves one or two. Mapping must fail. */
void fill_with_ballast(void);
/* Frees one record of a random kind. False once that has been tried enough. */
bool drop_some_ballast(int refusals);

#endif
