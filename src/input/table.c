/* Tables of text with an input in each row: CSV, TSV and columns between blanks. */
#include "input/columns.h"
#include "input/format.h"
#include "input/number.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct table {
    pk_columns columns;
    char separator;
    pk_decimal decimal;
    double *values, *targets;
    int64_t rows, hidden_rows, totals;
    int64_t total_line; /* of the latest row, if that starts with a word such as Total */
    pk_collector *out;
} table;

static char *skip_spaces(const char *at)
{
    while (*at == ' ')
        at++;
    return (char *)at;
}

/* Nearly every cell is a bare number, which is read without cutting it out first. */
static bool read_bare_number(const table *self, char **rest, double *value)
{
    const char mark = (char)(self->decimal.mark == self->separator ? 0 : self->decimal.mark);
    const char *start = skip_spaces(*rest);
    const bool quoted = *start == '"';
    const char *end = pk_number_scan(start + quoted, mark, value);
    if (end && quoted)
        end = *end == '"' ? end + 1 : NULL;
    if (end && self->separator != ' ')
        end = skip_spaces(end);
    if (!end || (*end && *end != self->separator))
        return false;
    *rest = *end ? (char *)end + 1 : NULL;
    if (self->separator == ' ' && *rest && !*(*rest = skip_spaces(*rest)))
        *rest = NULL;
    return true;
}

/* Labels stay text, so that long integers stay exact, unless the decimal mark matters. */
static void read_label(table *self, const char *cell, int32_t role, pk_error *error)
{
    pk_labels *labels = &self->out->carried;
    const bool is_number =
        cell[strspn(cell, "+-0123456789")] && strpbrk(cell, "0123456789") && pk_number_like(cell);
    if (!labels->regress && !is_number)
        pk_labels_add_text(labels, cell, error);
    else if (pk_number_read(cell, &self->decimal, &self->targets[role - 1], error) == PK_OK &&
             !labels->regress)
        pk_labels_add_values(labels, 1, self->targets, error);
}

/* Returns the number of cells, without empty ones beyond the table. */
static int64_t read_cells(table *self, char *rest, pk_error *error)
{
    double *value = self->values;
    int64_t column = 0;
    for (; rest && column < self->columns.count; column++) {
        const int32_t role = self->columns.roles[column];
        if (role == PK_COLUMN_VALUE && read_bare_number(self, &rest, value)) {
            value++;
            continue;
        }
        const char *cell = pk_cell_next(&rest, self->separator);
        if (role == PK_COLUMN_VALUE)
            pk_number_read(cell, &self->decimal, value++, error);
        else if (role > 0)
            read_label(self, cell, role, error);
        else if (role == PK_COLUMN_BLANK && *cell)
            pk_fail(error, PK_ERR_INPUT,
                    "this column is empty in the first rows; fill it in there");
        if (pk_error_locate(error, "column %lld", (long long)column + 1) != PK_OK)
            break;
    }
    for (int64_t beyond = column + 1; rest && pk_ok(error); beyond++)
        column = *pk_cell_next(&rest, self->separator) ? beyond : column;
    return column;
}

static bool starts_like_total(const char *line, char separator)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "mean", "average"};
    line += strspn(line, " \"");
    for (size_t i = 0; !pk_is_digit(*line) && i < PK_COUNT(words); i++) {
        const size_t length = strlen(words[i]);
        if (strncasecmp(line, words[i], length) == 0 &&
            (line[length] == separator || line[length] == '"'))
            return true;
    }
    return false;
}

static void read_row(table *self, char *line, int64_t number, pk_error *error)
{
    if (*line == '#') {
        int64_t cells = 0;
        for (char *rest = line; rest; cells++)
            pk_cell_next(&rest, self->separator);
        self->hidden_rows += cells == self->columns.count;
        return;
    }
    const bool is_total = starts_like_total(line, self->separator);
    self->totals += is_total;
    self->total_line = is_total ? number : 0;
    const int64_t cells = read_cells(self, line, error);
    if (cells != self->columns.count)
        pk_fail(error, PK_ERR_INPUT,
                "it has %lld cells, but line %lld has %lld; give all rows the same length",
                (long long)cells, (long long)self->columns.line, (long long)self->columns.count);
    if (pk_ok(error) && self->columns.labels > 0 && self->out->carried.regress)
        pk_labels_add_values(&self->out->carried, self->columns.labels, self->targets, error);
    if (pk_ok(error))
        pk_collector_add(self->out, self->values, error);
    self->rows++;
    pk_error_locate(error, "line %lld", (long long)number);
}

static pk_status prepare(table *self, const pk_sample *sample, const char *path, pk_error *error)
{
    static const char marks[] = {[PK_DECIMAL_POINT] = '.', [PK_DECIMAL_COMMA] = ','};
    pk_collector *out = self->out;
    const char mark = marks[out->request->config->decimal];
    out->from_table = true;
    self->separator = sample->separator;
    self->decimal = (pk_decimal){mark, mark != 0, .doubt_point = sample->separator == ';'};
    if (pk_columns_assign(sample, path, out, &self->columns, error) != PK_OK)
        return error->status;
    const pk_headings headings = pk_columns_headings(sample, &self->columns);
    if (pk_headings_are_permuted(headings, out->headings))
        return pk_fail(
            error, PK_ERR_INPUT,
            "its columns are those of an earlier file in another order; give all files one order");
    if (sample->header)
        out->headings = headings;
    if (self->columns.values > 0)
        pk_collector_shape(out, (pk_row_shape){1, {self->columns.values}}, error);
    self->values = pk_collector_scratch(out, self->columns.values, error);
    self->targets = pk_collector_scratch(out, self->columns.labels, error);
    return error->status;
}

static pk_status read_table(pk_stream *stream, const char *name, pk_collector *out, pk_error *error)
{
    (void)name;
    table self = {.out = out};
    pk_sample sample;
    if (pk_sample_take(stream, out, &sample, error) == PK_OK)
        prepare(&self, &sample, stream->path, error);
    for (int i = sample.first_row; pk_ok(error) && i < sample.count; i++)
        read_row(&self, sample.lines[i].text, sample.lines[i].number, error);
    pk_sample_release(&sample);

    pk_text joined = {0};
    for (char *line; pk_ok(error) && (line = pk_cells_line(stream, &joined, error));)
        read_row(&self, line, stream->line, error);
    if (self.rows == 0)
        pk_fail(error, PK_ERR_INPUT, "it is empty below its header; check data.header");
    if (self.totals == 1 && self.total_line > 0)
        pk_fail(error, PK_ERR_INPUT, "line %lld sums up the table and is not an input; remove it",
                (long long)self.total_line);
    if (pk_decimal_check(&self.decimal, error) == PK_OK && self.hidden_rows > 0)
        pk_warn(out->request->reporter, "%s: %lld rows start with # and are skipped as comments",
                stream->path, (long long)self.hidden_rows);
    free(joined.data);
    free(self.values);
    free(self.targets);
    free(self.columns.roles);
    return error->status;
}

const pk_format pk_table_format = {pk_head_is_text, read_table};
