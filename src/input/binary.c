#include "input/binary.h"

#include "base/memory.h"

#include <string.h>

enum { RUN = 4096 };

static double count_items(const pk_array *array)
{
    double count = 1;
    for (int axis = 0; axis < array->axes; axis++)
        count = array->shape[axis] ? count * (double)array->shape[axis] : 0;
    return count;
}

static pk_status check_axes(const pk_array *array, pk_error *error)
{
    if (array->axes == 0)
        return pk_fail(error, PK_ERR_INPUT,
                       "it holds a single value; give an array whose first axis counts the inputs");
    if (array->axes > PK_MAX_AXES)
        return pk_fail(
            error, PK_ERR_INPUT,
            "the array has %d axes; reshape it to (n), (n, L), (n, H, W) or (n, H, W, C)",
            array->axes);
    if (count_items(array) == 0)
        return pk_fail(error, PK_ERR_INPUT, "the array is empty: its shape is %s",
                       pk_format_axes(array->axes, array->shape).text);
    return error->status;
}

pk_pick *pk_array_pick(const pk_array *array, pk_collector *out, int64_t *count, pk_error *error)
{
    *count = 0;
    if (check_axes(array, error) != PK_OK)
        return NULL;
    pk_row_shape shape = {.axes = array->axes - 1};
    memcpy(shape.at, array->shape + 1, sizeof shape.at);
    if (pk_collector_shape(out, shape, error) != PK_OK)
        return NULL;
    return pk_collector_pick(out, array->type, pk_min(array->shape[0], INT64_MAX / 2), count,
                             error);
}

int64_t pk_array_row_major_index(const pk_array *array, int64_t index)
{
    int64_t place = 0;
    for (int axis = 1; axis < array->axes; axis++) {
        place = place * array->shape[axis] + index % array->shape[axis];
        index /= array->shape[axis];
    }
    return place;
}

int64_t pk_array_count_texts(const pk_array *array, const pk_collector *out, pk_error *error)
{
    if (out->purpose != PK_FOR_LABELS)
        pk_fail(error, PK_ERR_INPUT, "the array holds text, but inputs must be numbers");
    if (check_axes(array, error) != PK_OK)
        return 0;
    const int64_t longest = pk_max(array->shape[0], array->shape[array->axes - 1]);
    if (count_items(array) != (double)longest || longest > PK_MOST_ROWS)
        pk_fail(error, PK_ERR_INPUT, "the array of text has the shape %s; give one label a row",
                pk_format_axes(array->axes, array->shape).text);
    return pk_ok(error) ? longest : 0;
}

pk_status pk_array_check_size(const pk_array *array, int64_t item_bytes, pk_stream *stream,
                              pk_error *error)
{
    if (check_axes(array, error) != PK_OK)
        return error->status;
    const double claim = count_items(array) * (double)item_bytes;
    const double left = pk_stream_remaining(stream, claim, error);
    if (left < claim)
        pk_fail(error, PK_ERR_INPUT, "its header announces %s values (%s), so " PK_TRUNCATED,
                pk_format_axes(array->axes, array->shape).text, pk_format_bytes(claim).text);
    else if (left > claim)
        pk_fail(error, PK_ERR_INPUT,
                "%.0f bytes follow the %s values that its header announces; write the file again "
                "with one array",
                left - claim, pk_format_axes(array->axes, array->shape).text);
    return error->status;
}

static int64_t item_size(const pk_array *array)
{
    return array->half ? 2 : (int64_t)pk_dtype_size(array->type);
}

static float float_of_half(uint16_t half)
{
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    const float size = exponent == 31 ? INFINITY
                       : exponent == 0
                           ? (float)fraction * 0x1p-24F
                           : (float)(1024 + fraction) * 0x1p-25F * (float)(1 << exponent);
    return half & 0x8000 ? -size : size;
}

/* The next `count` values, aligned and in this machine's form; `room` holds RUN doubles. */
static const void *decode(const pk_array *array, pk_stream *stream, int64_t count, void *room,
                          pk_error *error)
{
    const int64_t size = item_size(array);
    char *bytes = pk_stream_take(stream, count * size, error);
    if (!bytes || size == 1)
        return bytes;
    if (array->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        for (char *item = bytes; item < bytes + count * size; item += size)
            for (char *low = item, *high = item + size - 1; low < high; low++, high--) {
                const char byte = *low;
                *low = *high;
                *high = byte;
            }
    if (!array->half)
        return memcpy(room, bytes, (size_t)(count * size));
    for (int64_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, bytes + 2 * i, sizeof half);
        ((float *)room)[i] = float_of_half(half);
    }
    return room;
}

pk_status pk_array_read(const pk_array *array, pk_stream *stream, pk_collector *out,
                        pk_error *error)
{
    const int64_t size = item_size(array), origin = stream->position;
    if (pk_array_check_size(array, size, stream, error) != PK_OK)
        return error->status;
    int64_t count;
    pk_pick *picks = pk_array_pick(array, out, &count, error);
    void *room = pk_doubles(RUN, error);

    /* The file is one sweep over whole rows, or one sweep for each value of a row. */
    const int64_t sweeps = array->column_major ? out->length : 1;
    const int64_t piece = array->column_major ? 1 : out->length;
    for (int64_t sweep = 0; pk_ok(error) && sweep < sweeps; sweep++) {
        const int64_t place = pk_array_row_major_index(array, sweep);
        for (int64_t i = 0; pk_ok(error) && i < count; i++) {
            const int64_t item = (sweep * array->shape[0] + picks[i].row) * piece;
            pk_stream_skip(stream, origin + item * size - stream->position, error);
            for (int64_t done = 0; pk_ok(error) && done < piece; done += RUN) {
                const pk_range run = {place + done, pk_min(RUN, piece - done)};
                const void *values = decode(array, stream, run.count, room, error);
                if (values)
                    pk_collector_put(out, picks[i], run, array->type, values, error);
            }
        }
    }
    pk_stream_peek(stream, 1, error); /* at the end, this verifies the checksum of gzip or zip */
    free(room);
    free(picks);
    return error->status;
}
