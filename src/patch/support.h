/* Where a patch is not zero. Inner products skip the other places. */
#ifndef PK_PATCH_SUPPORT_H
#define PK_PATCH_SUPPORT_H

#include <stdbool.h>
#include <stdint.h>

/* Bit c mod 64 is set for each value c that is not zero. */
static inline uint64_t pk_support(int64_t length, const double *patch)
{
    uint64_t support = 0;
    for (int64_t c = 0; c < length; c++)
        support |= (uint64_t)(patch[c] != 0) << (c & 63);
    return support;
}

static inline bool pk_support_has(uint64_t support, int64_t c)
{
    return support >> (c & 63) & 1;
}

#endif
