/* Small arithmetic shared by all folders. */
#ifndef PK_BASE_NUMBERS_H
#define PK_BASE_NUMBERS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define PK_MIB 1048576.0

typedef struct pk_range {
    int64_t first, count;
} pk_range;

static inline int64_t pk_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t pk_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t pk_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* How many items of this cost fit the budget: at least 1, at most `most`. */
static inline int64_t pk_affordable(double budget, double cost, int64_t most)
{
    return (int64_t)fmax(1, fmin(floor(budget / cost), (double)most));
}

/* Part `part` of [0, count) cut into `parts` runs whose lengths differ by at most 1. */
static inline pk_range pk_split(int64_t count, int64_t parts, int64_t part)
{
    const int64_t each = count / parts, extra = count % parts;
    return (pk_range){part * each + pk_min(part, extra), each + (part < extra)};
}

static inline double pk_dot(int64_t count, const double *a, const double *b)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The Euclidean norm, also where the squares would overflow or underflow. */
static inline double pk_norm(int64_t count, const double *a)
{
    const double squares = pk_dot(count, a, a);
    if (squares > 1e-280 && squares < 1e280)
        return sqrt(squares);
    const double scale = squares > 1 ? 0x1p-600 : 0x1p600;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (a[i] * scale) * (a[i] * scale);
    return sqrt(sum) / scale;
}

static inline bool pk_all_finite(int64_t count, const double *values)
{
    double zero = 0;
#pragma omp simd reduction(+ : zero)
    for (int64_t i = 0; i < count; i++)
        zero += values[i] * 0; /* NaN exactly when a value is not finite */
    return zero == 0;
}

/* `from` is rows x columns, column-major; `to` becomes columns x rows. */
static inline void pk_transpose(int64_t rows, int64_t columns, const double *from, double *to)
{
    for (int64_t top = 0; top < rows; top += 16)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = top; i < pk_min(top + 16, rows); i++)
                to[j + i * columns] = from[i + j * rows];
}

#endif
