/* Inner products and distances between one panel of left patches and some right patches. */
#ifndef PK_KERNEL_VECTOR_PRODUCTS_H
#define PK_KERNEL_VECTOR_PRODUCTS_H

#include "kernel/engine.h"
#include "kernel/vector/simd.h"

#define PK_LOG2_E 1.4426950408889634

PK_INLINE const real *left_panel(const pk_tiles *tiles, int64_t first)
{
    return (const real *)tiles->left.values + first / PANEL * tiles->panel_stride;
}

PK_INLINE const real *right_patch(const pk_tiles *tiles, int64_t index)
{
    return (const real *)tiles->right.values + index * tiles->kernel->length;
}

/* A PANEL x `columns` block that stays in registers: squared distances, or inner products. */
PK_INLINE void register_block(const pk_tiles *tiles, bool distances, int columns, const real *left,
                              const real *right, real *out)
{
    const int64_t length = tiles->kernel->length, stride = tiles->value_stride;
    vec sums[3][PANEL_VECTORS] = {0};
    for (int64_t c = 0; c < length; c++, left += stride) {
        PK_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++) {
            const vec a = load_once(left + (int64_t)v * LANES);
            PK_UNROLL
            for (int j = 0; j < columns; j++) {
                const real b = right[c + j * length];
                sums[j][v] += distances ? (a - b) * (a - b) : a * b;
            }
        }
    }
    PK_UNROLL
    for (int j = 0; j < columns; j++) {
        PK_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++)
            store(out + (int64_t)(j * PANEL_VECTORS + v) * LANES, sums[j][v]);
    }
}

/* Fills PANEL x right.count values. A difference needs a register of its own, hence fewer columns.
 */
PK_INLINE void panel_products(const pk_tiles *tiles, bool distances, int64_t first, pk_range right,
                              real *out)
{
    const int columns = distances ? 2 : 3;
    const real *left = left_panel(tiles, first);
    int64_t j = 0;
    for (; j + columns <= right.count; j += columns)
        register_block(tiles, distances, columns, left, right_patch(tiles, right.first + j),
                       out + j * PANEL);
    for (; j < right.count; j++)
        register_block(tiles, distances, 1, left, right_patch(tiles, right.first + j),
                       out + j * PANEL);
}

/* 1 - |u| for unit patches with inner products u. The square root that follows would magnify the
 * round-off of u where it is near 1 or -1, so there it is half a squared distance instead. */
PK_INLINE void ntk_gaps(const pk_tiles *tiles, const real *left, int64_t right, real near,
                        const vec u[PANEL_VECTORS], vec gaps[PANEL_VECTORS])
{
    PK_UNROLL
    for (int v = 0; v < PANEL_VECTORS; v++)
        gaps[v] = 1 - vec_abs(u[v]);
    if (__builtin_expect(
            !any_below(vec_min(vec_min(gaps[0], gaps[1]), vec_min(gaps[2], gaps[3])), near), 1))
        return;
    const real *patch = right_patch(tiles, right);
    vec squares[PANEL_VECTORS] = {0};
    for (int64_t c = 0; c < tiles->kernel->length; c++, left += tiles->value_stride) {
        PK_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++) {
            const vec turned = (vec)((vec_bits)splat(patch[c]) ^ sign_of(u[v]));
            const vec apart = load(left + (int64_t)v * LANES) - turned;
            squares[v] += apart * apart;
        }
    }
    PK_UNROLL
    for (int v = 0; v < PANEL_VECTORS; v++)
        gaps[v] = squares[v] / 2;
}

/* The gap below which ntk_gaps takes the distance. The error of k is about 0.23 du / sqrt(gap),
 * and the round-off du grows as the root of the length. */
PK_INLINE real ntk_near_gap(const pk_kernel *kernel)
{
    return (real)(BY_PRECISION(1e-7, 2e-6) * (double)pk_min(kernel->length, 5000));
}

/* Whether |z|^2 + |x|^2 - 2 <z, x> would cancel too much for the gaussian's exponent. */
PK_INLINE bool gaussian_needs_distances(const pk_tiles *tiles)
{
    const double squares = tiles->left.largest_square + tiles->right.largest_square;
    const double growth = tiles->kernel->gamma * squares * sqrt((double)tiles->kernel->length);
    return !(growth < BY_PRECISION(1000, 200));
}

#endif
