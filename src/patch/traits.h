/* Two traits of a patch that let the kernels do less work for the same result. */
#ifndef PK_PATCH_TRAITS_H
#define PK_PATCH_TRAITS_H

#include "base/numbers.h"

/* Bit c mod 64 is set for each value c that is not zero. Inner products skip the rest. */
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

enum { PK_TILT_UNIT = 1024, PK_MOST_TILT = 2 * PK_TILT_UNIT };

/* The distance from a patch's direction to that of a flat patch, rounded up. Two directions are no
 * further apart than the sum of their tilts, and most patches of a natural image are nearly flat.
 */
static inline int pk_tilt(int64_t length, const double *patch, double norm)
{
    double sum = 0;
    for (int64_t c = 0; c < length; c++)
        sum += patch[c];
    const double square = 2 - 2 * sum / (norm * sqrt((double)length));
    return fabs(square) < 4 ? 1 + (int)(PK_TILT_UNIT * sqrt(fabs(square))) : PK_MOST_TILT;
}

/* Bounds for one patch or several: none has a larger support or tilt. */
typedef struct pk_traits {
    uint64_t support;
    int tilt;
} pk_traits;

#define PK_ANY_TRAITS ((pk_traits){UINT64_MAX, PK_MOST_TILT})

#endif
