/* Pooled sums of kernel values. Inner products for a panel go to a buffer in the L1 cache (or come
 * from BLAS, for long patches); each is then mapped and added in registers, and never stored. */
#include "base/blas.h"
#include "kernel/vector/formulas.h"
#include "kernel/vector/variant.h"

/* The products of the panel that starts at left patch `first` with a range of right patches. */
typedef struct strip {
    int64_t first;
    pk_range right;
    const real *products;
    int64_t stride;
} strip;

PK_INLINE void add_to_column(const pk_tiles *tiles, int64_t first, const vec sums[PANEL_VECTORS],
                             double *restrict out)
{
    real lanes[PANEL];
    EACH_VECTOR (v)
        store(lanes + v * LANES, sums[v]);
    const double *restrict weights = tiles->left_weights + first;
    if (first + PANEL <= tiles->left.count) {
#pragma omp simd
        for (int i = 0; i < PANEL; i++)
            out[first + i] += weights[i] * lanes[i];
    } else {
        for (int i = 0; i < tiles->left.count - first; i++)
            out[first + i] += weights[i] * lanes[i];
    }
}

PK_INLINE void map_and_add(const pk_tiles *tiles, formula kind, strip at, double *out,
                           int64_t stride)
{
    const panel left = panel_at(tiles, at.first);
    const real *weights = tiles->right_weights;
    const int64_t *groups = tiles->right_groups, end = at.right.first + at.right.count;
    for (int64_t j = at.right.first; j < end;) {
        const int64_t group = groups[j];
        vec sums[PANEL_VECTORS] = {0};
        for (; j < end && groups[j] == group; j++, at.products += at.stride) {
            column mapped;
            map_column(kind, left, j, at.products, &mapped);
            EACH_VECTOR (v)
                sums[v] += weights[j] * mapped.values[v];
        }
        EACH_VECTOR (v)
            sums[v] *= factor_of(kind);
        add_to_column(tiles, at.first, sums, out + group * stride);
    }
}

/* Each call has a constant formula, so that the compiler builds a loop without branches for it. */
PK_APART void map_strip(const pk_tiles *tiles, formula kind, const strip *at, double *out,
                        int64_t stride)
{
    if (kind == NTK)
        map_and_add(tiles, NTK, *at, out, stride);
    else if (kind == NTK_OF_ACUTE)
        map_and_add(tiles, NTK_OF_ACUTE, *at, out, stride);
    else if (kind == GAUSSIAN)
        map_and_add(tiles, GAUSSIAN, *at, out, stride);
    else if (kind == GAUSSIAN_OF_DISTANCE)
        map_and_add(tiles, GAUSSIAN_OF_DISTANCE, *at, out, stride);
    else
        map_and_add(tiles, INVERSE_POLYNOMIAL, *at, out, stride);
}

static bool panel_is_blank(const pk_tiles *tiles, int64_t first)
{
    for (int i = 0; i < PANEL; i++)
        if (tiles->left_weights[first + i] != 0)
            return false;
    return true;
}

static void sum_in_registers(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
{
    for (int64_t i = 0; i < tiles->left.count; i += PANEL) {
        if (panel_is_blank(tiles, i))
            continue;
        for (int64_t j = 0; j < tiles->right.count; j += PK_RIGHT_CHUNK) {
            const pk_range right = {j, pk_min(PK_RIGHT_CHUNK, tiles->right.count - j)};
            panel_products(tiles, kind == GAUSSIAN_OF_DISTANCE, i, right, tiles->products);
            map_strip(tiles, kind, &(strip){i, right, tiles->products, PANEL}, out, stride);
        }
    }
}

static void sum_through_blas(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
{
    const int64_t length = tiles->kernel->length;
    const int64_t lanes = pk_ceil_div(tiles->left.count, PANEL) * PANEL;
    real *products = tiles->products;
    for (int64_t j = 0; j < tiles->right.count; j += PK_GEMM_RIGHT)
        for (int64_t top = 0; top < lanes; top += PK_GEMM_LEFT) {
            const pk_range right = {j, pk_min(PK_GEMM_RIGHT, tiles->right.count - j)};
            const int64_t rows = pk_min(PK_GEMM_LEFT, lanes - top);
            BY_PRECISION(pk_dgemm, pk_sgemm)
            ('N', 'N', rows, right.count, length, 1, left_panel(tiles, top), tiles->value_stride,
             right_patch(tiles, j), length, 0, products, rows);
            for (int64_t i = 0; i < rows; i += PANEL)
                map_strip(tiles, kind, &(strip){top + i, right, products + i, rows}, out, stride);
        }
}

void PK_IN_VARIANT(pk_add_sums)(const pk_tiles *tiles, double *out, int64_t stride)
{
    const formula kind = formula_of(tiles);
    if (tiles->kernel->length >= PK_LONG_PATCH && kind != GAUSSIAN_OF_DISTANCE)
        sum_through_blas(tiles, kind, out, stride);
    else
        sum_in_registers(tiles, kind, out, stride);
}
