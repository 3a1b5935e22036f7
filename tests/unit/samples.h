/* Seeded test data, the same on every rank and every machine. */
#ifndef PK_TESTS_SAMPLES_H
#define PK_TESTS_SAMPLES_H

#include "base/memory.h"
#include "base/random.h"

/* Zeroed; a test has nothing better to do without memory than to stop. */
static inline double *test_zeros(int64_t count)
{
    double *values = pk_doubles(count, &(pk_error){0});
    if (!values)
        abort();
    return values;
}

/* Uniform on [-1, 1). */
static inline double test_draw(int64_t seed, int64_t index)
{
    return 2 * pk_draw_uniform(pk_draw_key(seed, PK_DRAW_PROBE), index) - 1;
}

static inline double *test_draws(int64_t seed, int64_t count)
{
    double *values = test_zeros(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = test_draw(seed, i);
    return values;
}

/* The larger of two errors. Unlike fmax, it does not let a NaN pass. */
static inline double test_worse(double so_far, double error)
{
    return isnan(error) ? INFINITY : fmax(so_far, fabs(error));
}

static inline double test_distance(int64_t count, const double *a, const double *b)
{
    double worst = 0;
    for (int64_t i = 0; i < count; i++)
        worst = test_worse(worst, a[i] - b[i]);
    return worst;
}

#endif
