/* The kernels as functions of one panel's products with one right patch. */
#ifndef PK_KERNEL_VECTOR_FORMULAS_H
#define PK_KERNEL_VECTOR_FORMULAS_H

#include "kernel/vector/functions.h"
#include "kernel/vector/products.h"

#include <float.h>

#define PK_LOG2_E 1.4426950408889634

typedef enum formula {
    NTK,
    NTK_OF_ACUTE, /* no value is negative, as in raw images, so neither is any product */
    GAUSSIAN,
    GAUSSIAN_OF_DISTANCE,
    INVERSE_POLYNOMIAL
} formula;

/* Turns a weighted sum of map_column's values into that of the kernel's. Done once for a sum, this
 * costs less than for every value. `weight` is the sum of the weights. */
PK_INLINE vec whole_sum(formula kind, vec sum, real weight)
{
    if (kind == NTK_OF_ACUTE && !HAS_PIECES)
        sum += weight;
    return kind == NTK || kind == NTK_OF_ACUTE ? 2 * sum : sum;
}

PK_INLINE measure measure_of(formula kind)
{
    return kind == NTK_OF_ACUTE ? GAP : kind == GAUSSIAN_OF_DISTANCE ? DISTANCE : PRODUCT;
}

PK_INLINE formula formula_of(const pk_tiles *tiles)
{
    const pk_kernel *kernel = tiles->kernel;
    if (kernel->type == PK_KERNEL_NTK)
        return tiles->left.has_negative || tiles->right.has_negative ? NTK : NTK_OF_ACUTE;
    if (kernel->type != PK_KERNEL_GAUSSIAN)
        return INVERSE_POLYNOMIAL;
    /* Far from the origin, |z|^2 + |x|^2 - 2 <z, x> would cancel too much for the exponent. */
    const double squares = tiles->left.largest_square + tiles->right.largest_square;
    const double growth = kernel->gamma * squares * sqrt((double)kernel->length);
    return growth < BY_PRECISION(1000, 200) ? GAUSSIAN : GAUSSIAN_OF_DISTANCE;
}

/* What the formulas need of a panel beside its products. */
typedef struct panel {
    const pk_tiles *tiles;
    const real *patches, *exponents;
    real rate; /* gamma, for powers of two */
    real near; /* the gap below which ntk takes a distance */
    real least_for_pieces;
    pk_traits traits;
} panel;

/* The error of ntk is about 0.23 du / sqrt(gap), and the round-off du grows as the root of the
 * length. */
PK_INLINE panel panel_at(const pk_tiles *tiles, int64_t first)
{
    const double near = BY_PRECISION(1e-7, 2e-6) * (double)pk_min(tiles->kernel->length, 5000);
    return (panel){.tiles = tiles,
                   .patches = left_panel(tiles, first),
                   .exponents = (const real *)tiles->left.exponents + first,
                   .rate = (real)(PK_LOG2_E * tiles->kernel->gamma),
                   .near = (real)near,
                   .least_for_pieces =
                       (real)(near > PK_LEAST_PIECE_GAP ? near : PK_LEAST_PIECE_GAP),
                   .traits = tiles->left.traits[first / PANEL]};
}

typedef struct column {
    vec values[PANEL_VECTORS];
    vec gaps[PANEL_VECTORS]; /* ntk only */
} column;

/* Half the squared distances to the right patch, or to its negative where u is negative. */
PK_INLINE void gaps_by_distance(bool acute, panel left, int64_t right, const vec *u, vec *gaps)
{
    const real *patch = right_patch(left.tiles, right), *values = left.patches;
    vec squares[PANEL_VECTORS] = {0};
    for (int64_t c = 0; c < left.tiles->kernel->length; c++, values += left.tiles->value_stride) {
        EACH_VECTOR (v) {
            const vec_bits sign = acute ? (vec_bits){0} : sign_of(u[v]);
            const vec apart = load(values + v * LANES) - (vec)((vec_bits)splat(patch[c]) ^ sign);
            squares[v] += apart * apart;
        }
    }
    EACH_VECTOR (v)
        gaps[v] = squares[v] / 2 + BY_PRECISION(DBL_MIN, FLT_MIN); /* never 0, for scaled_sqrt */
}

PK_INLINE vec least_of(const vec *gaps)
{
    return vec_min(vec_min(gaps[0], gaps[1]), vec_min(gaps[2], gaps[3]));
}

/* ntk of unit patches goes as the root of the gap 1 - |u|. That would magnify the round-off of u
 * where it is near 1 or -1, so there the gap comes from a distance instead. */
PK_INLINE void map_ntk(bool acute, panel left, int64_t right, const vec *measures, column *out)
{
    vec *gaps = out->gaps;
    EACH_VECTOR (v)
        gaps[v] = acute ? measures[v] : 1 - vec_abs(measures[v]);
    const vec least = least_of(gaps);
#if HAS_PIECES
    if (__builtin_expect(!any_below(least, left.least_for_pieces), 1)) {
        half_ntk_by_pieces(left.tiles->pieces, acute, measures, gaps, out->values);
        return;
    }
#endif
    if (__builtin_expect(any_below(least, left.near), 0))
        gaps_by_distance(acute, left, right, measures, gaps);
    half_ntk_by_series(acute, measures, gaps, out->values);
}

/* `measures` are those that measure_of names. */
PK_INLINE void map_column(formula kind, panel left, int64_t right, const vec *measures, column *out)
{
    vec *values = out->values;
    switch (kind) {
    case NTK:
    case NTK_OF_ACUTE:
        map_ntk(kind == NTK_OF_ACUTE, left, right, measures, out);
        break;
    case GAUSSIAN:
        EACH_VECTOR (v)
            values[v] =
                2 * left.rate * measures[v] + (load(left.exponents + v * LANES) +
                                               ((const real *)left.tiles->right.exponents)[right]);
        powers_of_two(values);
        break;
    case GAUSSIAN_OF_DISTANCE:
        EACH_VECTOR (v)
            values[v] = -left.rate * measures[v];
        powers_of_two(values);
        break;
    case INVERSE_POLYNOMIAL:
        EACH_VECTOR (v)
            values[v] = 1 / (2 - measures[v]);
        break;
    }
}

#endif
