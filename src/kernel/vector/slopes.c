/* Derivatives of pooled sums by the right patches. For every kernel, that of k(a, b) by b is
 * pull * a + stretch * b with two scalars, so a tile takes the products of sums.c, a map from them
 * to the pulls, and a second product of the same size. */
#include "base/blas.h"
#include "kernel/vector/formulas.h"
#include "kernel/vector/variant.h"

#include <string.h>

#if !PK_SINGLE

/* Below this gap, the direction from one unit patch to the other is mostly round-off. */
#define PARALLEL_GAP 1e-20

typedef struct slope_task {
    const pk_tiles *tiles;
    const double *shares;
    int64_t stride;
    double *out;
} slope_task;

PK_INLINE void store_block(const pk_tiles *tiles, measure what, int64_t first, int64_t right,
                           int columns, real *out)
{
    vec block[BLOCK_COLUMNS][PANEL_VECTORS];
    measure_block(tiles, what, left_panel(tiles, first), right_patch(tiles, right), columns,
                  UINT64_MAX, block);
    EACH (j, columns) {
        EACH_VECTOR (v)
            store(out + j * PANEL + v * LANES, block[j][v]);
    }
}

PK_INLINE void store_blocks(const pk_tiles *tiles, measure what, int64_t first, pk_range right,
                            real *out)
{
    int64_t j = 0;
    for (; j + BLOCK_COLUMNS <= right.count; j += BLOCK_COLUMNS)
        store_block(tiles, what, first, right.first + j, BLOCK_COLUMNS, out + j * PANEL);
    for (; j < right.count; j++)
        store_block(tiles, what, first, right.first + j, 1, out + j * PANEL);
}

/* Fills PANEL x right.count values. */
PK_APART void panel_products(const pk_tiles *tiles, bool distances, int64_t first, pk_range right,
                             real *out)
{
    if (distances)
        store_blocks(tiles, DISTANCE, first, right, out);
    else
        store_blocks(tiles, PRODUCT, first, right, out);
}

/* The derivative of ntk of unit patches by u. That of sqrt(s) s^n is (n + 1/2) s^n / sqrt(s). */
PK_INLINE void ntk_pulls(const vec *u, const column *mapped, vec out[PANEL_VECTORS])
{
    real series[NTK_TERMS];
    PK_UNROLL
    for (int n = 0; n < NTK_TERMS; n++)
        series[n] = (n + 0.5) * ntk_series[n];
    polynomials(series, 1, NTK_TERMS, mapped->gaps, out);
    EACH_VECTOR (v) {
        const vec gap = mapped->gaps[v], steep = vec_over_sqrt(out[v], gap);
        const vec even = 1 - (vec)((vec_bits)steep & (vec_bits)(gap > PARALLEL_GAP));
        out[v] = 1 + (vec)((vec_bits)even ^ sign_of(u[v]));
    }
}

PK_INLINE void load_shares(const slope_task *task, int64_t first, int64_t group, real out[PANEL])
{
    const double *shares = task->shares + group * task->stride + first;
    const double *weights = task->tiles->left_weights + first;
    const int64_t count = task->tiles->left.count - first;
    if (count >= PANEL)
        for (int i = 0; i < PANEL; i++)
            out[i] = shares[i] * weights[i];
    else
        for (int i = 0; i < PANEL; i++)
            out[i] = i < count ? shares[i] * weights[i] : 0;
}

/* Turns one panel's products into pulls in place, and adds to each right patch's stretch. */
PK_INLINE void map_to_pulls(const slope_task *task, formula kind, int64_t first, pk_range right,
                            real *products, int64_t stride, vec *stretches)
{
    const pk_tiles *tiles = task->tiles;
    const panel left = panel_at(tiles, first);
    const real gamma = tiles->kernel->gamma;
    real shares[PANEL] = {0};
    for (int64_t j = right.first; j < right.first + right.count; j++, products += stride) {
        if (j == right.first || tiles->right_groups[j] != tiles->right_groups[j - 1])
            load_shares(task, first, tiles->right_groups[j], shares);
        column mapped;
        vec u[PANEL_VECTORS], slopes[PANEL_VECTORS], stretch = stretches[j - right.first];
        EACH_VECTOR (v)
            u[v] = load(products + v * LANES);
        map_column(kind, left, j, u, &mapped);
        if (kind == NTK)
            ntk_pulls(u, &mapped, slopes);
        EACH_VECTOR (v) {
            const vec value = whole_sum(kind, mapped.values[v], 1);
            vec pull = load(shares + v * LANES);
            if (kind == NTK) {
                stretch += pull * (value - u[v] * slopes[v]);
                pull *= slopes[v];
            } else if (kind == INVERSE_POLYNOMIAL) {
                pull *= value * value;
            } else {
                pull *= 2 * gamma * value;
                stretch -= pull;
            }
            store(products + v * LANES, pull);
        }
        stretches[j - right.first] = stretch;
    }
}

