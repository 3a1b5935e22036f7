#include "patch/patches.h"

#include "base/memory.h"

#include <string.h>

/* The places that `count` neighbouring frames cover together. */
static int64_t span(const pk_frames *frames, int64_t count)
{
    return (count - 1) * frames->stride + frames->size;
}

static int64_t canvas_size(const pk_geometry *geometry)
{
    return span(&geometry->rows, geometry->rows.count) *
           span(&geometry->columns, geometry->columns.count) * geometry->input.channels;
}

double pk_patches_memory(const pk_geometry *geometry, int64_t capacity)
{
    const double patches = (double)(capacity + pk_min(capacity, PK_PREPROCESS_BATCH));
    return 8 * (patches * (double)(pk_patch_length(geometry) + 2) + (double)canvas_size(geometry));
}

pk_patches *pk_patches_create(const pk_dataset *data, const pk_geometry *geometry,
                              const pk_preprocess *preprocess, int64_t capacity, pk_error *error)
{
    pk_patches *view = pk_alloc(1, sizeof *view, error);
    if (!view)
        return NULL;
    const int64_t length = pk_patch_length(geometry);
    *view = (pk_patches){.data = data, .geometry = geometry, .preprocess = preprocess};
    view->groups.values = pk_doubles(capacity * length, error);
    view->groups.weights = pk_doubles(capacity, error);
    view->groups.starts = pk_alloc(capacity + 1, sizeof(int64_t), error);
    view->canvas = pk_doubles(canvas_size(geometry), error);
    view->scratch = pk_doubles(pk_min(capacity, PK_PREPROCESS_BATCH) * length, error);
    if (pk_ok(error))
        return view;
    pk_patches_destroy(view);
    return NULL;
}

void pk_patches_destroy(pk_patches *view)
{
    if (!view)
        return;
    free(view->groups.values);
    free(view->groups.weights);
    free(view->groups.starts);
    free(view->canvas);
    free(view->scratch);
    free(view);
}

void pk_patches_clear(pk_patches *view)
{
    view->groups.count = view->groups.group_count = 0;
}

/* Copies the pixels under a region to the canvas with the boundary applied, so that every patch
 * is a plain rectangle there. Returns the length of a canvas row. */
static int64_t paint_canvas(pk_patches *view, int64_t input, pk_region region)
{
    const pk_geometry *geometry = view->geometry;
    const pk_shape shape = geometry->input;
    const int64_t top = region.rows.first * geometry->rows.stride - geometry->rows.offset;
    const int64_t left = region.columns.first * geometry->columns.stride - geometry->columns.offset;
    const int64_t height = span(&geometry->rows, region.rows.count);
    const int64_t width = span(&geometry->columns, region.columns.count);
    for (int64_t y = 0; y < height; y++) {
        const int64_t row = pk_geometry_place(geometry, top + y, shape.height);
        for (int64_t x = 0, run; x < width; x += run) {
            const int64_t column = pk_geometry_place(geometry, left + x, shape.width);
            double *out = view->canvas + (y * width + x) * shape.channels;
            run = column < 0 ? 1 : pk_min(width - x, shape.width - column);
            const pk_range values = {(row * shape.width + column) * shape.channels,
                                     run * shape.channels};
            if (row < 0 || column < 0)
                memset(out, 0, (size_t)values.count * sizeof *out);
            else
                pk_dataset_values(view->data, input, values, out);
        }
    }
    return width * shape.channels;
}

/* Returns whether the patch is blank. */
static bool copy_patch(const double *restrict from, int64_t stride, int64_t rows, int64_t run,
                       double *restrict to)
{
    for (int64_t y = 0; y < rows; y++)
        for (int64_t x = 0; x < run; x++)
            to[y * run + x] = from[y * stride + x];
    for (int64_t i = 0; i < rows * run; i++)
        if (to[i] != 0)
            return false;
    return true;
}

void pk_patches_add(pk_patches *view, int64_t input, pk_region region)
{
    const pk_geometry *geometry = view->geometry;
    pk_groups *groups = &view->groups;
    const int64_t stride = paint_canvas(view, input, region), channels = geometry->input.channels;
    const int64_t rows = geometry->rows.size, run = geometry->columns.size * channels;
    int64_t blank = -1;
    for (int64_t y = 0; y < region.rows.count; y++)
        for (int64_t x = 0; x < region.columns.count; x++) {
            const double *corner = view->canvas + y * geometry->rows.stride * stride +
                                   x * geometry->columns.stride * channels;
            const bool is_blank =
                copy_patch(corner, stride, rows, run, groups->values + groups->count * rows * run);
            if (is_blank && blank >= 0) {
                groups->weights[blank]++;
                continue;
            }
            blank = is_blank ? groups->count : blank;
            groups->weights[groups->count++] = 1;
        }
    groups->starts[++groups->group_count] = groups->count;
}

void pk_patches_add_one(pk_patches *view, int64_t index)
{
    const int64_t patches = pk_patch_count(view->geometry), columns = view->geometry->columns.count;
    pk_patches_add(view, index / patches,
                   (pk_region){{index % patches / columns, 1}, {index % columns, 1}});
}

const pk_groups *pk_patches_finish(pk_patches *view)
{
    pk_preprocess_apply(view->preprocess, view->groups.count, view->groups.values, view->scratch);
    return &view->groups;
}

const pk_groups *pk_patches_of_input(pk_patches *view, int64_t input)
{
    const pk_pooling whole = pk_pooling_global(view->geometry);
    pk_patches_clear(view);
    pk_patches_add(view, input, pk_pooling_window(&whole, 0));
    return pk_patches_finish(view);
}
