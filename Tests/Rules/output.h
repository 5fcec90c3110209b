/* Catches what the runtime writes, and hands it to other programs. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include <oprun.h>

#include "harness.h"

#define HOLDS(text, part) check_holds(HERE, text, part, true)
#define LACKS(text, part) check_holds(HERE, text, part, false)

/* A new empty file with no name. Other programs inherit it. */
int scratch_file(void);
/* All that a file holds, which has no null byte. This and the texts below last until exit. */
const char *contents(int file);
const char *written_by(oprun_code (*writer)(int32_t fd));
/* The output and errors of a shell command that is given `input`, and must succeed. */
const char *piped(const char *input, const char *command);
/* Runs the present test in a new process, with `setting` in its environment. */
const char *run_again_with(const char *setting);
bool is_running_again(void);

/* Fails unless the text is UTF-8 with no control character but the newline. */
void check_printable(const char *text);
int occurrences(const char *text, const char *part);
void check_holds(const char *place, const char *text, const char *part, bool expected);

/* Names that would break out of a careless dump, graph or trace. Each holds "odd". */
enum { ODD_NAME_COUNT = 12 };
extern const char *const odd_names[ODD_NAME_COUNT];

#endif
