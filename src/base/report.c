#include "base/report.h"

#include <stdarg.h>
#include <stdio.h>

PK_PRINTF(3, 0)
static void tell(void (*listener)(void *, const char *), void *context, const char *format,
                 va_list arguments)
{
    if (!listener)
        return;
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    listener(context, message);
}

void pk_warn(const pk_reporter *reporter, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(reporter->warning, reporter->context, format, arguments);
    va_end(arguments);
}

void pk_note(const pk_reporter *reporter, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    tell(reporter->note, reporter->context, format, arguments);
    va_end(arguments);
}

void pk_progress(const pk_reporter *reporter, const char *task, const char *unit, double done,
                 double total)
{
    if (reporter->progress)
        reporter->progress(reporter->context, task, unit, done, total);
}
