/* What every public function does first. */
#ifndef PK_API_ENTRY_H
#define PK_API_ENTRY_H

#include "base/error.h"

/* The caller's error may be NULL or uninitialised; the library needs a clear one. */
static inline pk_error *pk_entry_error(pk_error *given, pk_error *spare)
{
    pk_error *error = given ? given : spare;
    pk_error_clear(error);
    return error;
}

#endif
