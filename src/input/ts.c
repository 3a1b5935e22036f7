/* The .ts format of sktime and aeon: @tags, then a series a line. Commas separate its values, and
 * colons its channels and the label. */
#include "input/format.h"
#include "input/number.h"

#include <stdlib.h>
#include <string.h>

static bool recognise(pk_head head)
{
    return pk_head_is_text(head) && *pk_head_first_line(head.bytes) == '@';
}

static char *next_line(pk_stream *stream, pk_error *error)
{
    char *line;
    while ((line = pk_stream_line(stream, error)) && !*pk_head_first_line(line))
        continue;
    return line ? pk_trim(line) : NULL;
}

/* Returns whether the series have labels. `classes` gets the declared ones, each between blanks. */
static bool read_tags(pk_stream *stream, pk_text *classes, pk_error *error)
{
    bool labelled = false;
    for (char *rest; (rest = next_line(stream, error));) {
        const char *tag = strsep(&rest, " \t");
        rest = rest ? pk_trim(rest) : NULL;
        const bool set = rest && pk_same_name(strsep(&rest, " \t"), "true");
        if (pk_same_name(tag, "@data"))
            return labelled;
        if (*tag != '@')
            break;
        if (pk_same_name(tag, "@attribute"))
            pk_fail(error, PK_ERR_INPUT, "it is an ARFF file; use the .ts or .tsv version, or CSV");
        if (set && pk_same_name(tag, "@timeStamps"))
            pk_fail(error, PK_ERR_INPUT,
                    "its series have time stamps; resample them at equal steps, without stamps");
        for (const char *name;
             set && pk_same_name(tag, "@classLabel") && (name = strsep(&rest, " \t"));)
            pk_text_append(classes, error, " %s ", name);
        labelled |= set && (pk_same_name(tag, "@classLabel") || pk_same_name(tag, "@targetLabel"));
    }
    pk_fail(error, PK_ERR_INPUT, "line %lld: a .ts file needs @data after its tags; add it",
            (long long)stream->line);
    return false;
}

static int64_t count_pieces(const char *text, char separator, char stop)
{
    int64_t count = 1;
    for (; *text && *text != stop; text++)
        count += *text == separator;
    return count;
}

static void parse_series(char *line, int64_t length, int64_t channels, double *values,
                         pk_error *error)
{
    const int64_t found = count_pieces(line, ':', '\0');
    if (found != channels)
        pk_fail(error, PK_ERR_INPUT,
                "it has %lld channels, but the first series has %lld; correct or remove it",
                (long long)found, (long long)channels);
    for (int64_t channel = 0; pk_ok(error) && channel < channels; channel++) {
        char *rest = strsep(&line, ":");
        const int64_t steps = count_pieces(rest, ',', '\0');
        if (steps != length)
            pk_fail(error, PK_ERR_INPUT,
                    "the series are of unequal length, %lld here and %lld at first; pad or "
                    "resample them",
                    (long long)steps, (long long)length);
        for (int64_t step = 0; pk_ok(error) && step < length; step++) {
            char *cell = strsep(&rest, ",");
            double *value = &values[step * channels + channel];
            const char *end = pk_number_scan(cell, '.', value);
            if (!end || *end)
                pk_number_read(pk_trim(cell), &(pk_decimal){'.', true}, value, error);
        }
    }
}

/* Numbers have many spellings, so they all pass. */
static bool is_declared(const char *classes, const char *label)
{
    if (!classes || !*label || pk_number_like(label))
        return true;
    for (const char *at = classes + 1; (at = strcasestr(at, label)); at++)
        if (at[-1] == ' ' && at[strlen(label)] == ' ')
            return true;
    return false;
}

static void take_label(char *line, const char *classes, pk_collector *out, pk_error *error)
{
    char *colon = strrchr(line, ':');
    if (!colon) {
        pk_fail(error, PK_ERR_INPUT, "the label is missing; add it after a colon");
        return;
    }
    *colon = '\0';
    const char *label = pk_trim(colon + 1);
    if (!is_declared(classes, label))
        pk_fail(error, PK_ERR_INPUT,
                "the label '%.40s' is not listed in @classLabel; add it there, or copy the file "
                "again if it is truncated",
                label);
    pk_labels_add_text(&out->carried, label, error);
}

static pk_status read_ts(pk_stream *stream, const char *name, pk_collector *out, pk_error *error)
{
    (void)name;
    pk_text classes = {0};
    const bool labelled = read_tags(stream, &classes, error);
    double *values = NULL;
    for (char *line; (line = next_line(stream, error));) {
        if (labelled)
            take_label(line, classes.data, out, error);
        if (!values) {
            const pk_row_shape shape = {
                3, {1, count_pieces(line, ',', ':'), count_pieces(line, ':', '\0')}, true};
            pk_collector_shape(out, shape, error);
            values = pk_collector_scratch(out, out->length, error);
        }
        if (values) {
            parse_series(line, out->shape.at[1], out->shape.at[2], values, error);
            pk_collector_add(out, values, error);
        }
        pk_error_locate(error, "line %lld", (long long)stream->line);
    }
    if (!values)
        pk_fail(error, PK_ERR_INPUT, "it is empty after @data; copy or download it again");
    free(classes.data);
    free(values);
    return error->status;
}

const pk_format pk_ts_format = {recognise, read_ts};
