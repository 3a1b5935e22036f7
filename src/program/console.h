/* Warnings, notes and progress on stderr: a bar on a terminal, a line now and then in a log. */
#ifndef PK_PROGRAM_CONSOLE_H
#define PK_PROGRAM_CONSOLE_H

#include "base/report.h"

typedef struct pk_console {
    bool terminal, bar_is_showing;
    const char *task;
    double started, first_done, shown;
} pk_console;

/* A quiet console shows warnings only. The reporter borrows the console. */
pk_reporter pk_console_open(pk_console *console, bool quiet);

/* Takes the bar away, so that something else can be printed. */
void pk_console_clear(pk_console *console);

#endif
