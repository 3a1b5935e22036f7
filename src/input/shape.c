#include "input/shape.h"

#include "base/memory.h"

#include <string.h>

pk_shape pk_shape_of_axes(int axes, const int64_t *sizes)
{
    if (axes == 3)
        return (pk_shape){sizes[0], sizes[1], sizes[2]};
    return (pk_shape){axes == 2 ? sizes[0] : 1, axes > 0 ? sizes[axes - 1] : 1, 1};
}

static pk_word describe(pk_shape shape)
{
    const int64_t sizes[] = {shape.height, shape.width, shape.channels};
    if (shape.channels > 1)
        return pk_format_axes(3, sizes);
    return shape.height > 1 ? pk_format_axes(2, sizes) : pk_format_axes(1, sizes + 1);
}

/* Whether merging neighbouring axes of `fine` gives `coarse`; both have the same size. */
static bool merges_into(pk_row_shape fine, pk_row_shape coarse)
{
    int64_t have = 1, want = 1;
    for (int axis = 0, next = 0; axis < coarse.axes; axis++) {
        want *= coarse.at[axis];
        while (have < want && next < fine.axes)
            have *= fine.at[next++];
        if (have != want)
            return false;
    }
    return true;
}

/* Reading 4x5 as 5x4 would scramble the pixels, so data.shape may only split or merge axes. */
static bool can_reshape(const pk_collector *rows, pk_shape shape, bool planar)
{
    const pk_row_shape wanted =
        planar ? (pk_row_shape){3, {shape.channels, shape.height, shape.width}}
               : (pk_row_shape){3, {shape.height, shape.width, shape.channels}};
    return pk_shape_size(shape) == rows->length &&
           (merges_into(wanted, rows->shape) || merges_into(rows->shape, wanted));
}

static void interleave_channels(pk_collector *rows, int64_t channels, pk_error *error)
{
    const size_t size = pk_dtype_size(rows->type), row_bytes = (size_t)rows->length * size;
    const int64_t pixels = rows->length / channels;
    char *planes = pk_alloc(1, row_bytes, error), *to = rows->values;
    for (int64_t i = 0; planes && i < rows->count; i++) {
        memcpy(planes, to, row_bytes);
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            for (int64_t channel = 0; channel < channels; channel++)
                to = mempcpy(to, planes + (size_t)(channel * pixels + pixel) * size, size);
    }
    free(planes);
}

pk_status pk_shape_settle(pk_collector *rows, pk_shape *shape, pk_error *error)
{
    const pk_data_config *config = rows->request->config;
    const pk_shape *expected = rows->request->expected;
    const pk_row_shape file = rows->shape;
    const bool planar = config->layout == PK_LAYOUT_CHW && !file.channels_last;
    const char *other_key = rows->from_table ? "data.label_column" : "data.layout";
    if (config->shape.count > 0)
        *shape = pk_shape_of_axes(config->shape.count, config->shape.at);
    else if (planar && file.axes == 3)
        *shape = (pk_shape){file.at[1], file.at[2], file.at[0]};
    else
        *shape = pk_shape_of_axes(file.axes, file.at);

    if (!can_reshape(rows, *shape, planar))
        return pk_fail(error, PK_ERR_INPUT,
                       "each input has the shape %s, but data.shape is %s; correct it or %s",
                       pk_format_axes(file.axes, file.at).text, describe(*shape).text, other_key);
    if (expected && memcmp(expected, shape, sizeof *shape) != 0)
        return pk_fail(error, PK_ERR_INPUT,
                       "each input has the shape %s, but those of data.train have %s; give inputs "
                       "of that shape, or check data.shape and %s",
                       describe(*shape).text, describe(*expected).text, other_key);
    if (planar && shape->channels > 1)
        interleave_channels(rows, shape->channels, error);
    if (!expected && config->shape.count == 0 && !planar && file.axes == 3 && file.at[2] > 4 &&
        !file.channels_last && file.at[0] <= 3 && file.at[1] == file.at[2])
        pk_warn(rows->request->reporter,
                "the inputs are read as %s, channels last; set data.layout = chw if the channels "
                "come first",
                describe(*shape).text);
    return error->status;
}
