#include "input/columns.h"

#include "base/memory.h"
#include "base/random.h"

#include <ctype.h>
#include <string.h>

static void assign(pk_columns *columns, int64_t column, int32_t role)
{
    columns->roles[column] = role;
    columns->values--;
    columns->labels += role > 0;
}

static bool is_index_name(const char *name)
{
    return !*name || pk_same_name(name, "index") || pk_same_name(name, "id") ||
           strncmp(name, "Unnamed: ", strlen("Unnamed: ")) == 0;
}

/* R's write.table leaves the column of row names out of the header, and quotes both. */
static bool lacks_index_name(const pk_sample *sample)
{
    return sample->header && sample->header->width + 1 == sample->width &&
           *sample->header->text == '"' && *sample->lines[sample->first_row].text == '"';
}

static void read_header(const pk_sample *sample, const pk_collector *out, pk_columns *columns)
{
    const pk_data_config *config = out->request->config;
    const bool by_place = pk_label_column_is(config, "first") ||
                          pk_label_column_is(config, "last") || pk_label_column_is(config, "none");
    const pk_data_config automatic = {0};
    const char *name = sample->header->storage;
    int64_t column = columns->count - sample->header->width;
    if (column > 0)
        assign(columns, 0, PK_COLUMN_INDEX);
    for (; column < columns->count; column++, name = pk_sample_next_cell(name)) {
        const bool leading = columns->values + columns->labels == columns->count - column;
        const int rank = !by_place                       ? pk_label_rank(config, name)
                         : out->purpose == PK_FOR_LABELS ? pk_label_rank(&automatic, name)
                                                         : 0;
        if (rank > 0) {
            assign(columns, column, rank);
        } else if (leading && is_index_name(name) && columns->values > 1) {
            assign(columns, column, PK_COLUMN_INDEX);
            if (*name && pk_label_column_is(config, "first"))
                pk_warn(out->request->reporter,
                        "the column '%s' is skipped as an index, so the labels are those after it; "
                        "name the column in data.label_column to be sure",
                        name);
            else if (*name)
                pk_note(out->request->reporter, "the column '%s' is skipped as an index", name);
        }
    }
}

/* A sheet's table need not start in its first column. */
static void skip_blank_columns(const pk_sample *sample, pk_columns *columns)
{
    int64_t blank = columns->count;
    for (int i = sample->first_row; i < sample->count; i++) {
        int64_t empty = 0;
        while (empty < sample->lines[i].width && !sample->lines[i].storage[empty])
            empty++;
        blank = sample->lines[i].is_comment ? blank : pk_min(blank, empty);
    }
    for (int64_t column = 0; column < blank; column++)
        assign(columns, column, PK_COLUMN_BLANK);
}

static void take_outer_column(pk_columns *columns, bool last)
{
    for (int64_t i = 0; columns->labels == 0 && i < columns->count; i++) {
        const int64_t column = last ? columns->count - 1 - i : i;
        if (columns->roles[column] == PK_COLUMN_VALUE)
            assign(columns, column, 1);
    }
}

/* Each name of data.label_column must head exactly one column. */
static void check_names(const pk_sample *sample, const pk_data_config *config,
                        const pk_columns *columns, pk_error *error)
{
    int64_t wanted = 1;
    for (const char *at = config->label_column; at && (at = strchr(at, ',')); at++)
        wanted++;
    if (columns->labels == 1 && sample->header && wanted > 1) { /* one name with a comma in it */
        const char *name = sample->header->storage;
        for (int64_t i = 0; i < sample->header->width; i++, name = pk_sample_next_cell(name))
            wanted = pk_label_column_is(config, name) ? 1 : wanted;
    }
    bool *taken = pk_alloc(wanted + 1, sizeof *taken, error), complete = columns->labels == wanted;
    for (int64_t i = 0; taken && complete && i < columns->count; i++) {
        const int32_t role = columns->roles[i];
        complete = role <= 0 || (role <= wanted && !taken[role]);
        if (role > 0 && complete)
            taken[role] = true;
    }
    free(taken);
    if (!config->label_column && !complete)
        pk_fail(error, PK_ERR_INPUT,
                "several columns are headed label, class or target; name one in data.label_column");
    else if (!sample->header)
        pk_fail(error, PK_ERR_INPUT,
                "data.label_column is '%s', but the table has no header; set it to first, last or "
                "none, or set data.header = yes",
                config->label_column);
    else if (!complete)
        pk_fail(
            error, PK_ERR_INPUT,
            "data.label_column is '%s', which does not name one column each; the header on line "
            "%lld is: %.200s",
            config->label_column, (long long)sample->header->number, sample->header->text);
    else if (wanted > 1 && config->task != PK_TASK_REGRESS)
        pk_fail(error, PK_ERR_INPUT,
                "data.label_column lists several columns; name one, or set data.task = regress");
}

