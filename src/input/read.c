/* From the data keys to a data set: read, choose rows, give them a shape, name the classes. */
#include "base/memory.h"
#include "base/random.h"
#include "input/dataset.h"
#include "input/format.h"

#include <stdio.h>

typedef struct ranked_row {
    uint64_t key;
    int64_t row;
} ranked_row;

static int by_key(const void *a, const void *b)
{
    const uint64_t x = ((const ranked_row *)a)->key, y = ((const ranked_row *)b)->key;
    return (x > y) - (x < y);
}

static int by_value(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static bool is_listed(const char *classes, double label, pk_error *error)
{
    char *copy = pk_strdup(classes, error), *rest = copy;
    bool listed = false;
    double value;
    for (const char *item; (item = pk_next_item(&rest));)
        listed |= pk_parse_real(item, &value) && value == label;
    free(copy);
    return listed;
}

static ranked_row *choose_rows(const pk_dataset_request *request, int64_t rows,
                               const pk_array *labels, int64_t *count, pk_error *error)
{
    const pk_data_config *config = request->config;
    ranked_row *order = pk_alloc(rows, sizeof *order, error);
    *count = 0;
    for (int64_t i = 0; order && i < rows; i++) {
        double label = 0;
        if (labels->values)
            pk_dtype_widen(labels->type, labels->values, i, 1, &label);
        if (!config->classes || !labels->values || is_listed(config->classes, label, error))
            order[(*count)++] =
                (ranked_row){pk_draw_bits(pk_draw_key(config->shuffle, PK_DRAW_SHUFFLE), i), i};
    }
    if (order && request->training && config->shuffle != PK_UNSET)
        qsort(order, (size_t)*count, sizeof *order, by_key);
    const int64_t wanted = request->training ? config->n : config->n_test;
    if (wanted > *count || *count == 0)
        pk_fail(error, PK_ERR_INPUT,
                "only %lld inputs are available; lower data.n%s or widen data.classes",
                (long long)*count, request->training ? "" : "_test");
    else if (wanted != PK_UNSET)
        *count = wanted;
    return order;
}

static void take_inputs(const pk_data_config *config, const pk_array *inputs,
                        const ranked_row *order, pk_dataset *data, pk_error *error)
{
    const bool given = config->shape.count > 0;
    const int axes = given ? config->shape.count : inputs->axes - 1;
    const int64_t *at = given ? config->shape.at : inputs->shape + 1;
    const bool planar = config->layout == PK_LAYOUT_CHW;
    if (axes == 3)
        data->shape =
            planar && !given ? (pk_shape){at[1], at[2], at[0]} : (pk_shape){at[0], at[1], at[2]};
    else
        data->shape = (pk_shape){axes == 2 ? at[0] : 1, axes > 0 ? at[axes - 1] : 1, 1};
    const int64_t length = pk_array_row_length(inputs),
                  channels = planar ? data->shape.channels : 1;
    if (pk_shape_size(data->shape) != length) {
        pk_fail(error, PK_ERR_INPUT, "each input has %lld values; correct data.shape",
                (long long)length);
        return;
    }
    const int64_t size = (int64_t)pk_dtype_size(data->type = inputs->type);
    char *to = data->values = pk_alloc(pk_dataset_bytes(data), 1, error);
    for (int64_t i = 0; pk_ok(error) && i < data->count * length; i++) {
        const int64_t j = i % length;
        const int64_t from =
            order[i / length].row * length + j % channels * (length / channels) + j / channels;
        memcpy(to + i * size, (const char *)inputs->values + from * size, (size_t)size);
        double value;
        pk_dtype_widen(data->type, to, i, 1, &value);
        if (!isfinite(value))
            pk_fail(error, PK_ERR_INPUT, "row %lld holds NaN or infinity",
                    (long long)order[i / length].row + 1);
    }
}

static void name_classes(const double *labels, pk_dataset *data, pk_error *error)
{
    double *sorted = pk_doubles(data->count, error);
    pk_classes *classes = &data->classes;
    *classes =
        (pk_classes){.width = 24, .numeric = true, .names = pk_alloc(data->count, 24, error)};
    data->labels = pk_alloc(data->count, sizeof *data->labels, error);
    if (pk_ok(error)) {
        memcpy(sorted, labels, (size_t)data->count * sizeof *sorted);
        qsort(sorted, (size_t)data->count, sizeof *sorted, by_value);
    }
    for (int64_t i = 0; pk_ok(error) && i < data->count; i++) {
        if (sorted[i] != floor(sorted[i]))
            pk_fail(error, PK_ERR_INPUT,
                    "the labels are not whole numbers; set data.task = regress");
        if (i > 0 && sorted[i] == sorted[classes->count - 1])
            continue;
        snprintf(classes->names + classes->count * classes->width, 24, "%.0f", sorted[i]);
        sorted[classes->count++] = sorted[i];
    }
    for (int64_t i = 0; pk_ok(error) && i < data->count; i++)
        data->labels[i] = (int32_t)((double *)bsearch(&labels[i], sorted, (size_t)classes->count,
                                                      sizeof *sorted, by_value) -
                                    sorted);
    free(sorted);
}

static void take_labels(const pk_dataset_request *request, const pk_array *labels,
                        const ranked_row *order, pk_dataset *data, pk_error *error)
{
    const int64_t width = pk_array_row_length(labels);
    double *values = pk_doubles(data->count * width, error);
    for (int64_t i = 0; values && i < data->count; i++)
        pk_dtype_widen(labels->type, labels->values, order[i].row * width, width,
                       values + i * width);
    if (request->config->task == PK_TASK_REGRESS) {
        data->targets = values;
        data->target_count = width;
        return;
    }
    if (width != 1)
        pk_fail(error, PK_ERR_INPUT, "the labels have several columns; set data.task = regress");
    name_classes(values, data, error);
    if (request->needs_labels && data->classes.count < 2)
        pk_fail(error, PK_ERR_INPUT, "the inputs hold one class; set data.shuffle or raise data.n");
    free(values);
}

/* One lit pixel (label 1), then its negative (label -1). */
static void make_dots(const pk_dataset_request *request, pk_array *inputs, pk_array *labels,
                      pk_error *error)
{
    const pk_dims dims = request->config->shape;
    if (dims.count == 0) {
        pk_fail(error, PK_ERR_INPUT, "builtin:dots needs data.shape, such as 15x15");
        return;
    }
    const int64_t height = dims.count > 1 ? dims.at[0] : 1, width = dims.at[dims.count > 1];
    const int64_t channels = dims.count > 2 ? dims.at[2] : 1, size = height * width * channels;
    int8_t *x = pk_alloc(2 * size, 1, error), *y = pk_alloc(2, 1, error);
    *inputs = (pk_array){PK_I8, 2, {2, size}, x};
    *labels = (pk_array){PK_I8, 1, {2}, y};
    for (int64_t c = 0; x && y && c < channels; c++) {
        const int64_t at = (height / 2 * width + width / 2) * channels + c;
        x[at] = y[0] = 1;
        x[size + at] = y[1] = -1;
    }
}

pk_status pk_dataset_read(const pk_dataset_request *request, pk_dataset *data, pk_error *error)
{
    const pk_data_config *config = request->config;
    const char *key = request->training ? "data.train" : "data.test";
    const char *label_source = request->training ? config->train_labels : config->test_labels;
    *data = (pk_dataset){.divisor = config->divide_by};
    pk_array inputs = {0}, labels = {0};
    const char *source = request->training ? config->train : config->test;
    const bool dots = strcmp(source, "builtin:dots") == 0;
    if (dots)
        make_dots(request, &inputs, &labels, error);
    else
        pk_format_read(source, request->memory, &inputs, error);
    if (pk_ok(error) && label_source && !dots)
        pk_format_read(label_source, request->memory, &labels, error);
    if (labels.values ? labels.shape[0] != inputs.shape[0] : request->needs_labels)
        pk_fail(error, PK_ERR_INPUT, "%s_labels must give one label for each input", key);
    ranked_row *order =
        pk_ok(error) ? choose_rows(request, inputs.shape[0], &labels, &data->count, error) : NULL;
    if (pk_ok(error))
        take_inputs(config, &inputs, order, data, error);
    if (pk_ok(error) && labels.values)
        take_labels(request, &labels, order, data, error);
    if (request->expected && memcmp(request->expected, &data->shape, sizeof data->shape) != 0)
        pk_fail(error, PK_ERR_INPUT,
                "the inputs differ in shape from the training inputs; check data.shape");
    free(order);
    free(labels.values);
    free(inputs.values);
    return pk_error_locate(error, "%s", key);
}
