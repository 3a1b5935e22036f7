/* Pooled sums of kernel values. Inner products for a panel go to a buffer in the L1 cache (or come
 * from BLAS, for long patches); each is then mapped and added in registers, and never stored. */
#include "base/blas.h"
#include "kernel/vector/functions.h"
#include "kernel/vector/products.h"
#include "kernel/vector/variant.h"

typedef enum formula { NTK, GAUSSIAN, GAUSSIAN_OF_DISTANCE, INVERSE_POLYNOMIAL } formula;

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
    PK_UNROLL
    for (int v = 0; v < PANEL_VECTORS; v++)
        store(lanes + (int64_t)v * LANES, sums[v]);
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
    const real *left = left_panel(tiles, at.first), *weights = tiles->right_weights;
    const real *left_exponents = (const real *)tiles->left.exponents + at.first;
    const real *right_exponents = tiles->right.exponents;
    const real rate = (real)(PK_LOG2_E * tiles->kernel->gamma), near = ntk_near_gap(tiles->kernel);
    const int64_t end = at.right.first + at.right.count;
    for (int64_t j = at.right.first; j < end;) {
        const int64_t group = tiles->right_groups[j];
        vec sums[PANEL_VECTORS] = {0};
        for (; j < end && tiles->right_groups[j] == group; j++, at.products += at.stride) {
            vec u[PANEL_VECTORS], gaps[PANEL_VECTORS];
            PK_UNROLL
            for (int v = 0; v < PANEL_VECTORS; v++)
                u[v] = load(at.products + (int64_t)v * LANES);
            if (kind == NTK)
                ntk_gaps(tiles, left, j, near, u, gaps);
            PK_UNROLL
            for (int v = 0; v < PANEL_VECTORS; v++) {
                vec value;
                if (kind == NTK)
                    value = ntk_of_unit(u[v], gaps[v]);
                else if (kind == GAUSSIAN)
                    value = vec_exp2(2 * rate * u[v] + (load(left_exponents + (int64_t)v * LANES) +
                                                        right_exponents[j]));
                else if (kind == GAUSSIAN_OF_DISTANCE)
                    value = vec_exp2(-rate * u[v]);
                else
                    value = 1 / (2 - u[v]);
                sums[v] += weights[j] * value;
            }
        }
        add_to_column(tiles, at.first, sums, out + group * stride);
    }
}

static bool panel_is_blank(const pk_tiles *tiles, int64_t first)
{
    for (int i = 0; i < PANEL; i++)
        if (tiles->left_weights[first + i] != 0)
            return false;
    return true;
}

PK_INLINE void sum_in_registers(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
{
    for (int64_t i = 0; i < tiles->left.count; i += PANEL) {
        if (panel_is_blank(tiles, i))
            continue;
        for (int64_t j = 0; j < tiles->right.count; j += PK_RIGHT_CHUNK) {
            const pk_range right = {j, pk_min(PK_RIGHT_CHUNK, tiles->right.count - j)};
            panel_products(tiles, kind == GAUSSIAN_OF_DISTANCE, i, right, tiles->products);
            map_and_add(tiles, kind, (strip){i, right, tiles->products, PANEL}, out, stride);
        }
    }
}

PK_INLINE void sum_through_blas(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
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
                map_and_add(tiles, kind, (strip){top + i, right, products + i, rows}, out, stride);
        }
}

PK_INLINE void sum_all(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
{
    if (tiles->kernel->length >= PK_LONG_PATCH && kind != GAUSSIAN_OF_DISTANCE)
        sum_through_blas(tiles, kind, out, stride);
    else
        sum_in_registers(tiles, kind, out, stride);
}

/* Each call has a constant formula, so that the compiler builds a loop without branches for it. */
void PK_IN_VARIANT(pk_add_sums)(const pk_tiles *tiles, double *out, int64_t stride)
{
    if (tiles->kernel->type == PK_KERNEL_NTK)
        sum_all(tiles, NTK, out, stride);
    else if (tiles->kernel->type == PK_KERNEL_INVERSE_POLYNOMIAL)
        sum_all(tiles, INVERSE_POLYNOMIAL, out, stride);
    else if (gaussian_needs_distances(tiles))
        sum_all(tiles, GAUSSIAN_OF_DISTANCE, out, stride);
    else
        sum_all(tiles, GAUSSIAN, out, stride);
}
