/* An array as a file holds it, in its narrow type. */
#ifndef PK_INPUT_ARRAY_H
#define PK_INPUT_ARRAY_H

#include "base/error.h"

typedef enum pk_dtype {
    PK_U8,
    PK_I8,
    PK_U16,
    PK_I16,
    PK_U32,
    PK_I32,
    PK_U64,
    PK_I64,
    PK_F32,
    PK_F64
} pk_dtype;

enum { PK_MAX_AXES = 4 };

/* Row-major, in this machine's byte order. The first axis counts the inputs. */
typedef struct pk_array {
    pk_dtype type;
    int axes;
    int64_t shape[PK_MAX_AXES];
    void *values;
} pk_array;

size_t pk_dtype_size(pk_dtype type);

/* out[i] = values[first + i]. */
void pk_dtype_widen(pk_dtype type, const void *values, int64_t first, int64_t count, double *out);

/* The number of values of one input. */
int64_t pk_array_row_length(const pk_array *array);

#endif
