/* NumPy's .npy, version 1, in C order. */
#include "input/format.h"

#include <stdlib.h>
#include <string.h>

pk_status pk_npy_read(gzFile file, double memory, pk_array *array, pk_error *error)
{
    static const char *const types[] = {"u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"};
    unsigned char start[10] = {0};
    char header[65536] = {0};
    pk_read_bytes(file, start, sizeof start, error);
    pk_read_bytes(file, header, start[8] | start[9] << 8, error);
    char *type = strstr(header, "'descr': '"), *shape = strstr(header, "'shape': (");
    if (start[6] != 1 || !type || !shape || !strstr(header, "'fortran_order': False"))
        return pk_fail(error, PK_ERR_INPUT, "not a plain version 1 .npy array in C order");
    size_t index = 0;
    while (index < PK_COUNT(types) && strncmp(type + 11, types[index], 2) != 0)
        index++;
    array->type = (pk_dtype)index;
    for (shape += 10; *shape != ')' && array->axes < PK_MAX_AXES; shape += strspn(shape, ", "))
        array->shape[array->axes++] = strtoll(shape, &shape, 10);
    if (index == PK_COUNT(types) || *shape != ')' || array->axes == 0)
        return pk_fail(error, PK_ERR_INPUT, "not an array of real numbers with 1 to 4 axes");
    return pk_read_values(file, type[10] == '>', memory, array, error);
}
