/* The file formats, each recognised by its first bytes. */
#ifndef PK_INPUT_FORMAT_H
#define PK_INPUT_FORMAT_H

#include "input/array.h"

#include <zlib.h>

/* Reads `PATH` or `PATH:NAME`. The caller frees array->values, also after a failure. */
pk_status pk_format_read(const char *source, double memory, pk_array *array, pk_error *error);

pk_status pk_idx_read(gzFile file, double memory, pk_array *array, pk_error *error);
pk_status pk_npy_read(gzFile file, double memory, pk_array *array, pk_error *error);
pk_status pk_hdf5_read(const char *path, const char *name, double memory, pk_array *array,
                       pk_error *error);

/* For the readers: exactly `bytes` bytes; room for the array's shape; and its values. */
pk_status pk_read_bytes(gzFile file, void *out, int64_t bytes, pk_error *error);
pk_status pk_array_reserve(pk_array *array, double memory, pk_error *error);
pk_status pk_read_values(gzFile file, bool big_endian, double memory, pk_array *array,
                         pk_error *error);

#endif
