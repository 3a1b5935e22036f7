/* What each column of a table is: a value, a label or an index. */
#ifndef PK_INPUT_COLUMNS_H
#define PK_INPUT_COLUMNS_H

#include "input/sample.h"

/* A positive role is the column's place among the labels, counting from 1. */
enum { PK_COLUMN_VALUE = 0, PK_COLUMN_INDEX = -1, PK_COLUMN_BLANK = -2 };

typedef struct pk_columns {
    int64_t count, values, labels;
    int32_t *roles; /* the caller frees them, also after a failure */
    int64_t line;   /* that set the count */
} pk_columns;

pk_status pk_columns_assign(const pk_sample *sample, const char *path, const pk_collector *out,
                            pk_columns *columns, pk_error *error);

pk_headings pk_columns_headings(const pk_sample *sample, const pk_columns *columns);

#endif
