#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

pk_status pk_fail(pk_error *error, pk_status status, const char *format, ...)
{
    if (!pk_ok(error))
        return error->status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return status;
}

pk_status pk_error_locate(pk_error *error, const char *format, ...)
{
    if (pk_ok(error))
        return PK_OK;
    const pk_error cause = *error;
    char place[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    pk_error_clear(error);
    return pk_fail(error, cause.status, "%s: %s", place, cause.message);
}
