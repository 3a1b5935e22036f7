/* Arrays of fixed-size items, as IDX, .npy and HDF5 hold them. */
#ifndef PK_INPUT_BINARY_H
#define PK_INPUT_BINARY_H

#include "input/format.h"

enum { PK_MAX_FILE_AXES = 32 };

/* The first axis counts the inputs. */
typedef struct pk_array {
    pk_dtype type;
    bool big_endian, column_major;
    bool half; /* the file has 16-bit floats, which become PK_F32 */
    int axes;
    int64_t shape[PK_MAX_FILE_AXES];
} pk_array;

/* Checks the axes, gives the collector the shape, and returns pk_collector_pick's choice. */
pk_pick *pk_array_pick(const pk_array *array, pk_collector *out, int64_t *count, pk_error *error);

/* Where value `index` of a column-major row belongs in a row-major one. */
int64_t pk_array_row_major_index(const pk_array *array, int64_t index);

/* How many labels an array of text holds. Fails unless it is a vector, and labels are wanted. */
int64_t pk_array_count_texts(const pk_array *array, const pk_collector *out, pk_error *error);

/* Fails if the rest of the stream is too short for the array. */
pk_status pk_array_check_size(const pk_array *array, int64_t item_bytes, pk_stream *stream,
                              pk_error *error);

/* Reads the values, which are the rest of the stream. */
pk_status pk_array_read(const pk_array *array, pk_stream *stream, pk_collector *out,
                        pk_error *error);

#endif
