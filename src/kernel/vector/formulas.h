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

/* What map_column leaves out: once for a sum, it costs less than for every value. */
PK_INLINE real factor_of(formula kind)
{
    return kind == NTK || kind == NTK_OF_ACUTE ? 2 : 1;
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
} panel;

/* The error of ntk is about 0.23 du / sqrt(gap), and the round-off du grows as the root of the
 * length. */
PK_INLINE panel panel_at(const pk_tiles *tiles, int64_t first)
{
    return (panel){tiles, left_panel(tiles, first), (const real *)tiles->left.exponents + first,
                   (real)(PK_LOG2_E * tiles->kernel->gamma),
                   (real)(BY_PRECISION(1e-7, 2e-6) * (double)pk_min(tiles->kernel->length, 5000))};
}

typedef struct column {
    vec products[PANEL_VECTORS], values[PANEL_VECTORS];
    vec gaps[PANEL_VECTORS]; /* ntk only */
} column;

/* 1 - |u| for unit patches with inner products u. The square root that follows would magnify the
 * round-off of u where it is near 1 or -1, so there it is half a squared distance instead. */
PK_INLINE void ntk_gaps(bool acute, panel left, int64_t right, const real *products,
                        vec gaps[PANEL_VECTORS])
{
    EACH_VECTOR (v) {
        const vec u = load(products + v * LANES);
        gaps[v] = 1 - (acute ? u : vec_abs(u));
    }
    const vec least = vec_min(vec_min(gaps[0], gaps[1]), vec_min(gaps[2], gaps[3]));
    if (__builtin_expect(!any_below(least, left.near), 1))
        return;
    const real *patch = right_patch(left.tiles, right), *values = left.patches;
    vec squares[PANEL_VECTORS] = {0};
    products = read_afresh(products);
    for (int64_t c = 0; c < left.tiles->kernel->length; c++, values += left.tiles->value_stride) {
        EACH_VECTOR (v) {
            const vec_bits sign = sign_of(load(products + v * LANES));
            const vec turned = (vec)((vec_bits)splat(patch[c]) ^ sign);
            const vec apart = load(values + v * LANES) - turned;
            squares[v] += apart * apart;
        }
    }
    EACH_VECTOR (v)
        gaps[v] = squares[v] / 2 + BY_PRECISION(DBL_MIN, FLT_MIN); /* never 0, for panel_sqrt */
}

PK_INLINE void map_column(formula kind, panel left, int64_t right, const real *products,
                          column *out)
{
    vec *u = out->products, *values = out->values;
    EACH_VECTOR (v)
        u[v] = load(products + v * LANES);
    switch (kind) {
    case NTK:
    case NTK_OF_ACUTE:
        ntk_gaps(kind == NTK_OF_ACUTE, left, right, products, out->gaps);
        half_ntk_of_units(kind == NTK_OF_ACUTE, products, out->gaps, values);
        break;
    case GAUSSIAN:
        EACH_VECTOR (v)
            values[v] = 2 * left.rate * u[v] + (load(left.exponents + v * LANES) +
                                                ((const real *)left.tiles->right.exponents)[right]);
        powers_of_two(values);
        break;
    case GAUSSIAN_OF_DISTANCE:
        EACH_VECTOR (v)
            values[v] = -left.rate * u[v];
        powers_of_two(values);
        break;
    case INVERSE_POLYNOMIAL:
        EACH_VECTOR (v)
            values[v] = 1 / (2 - u[v]);
        break;
    }
}

#endif
