#include "base/memory.h"
#include "kernel/engine.h"

#include <string.h>

static size_t real_size(const pk_kernel *kernel)
{
    return kernel->single ? sizeof(float) : sizeof(double);
}

static int64_t padded(int64_t left)
{
    return left + (int64_t)2 * PK_WIDEST_PANEL;
}

static int64_t product_count(const pk_kernel *kernel)
{
    return kernel->length >= PK_LONG_PATCH ? PK_LEFT_TILE * PK_RIGHT_TILE
                                           : PK_WIDEST_PANEL * PK_SLOPE_CHUNK;
}

double pk_tiles_memory(const pk_kernel *kernel, int64_t left, int64_t right)
{
    const double patches = (double)(padded(left) + right);
    return sizeof(pk_series_table) + 32 * patches +
           (double)real_size(kernel) *
               (patches * (double)(kernel->length + 1) + (double)product_count(kernel));
}

double pk_tiles_cost(const pk_kernel *kernel)
{
    return (40 + 2.2 * (double)kernel->length) * (kernel->single ? 0.42 : 1);
}

pk_tiles *pk_tiles_create(const pk_kernel *kernel, int64_t left, int64_t right, pk_error *error)
{
    pk_tiles *tiles = pk_alloc(1, sizeof *tiles, error);
    if (!tiles)
        return NULL;
    const size_t size = real_size(kernel);
    tiles->kernel = kernel;
    tiles->left.values = pk_alloc_aligned(padded(left) * kernel->length, size, error);
    tiles->left.exponents = pk_alloc_aligned(padded(left), size, error);
    tiles->left_weights = pk_doubles(padded(left), error);
    tiles->right.values = pk_alloc_aligned(right * kernel->length, size, error);
    tiles->right.exponents = pk_alloc(right, size, error);
    tiles->right_weights = pk_alloc(right, size, error);
    tiles->right_groups = pk_alloc(right, sizeof(int64_t), error);
    tiles->products = pk_alloc_aligned(product_count(kernel), size, error);
    tiles->left.traits = pk_alloc(padded(left), sizeof(pk_traits), error);
    tiles->right.traits = pk_alloc(right, sizeof(pk_traits), error);
    if (kernel->single && kernel->type == PK_KERNEL_NTK &&
        (tiles->pieces = pk_alloc_aligned(1, sizeof *tiles->pieces, error)))
        pk_pieces_fit(tiles->pieces);
    if (pk_ok(error))
        return tiles;
    pk_tiles_destroy(tiles);
    return NULL;
}

void pk_tiles_destroy(pk_tiles *tiles)
{
    if (!tiles)
        return;
    free(tiles->left.values);
    free(tiles->left.exponents);
    free(tiles->left_weights);
    free(tiles->right.values);
    free(tiles->right.exponents);
    free(tiles->right_weights);
    free(tiles->right_groups);
    free(tiles->products);
    free(tiles->left.traits);
    free(tiles->right.traits);
    free(tiles->pieces);
    free(tiles->series);
    free(tiles);
}

void pk_tiles_allow_short_series(pk_tiles *tiles, pk_error *error)
{
    const pk_kernel *kernel = tiles->kernel;
    if (!kernel->single && kernel->type == PK_KERNEL_NTK &&
        (tiles->series = pk_alloc(1, sizeof *tiles->series, error)))
        pk_series_fit(tiles->series, kernel->engine->roots);
}

bool pk_short_series_pay(const pk_kernel *kernel)
{
    return kernel->engine->roots.cost > 0;
}

void pk_tiles_set_left(pk_tiles *tiles, const pk_groups *left)
{
    tiles->kernel->engine->set_left(tiles, left);
}

void pk_tiles_use_left(pk_tiles *tiles, int64_t count)
{
    tiles->left.count = count;
}

void pk_tiles_sum(pk_tiles *tiles, const pk_groups *right, double *out, int64_t stride)
{
    for (int64_t group = 0; group < right->group_count; group++)
        memset(out + group * stride, 0, (size_t)tiles->left.count * sizeof *out);
    tiles->kernel->engine->set_right(tiles, right);
    tiles->kernel->engine->add_sums(tiles, out, stride);
}

/* Unlike the engine's set_right, this keeps the blank patches: they add nothing, but have a slope.
 */
static void set_right_directions(pk_tiles *tiles, const pk_groups *right)
{
    const int64_t length = tiles->kernel->length;
    tiles->right.count = right->count;
    for (int64_t group = 0; group < right->group_count; group++)
        for (int64_t j = right->starts[group]; j < right->starts[group + 1]; j++) {
            const double *patch = right->values + j * length, inverse = 1 / pk_norm(length, patch);
            double *direction = (double *)tiles->right.values + j * length;
            for (int64_t c = 0; c < length; c++)
                direction[c] = isfinite(inverse) ? patch[c] * inverse : 0;
            tiles->right_groups[j] = group;
        }
}

void pk_tiles_slopes(pk_tiles *tiles, const pk_groups *right, const double *shares, int64_t stride,
                     double *out)
{
    const pk_kernel *kernel = tiles->kernel;
    memset(out, 0, (size_t)(right->count * kernel->length) * sizeof *out);
    if (pk_kernel_kind_of(kernel)->homogeneous)
        set_right_directions(tiles, right);
    else
        kernel->engine->set_right(tiles, right);
    kernel->engine->add_slopes(tiles, shares, stride, out);
}
