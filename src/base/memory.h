/* Checked allocation. Release everything with free(). */
#ifndef PK_BASE_MEMORY_H
#define PK_BASE_MEMORY_H

#include "base/error.h"

#include <stdlib.h>

/* Zeroed. NULL only on failure, which is recorded; a count of 0 is fine. */
void *pk_alloc(int64_t count, size_t size, pk_error *error);

/* As pk_alloc, but uninitialised and on a cache line. */
void *pk_alloc_aligned(int64_t count, size_t size, pk_error *error);

/* Returns the block, moved if need be so that it holds `count` items. After a failure it returns
 * the old block and leaves *capacity as it was. */
void *pk_grow(void *block, int64_t *capacity, int64_t count, size_t size, pk_error *error);

char *pk_strdup(const char *text, pk_error *error);

static inline double *pk_doubles(int64_t count, pk_error *error)
{
    return pk_alloc(count, sizeof(double), error);
}

#endif
