#include "program/console.h"

#include "base/machine.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAR_WIDTH = 16 };

void pk_console_clear(pk_console *console)
{
    if (console->bar_is_showing)
        fputs("\r\033[K", stderr);
    console->bar_is_showing = false;
}

static void show_warning(void *console, const char *message)
{
    pk_console_clear(console);
    fprintf(stderr, "patchkern: warning: %s\n", message);
}

static void show_note(void *console, const char *message)
{
    pk_console_clear(console);
    fprintf(stderr, "patchkern: %s\n", message);
}

static void show_progress(void *context, const char *task, const char *unit, double done,
                          double total)
{
    pk_console *self = context;
    const double now = pk_clock();
    if (task != self->task || done == 0) {
        pk_console_clear(self);
        *self = (pk_console){.terminal = self->terminal,
                             .task = task,
                             .started = now,
                             .first_done = done,
                             .shown = now};
    }
    /* In a log the first line comes early, and later ones ever more rarely. */
    const double elapsed = now - self->started,
                 pause = self->terminal ? 0.2 : fmin(fmax(self->shown - self->started, 2), 60);
    if (now - self->shown < pause || !(done > self->first_done && total > 0))
        return;
    self->shown = now;
    const double rate = (done - self->first_done) / elapsed, share = fmin(done / total, 1);
    if (self->terminal)
        fprintf(stderr, "\r%s [%-*.*s]", task, BAR_WIDTH, (int)(share * BAR_WIDTH),
                "################");
    else
        fprintf(stderr, "patchkern: %s:", task);
    fprintf(stderr, " %.0f%%, %.*g %s/s, %s left%s", floor(100 * share),
            rate < 1e5 && rate >= 1000 ? 4 + (rate >= 1e4) : 3, rate, unit,
            pk_format_seconds(fmax(total - done, 0) / rate).text, self->terminal ? "\033[K" : "\n");
    self->bar_is_showing = self->terminal;
}

/* A launcher hands its ranks a pipe for stderr, wherever its own goes; so ask about the parent's.
 */
static bool writes_to_terminal(void)
{
    const char *kind = getenv("TERM");
    if (!kind || strcmp(kind, "dumb") == 0)
        return false;
    if (isatty(STDERR_FILENO) || !getenv("OMPI_COMM_WORLD_RANK"))
        return isatty(STDERR_FILENO);
    char link[64], target[16] = {0};
    snprintf(link, sizeof link, "/proc/%ld/fd/2", (long)getppid());
    return readlink(link, target, sizeof target - 1) > 0 &&
           (strncmp(target, "/dev/pts/", 9) == 0 || strncmp(target, "/dev/tty", 8) == 0);
}

pk_reporter pk_console_open(pk_console *console, bool quiet)
{
    *console = (pk_console){.terminal = writes_to_terminal()};
    return (pk_reporter){console, show_warning, quiet ? NULL : show_note,
                         quiet ? NULL : show_progress};
}
