/* Window by window, the patches of all the block's columns form the left side, so vectors are full
 * even where a window holds a single patch. The rows' patches pass by in groups on the right. */
#include "kernel/pairs.h"

#include "base/memory.h"
#include "kernel/tiles.h"
#include "patch/repeats.h"

#include <string.h>

/* In a smaller window, looking for repeats costs more than it saves. */
enum { WORTH_MERGING = 100 };

struct pk_pairs {
    const pk_design *design;
    pk_patches *rows, *columns;
    pk_tiles *tiles;
    double *sums;
    int64_t *repeats;
};

double pk_pairs_values(const pk_design *design)
{
    const double area = (double)pk_window_area(&design->pooling);
    return (double)pk_window_count(&design->pooling) * area * area;
}

static double window_bytes(const pk_design *design)
{
    return 8 * (double)(pk_window_area(&design->pooling) * design->kernel.length);
}

/* Wide enough that cutting a row's patches is cheap beside using them; narrow enough that one row
 * of the block, the unit of load balancing, takes milliseconds. */
int64_t pk_pairs_width(const pk_design *design)
{
    const int64_t by_time = pk_max(pk_affordable(2e7, pk_pairs_values(design), 1152), 8);
    return pk_affordable(8 * PK_MIB, window_bytes(design), by_time);
}

static int64_t left_capacity(const pk_design *design)
{
    return pk_pairs_width(design) * pk_window_area(&design->pooling);
}

static int64_t rows_at_once(const pk_design *design)
{
    const int64_t by_sums = pk_affordable(4 * PK_MIB, 8 * (double)left_capacity(design), 256);
    return pk_affordable(4 * PK_MIB, window_bytes(design), by_sums);
}

double pk_pairs_memory(const pk_design *design)
{
    const int64_t left = left_capacity(design), rows = rows_at_once(design);
    const int64_t right = rows * pk_window_area(&design->pooling);
    return pk_patches_memory(&design->geometry, left) +
           pk_patches_memory(&design->geometry, right) +
           pk_tiles_memory(&design->kernel, left, right) +
           8 * (double)(left * rows + pk_repeats_table_size(pk_window_area(&design->pooling)));
}

pk_pairs *pk_pairs_create(const pk_design *design, const pk_dataset *rows,
                          const pk_dataset *columns, pk_error *error)
{
    pk_pairs *pairs = pk_alloc(1, sizeof *pairs, error);
    if (!pairs)
        return NULL;
    const int64_t left = left_capacity(design);
    const int64_t right = rows_at_once(design) * pk_window_area(&design->pooling);
    pairs->design = design;
    pairs->columns = pk_design_view(design, columns, left, error);
    pairs->rows = pk_design_view(design, rows, right, error);
    pairs->tiles = pk_tiles_create(&design->kernel, left, right, error);
    pairs->sums = pk_doubles(left * rows_at_once(design), error);
    pairs->repeats =
        pk_alloc(pk_repeats_table_size(pk_window_area(&design->pooling)), sizeof(int64_t), error);
    if (pk_ok(error))
        return pairs;
    pk_pairs_destroy(pairs);
    return NULL;
}

void pk_pairs_destroy(pk_pairs *pairs)
{
    if (!pairs)
        return;
    pk_patches_destroy(pairs->rows);
    pk_patches_destroy(pairs->columns);
    pk_tiles_destroy(pairs->tiles);
    free(pairs->sums);
    free(pairs->repeats);
    free(pairs);
}

static const pk_groups *cut_window(const pk_pairs *pairs, pk_patches *view, pk_range inputs,
                                   pk_region window)
{
    pk_patches_clear(view);
    for (int64_t i = 0; i < inputs.count; i++)
        pk_patches_add(view, inputs.first + i, window);
    pk_patches_finish(view);
    const pk_kernel *kernel = &pairs->design->kernel;
    if (window.rows.count * window.columns.count >= WORTH_MERGING)
        pk_merge_repeats(kernel->length, pk_kernel_kind_of(kernel)->homogeneous, pairs->repeats,
                         &view->groups);
    return &view->groups;
}

/* Adds one window's part for some rows and the first `width` columns. */
static void add_rows(pk_pairs *pairs, pk_range rows, int64_t width, pk_region window, double *out,
                     int64_t stride)
{
    const int64_t *starts = pairs->columns->groups.starts, left = starts[width];
    const double area = (double)pk_window_area(&pairs->design->pooling), share = 1 / (area * area);
    pk_tiles_use_left(pairs->tiles, left);
    pk_tiles_sum(pairs->tiles, cut_window(pairs, pairs->rows, rows, window), pairs->sums, left);
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < rows.count; i++) {
            double sum = 0;
            for (int64_t patch = starts[j]; patch < starts[j + 1]; patch++)
                sum += pairs->sums[patch + i * left];
            out[i + j * stride] += share * sum;
        }
}

void pk_pairs_compute(pk_pairs *pairs, pk_range rows, pk_range columns, bool lower, double *out)
{
    const pk_pooling *pooling = &pairs->design->pooling;
    const int64_t most = rows_at_once(pairs->design);
    memset(out, 0, (size_t)(rows.count * columns.count) * sizeof *out);
    for (int64_t w = 0; rows.count > 0 && w < pk_window_count(pooling); w++) {
        const pk_region window = pk_pooling_window(pooling, w);
        pk_tiles_set_left(pairs->tiles, cut_window(pairs, pairs->columns, columns, window));
        for (int64_t done = 0, count; done < rows.count; done += count) {
            /* Short steps where the rows cross the diagonal, so that little is computed above it.
             */
            const int64_t first = rows.first + done, below = first - columns.first;
            const bool crosses = lower && below < columns.count;
            count =
                pk_min(crosses ? pk_min(1 + columns.count / 48, most) : most, rows.count - done);
            const int64_t width = crosses ? pk_min(below + count, columns.count) : columns.count;
            add_rows(pairs, (pk_range){first, count}, width, window, out + done, rows.count);
        }
    }
}
