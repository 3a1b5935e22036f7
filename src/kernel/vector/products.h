/* Inner products and distances between one panel of left patches and some right patches. */
#ifndef PK_KERNEL_VECTOR_PRODUCTS_H
#define PK_KERNEL_VECTOR_PRODUCTS_H

#include "kernel/engine.h"
#include "kernel/vector/simd.h"

PK_INLINE const real *left_panel(const pk_tiles *tiles, int64_t first)
{
    return (const real *)tiles->left.values + first / PANEL * tiles->panel_stride;
}

PK_INLINE const real *right_patch(const pk_tiles *tiles, int64_t index)
{
    return (const real *)tiles->right.values + index * tiles->kernel->length;
}

/* Sums for this many right patches fill three quarters of the registers. */
enum { MOST_COLUMNS = VECTOR_BYTES == 64 ? 6 : 3 };

/* A PANEL x `columns` block that stays in registers: squared distances, or inner products. */
PK_INLINE void register_block(const pk_tiles *tiles, bool distances, int columns, const real *left,
                              const real *right, real *out)
{
    const int64_t length = tiles->kernel->length, stride = tiles->value_stride;
    vec sums[MOST_COLUMNS][PANEL_VECTORS] = {0};
    for (int64_t c = 0; c < length; c++, left += stride) {
        EACH_VECTOR (v) {
            const vec a = pinned(load(left + v * LANES));
            PK_UNROLL
            for (int j = 0; j < columns; j++) {
                const real b = right[c + j * length];
                sums[j][v] += distances ? (a - b) * (a - b) : a * b;
            }
        }
    }
    PK_UNROLL
    for (int j = 0; j < columns; j++) {
        EACH_VECTOR (v)
            store(out + (j * PANEL_VECTORS + v) * LANES, sums[j][v]);
    }
}

/* Fills PANEL x right.count values. A difference needs a register of its own, hence fewer columns.
 */
PK_INLINE void register_blocks(const pk_tiles *tiles, bool distances, int64_t first, pk_range right,
                               real *out)
{
    const int columns = distances ? 2 * MOST_COLUMNS / 3 : MOST_COLUMNS;
    const real *left = left_panel(tiles, first);
    int64_t j = 0;
    for (; j + columns <= right.count; j += columns)
        register_block(tiles, distances, columns, left, right_patch(tiles, right.first + j),
                       out + j * PANEL);
    for (; j < right.count; j++)
        register_block(tiles, distances, 1, left, right_patch(tiles, right.first + j),
                       out + j * PANEL);
}

PK_APART void panel_products(const pk_tiles *tiles, bool distances, int64_t first, pk_range right,
                             real *out)
{
    if (distances)
        register_blocks(tiles, true, first, right, out);
    else
        register_blocks(tiles, false, first, right, out);
}

#endif