static bool is_amat(const char *path)
{
    const char *suffix = strcasestr(path, ".amat");
    return suffix && (!suffix[5] || pk_same_name(suffix + 5, ".gz"));
}

static bool header_names_labels(const pk_sample *sample)
{
    const pk_data_config automatic = {0};
    const char *name = sample->header ? sample->header->storage : "";
    for (int64_t i = 0; sample->header && i < sample->header->width; i++) {
        if (pk_label_rank(&automatic, name))
            return true;
        name = pk_sample_next_cell(name);
    }
    return false;
}

/* For a table of inputs in which no name has settled the labels. */
static void find_labels(const pk_sample *sample, const char *path, const pk_collector *out,
                        pk_columns *columns, pk_error *error)
{
    const pk_dataset_request *request = out->request;
    const pk_data_config *config = request->config;
    const bool automatic = !config->label_column, first = pk_label_column_is(config, "first");
    const bool last =
        pk_label_column_is(config, "last") || (automatic && !out->given && is_amat(path));
    if (pk_label_column_is(config, "none"))
        return;
    if (request->expected && columns->values == pk_shape_size(*request->expected) &&
        !header_names_labels(sample)) {
        if ((first || last) && !out->given)
            pk_warn(request->reporter,
                    "data.test has no column to spare for labels, so it is read without them");
    } else if (first || last) {
        take_outer_column(columns, last);
    } else if (!automatic && !out->given) {
        check_names(sample, config, columns, error);
    } else if (!out->given && request->needs_labels) {
        pk_fail(error, PK_ERR_INPUT,
                "no column is headed label, class or target; set data.label_column to first, last "
                "or a name, or give data.train_labels");
    } else if (!out->given && request->training) {
        pk_warn(request->reporter,
                "every column of data.train is read as a value; set data.label_column to first, "
                "last or a name if one holds labels, and otherwise to none");
    }
}

pk_status pk_columns_assign(const pk_sample *sample, const char *path, const pk_collector *out,
                            pk_columns *columns, pk_error *error)
{
    *columns = (pk_columns){0};
    if (sample->first_row == sample->count)
        return pk_fail(error, PK_ERR_INPUT, "it is empty below its header; check data.header");
    const pk_sample_line *model =
        sample->header ? sample->header : &sample->lines[sample->first_row];
    for (int i = sample->count - 1; !sample->header && i >= sample->first_row; i--)
        model = sample->lines[i].width == sample->width ? &sample->lines[i] : model;
    const int64_t count = model->width + lacks_index_name(sample);
    *columns =
        (pk_columns){count, count, 0, pk_alloc(count, sizeof(int32_t), error), model->number};
    if (!columns->roles)
        return error->status;
    if (sample->header)
        read_header(sample, out, columns);
    else
        skip_blank_columns(sample, columns);

    const pk_data_config *config = out->request->config;
    if (out->purpose == PK_FOR_LABELS && columns->values == 1)
        take_outer_column(columns, false);
    if (columns->labels > 1 || (columns->labels == 1 && out->purpose != PK_FOR_LABELS))
        check_names(sample, config, columns, error);
    else if (out->purpose != PK_FOR_LABELS)
        find_labels(sample, path, out, columns, error);
    for (int64_t i = 0; columns->labels > 0 && i < count; i++)
        if (columns->roles[i] > 0 && columns->labels == 1)
            columns->roles[i] = 1;
        else if (columns->roles[i] == PK_COLUMN_VALUE && out->purpose == PK_FOR_LABELS)
            assign(columns, i, PK_COLUMN_INDEX);
    if (columns->values == 0 && (out->purpose != PK_FOR_LABELS || columns->labels == 0))
        pk_fail(error, PK_ERR_INPUT, "it has no column of values; check data.label_column");
    return error->status;
}

pk_headings pk_columns_headings(const pk_sample *sample, const pk_columns *columns)
{
    pk_headings headings = {0};
    if (!sample->header)
        return headings;
    const char *name = sample->header->storage;
    for (int64_t column = columns->count - sample->header->width; column < columns->count;
         column++, name = pk_sample_next_cell(name)) {
        if (columns->roles[column] != PK_COLUMN_VALUE)
            continue;
        uint64_t hash = 0;
        for (const unsigned char *at = (const unsigned char *)name; *at; at++)
            hash = pk_draw_bits(hash, isascii(*at) ? tolower(*at) : *at);
        headings.in_order = pk_mix(headings.in_order + hash);
        headings.in_any_order += hash;
    }
    return headings;
}
