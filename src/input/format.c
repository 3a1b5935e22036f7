#include "input/format.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

pk_status pk_read_bytes(gzFile file, void *out, int64_t bytes, pk_error *error)
{
    if (pk_ok(error) && gzfread(out, 1, (size_t)bytes, file) != (size_t)bytes)
        pk_fail(error, PK_ERR_INPUT, "the file is truncated; copy or download it again");
    return error->status;
}

pk_status pk_array_reserve(pk_array *array, double memory, pk_error *error)
{
    double bytes = (double)pk_dtype_size(array->type);
    for (int axis = 0; axis < array->axes; axis++)
        bytes *= (double)array->shape[axis];
    if (!(bytes > 0))
        return pk_fail(error, PK_ERR_INPUT, "the array is empty");
    if (bytes > memory)
        return pk_fail(error, PK_ERR_MEMORY, "the array needs %s of memory; raise run.memory",
                       pk_format_bytes(bytes).text);
    array->values = pk_alloc((int64_t)bytes, 1, error);
    return error->status;
}

pk_status pk_read_values(gzFile file, bool big_endian, double memory, pk_array *array,
                         pk_error *error)
{
    if (pk_array_reserve(array, memory, error) != PK_OK)
        return error->status;
    const int64_t size = (int64_t)pk_dtype_size(array->type);
    const int64_t bytes = array->shape[0] * pk_array_row_length(array) * size;
    char *values = array->values;
    pk_read_bytes(file, values, bytes, error);
    if (size > 1 && big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        for (int64_t at = 0; at < bytes; at += size)
            for (int64_t low = at, high = at + size - 1; low < high; low++, high--) {
                const char byte = values[low];
                values[low] = values[high];
                values[high] = byte;
            }
    return error->status;
}

pk_status pk_format_read(const char *source, double memory, pk_array *array, pk_error *error)
{
    *array = (pk_array){0};
    char *path = pk_strdup(source, error), *name = NULL, magic[4] = {0};
    if (!path)
        return error->status;
    if (access(path, F_OK) != 0 && (name = strrchr(path, ':')))
        *name++ = '\0';
    gzFile file = gzopen(path, "rb");
    if (!file)
        pk_fail(error, PK_ERR_INPUT, "cannot open it: %s", strerror(errno));
    else if (gzread(file, magic, sizeof magic) <= 0 || gzrewind(file) != 0)
        pk_fail(error, PK_ERR_INPUT, "the file is empty");
    else if (memcmp(magic, "\x93NUM", 4) == 0)
        pk_npy_read(file, memory, array, error);
    else if (memcmp(magic, "\x89HDF", 4) == 0)
        pk_hdf5_read(path, name, memory, array, error);
    else if (!magic[0] && !magic[1])
        pk_idx_read(file, memory, array, error);
    else
        pk_fail(error, PK_ERR_INPUT, "not an IDX, .npy or HDF5 file");
    if (file)
        gzclose(file);
    pk_error_locate(error, "%s", path);
    free(path);
    return error->status;
}
