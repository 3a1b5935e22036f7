/* Errors. A pk_error keeps the first failure, so a run of calls can be checked once at its end. */
#ifndef PK_BASE_ERROR_H
#define PK_BASE_ERROR_H

#include <patchkern.h>
#include <stdbool.h>
#include <stddef.h>

#define PK_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define PK_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Records a failure unless there is one already. Returns the recorded status. */
PK_PRINTF(3, 4) pk_status pk_fail(pk_error *error, pk_status status, const char *format, ...);

/* Puts "<where>: " before the message of a failure; does nothing without one. */
PK_PRINTF(2, 3) pk_status pk_error_locate(pk_error *error, const char *format, ...);

static inline bool pk_ok(const pk_error *error)
{
    return error->status == PK_OK;
}

static inline void pk_error_clear(pk_error *error)
{
    error->status = PK_OK;
    error->message[0] = '\0';
}

#endif