PK_INLINE real sum_of_lanes(vec value)
{
    real sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += value[lane];
    return sum;
}

static void add_stretches(const slope_task *task, pk_range right, const vec *stretches)
{
    const int64_t length = task->tiles->kernel->length;
    for (int64_t j = 0; j < right.count; j++) {
        const real stretch = sum_of_lanes(stretches[j]);
        const real *patch = right_patch(task->tiles, right.first + j);
        for (int64_t c = 0; c < length; c++)
            task->out[(right.first + j) * length + c] += stretch * patch[c];
    }
}

/* partial[j * length + c] gains, lane by lane, value c of the panel times its pulls on patch j. */
PK_INLINE void add_pulls(const real *left, int64_t length, const real *pulls, int64_t count,
                         vec *restrict partial)
{
    for (int64_t j = 0; j < count; j++, pulls += PANEL, partial += length)
        for (int64_t c = 0; c < length; c++) {
            vec sum = partial[c];
            EACH_VECTOR (v)
                sum += load(left + c * PANEL + v * LANES) * load(pulls + v * LANES);
            partial[c] = sum;
        }
}

PK_INLINE void slopes_of_short(const slope_task *task, formula kind)
{
    const pk_tiles *tiles = task->tiles;
    const int64_t length = tiles->kernel->length;
    vec partial[PK_SLOPE_CHUNK * PK_LONG_PATCH];
    for (int64_t j = 0; j < tiles->right.count; j += PK_SLOPE_CHUNK) {
        const pk_range right = {j, pk_min(PK_SLOPE_CHUNK, tiles->right.count - j)};
        vec stretches[PK_SLOPE_CHUNK] = {0};
        memset(partial, 0, (size_t)(right.count * length) * sizeof *partial);
        for (int64_t i = 0; i < tiles->left.count; i += PANEL) {
            panel_products(tiles, kind == GAUSSIAN_OF_DISTANCE, i, right, tiles->products);
            map_to_pulls(task, kind, i, right, tiles->products, PANEL, stretches);
            add_pulls(left_panel(tiles, i), length, tiles->products, right.count, partial);
        }
        for (int64_t c = 0; c < right.count * length; c++)
            task->out[j * length + c] += sum_of_lanes(partial[c]);
        add_stretches(task, right, stretches);
    }
}

PK_INLINE void slopes_of_long(const slope_task *task, formula kind)
{
    const pk_tiles *tiles = task->tiles;
    const int64_t length = tiles->kernel->length,
                  most = kind == GAUSSIAN_OF_DISTANCE ? PANEL : PK_LEFT_TILE;
    real *pulls = tiles->products;
    for (int64_t j = 0; j < tiles->right.count; j += PK_RIGHT_TILE) {
        const pk_range right = {j, pk_min(PK_RIGHT_TILE, tiles->right.count - j)};
        vec stretches[PK_RIGHT_TILE] = {0};
        for (int64_t top = 0; top < tiles->left.count; top += most) {
            const int64_t rows = pk_min(most, pk_ceil_div(tiles->left.count - top, PANEL) * PANEL);
            const real *left = left_panel(tiles, top);
            if (kind == GAUSSIAN_OF_DISTANCE)
                panel_products(tiles, true, top, right, pulls);
            else
                pk_dgemm('N', 'N', rows, right.count, length, 1, left, tiles->value_stride,
                         right_patch(tiles, j), length, 0, pulls, rows);
            for (int64_t i = 0; i < rows; i += PANEL)
                map_to_pulls(task, kind, top + i, right, pulls + i, rows, stretches);
            pk_dgemm('T', 'N', length, right.count, rows, 1, left, tiles->value_stride, pulls, rows,
                     1, task->out + j * length, length);
        }
        add_stretches(task, right, stretches);
    }
}

PK_INLINE void slopes_by(const slope_task *task, formula kind)
{
    if (task->tiles->kernel->length < PK_LONG_PATCH)
        slopes_of_short(task, kind);
    else
        slopes_of_long(task, kind);
}

void PK_IN_VARIANT(pk_add_slopes)(const pk_tiles *tiles, const double *shares, int64_t stride,
                                  double *out)
{
    const slope_task task = {tiles, shares, stride, out};
    const formula kind = formula_of(tiles);
    if (kind == NTK || kind == NTK_OF_ACUTE)
        slopes_by(&task, NTK);
    else if (kind == GAUSSIAN)
        slopes_by(&task, GAUSSIAN);
    else if (kind == GAUSSIAN_OF_DISTANCE)
        slopes_by(&task, GAUSSIAN_OF_DISTANCE);
    else
        slopes_by(&task, INVERSE_POLYNOMIAL);
}

#endif
