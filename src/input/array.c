#include "input/array.h"

size_t pk_dtype_size(pk_dtype type)
{
    static const size_t sizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    return sizes[type];
}

#define WIDEN(narrow)                                                                              \
    for (int64_t i = 0; i < count; i++)                                                            \
    out[i] = (double)((const narrow *)values)[first + i]

void pk_dtype_widen(pk_dtype type, const void *values, int64_t first, int64_t count, double *out)
{
    /* clang-format off */
    switch (type) {
    case PK_U8:  WIDEN(uint8_t);  break;
    case PK_I8:  WIDEN(int8_t);   break;
    case PK_U16: WIDEN(uint16_t); break;
    case PK_I16: WIDEN(int16_t);  break;
    case PK_U32: WIDEN(uint32_t); break;
    case PK_I32: WIDEN(int32_t);  break;
    case PK_U64: WIDEN(uint64_t); break;
    case PK_I64: WIDEN(int64_t);  break;
    case PK_F32: WIDEN(float);    break;
    case PK_F64: WIDEN(double);   break;
    }
    /* clang-format on */
}

int64_t pk_array_row_length(const pk_array *array)
{
    int64_t length = 1;
    for (int axis = 1; axis < array->axes; axis++)
        length *= array->shape[axis];
    return length;
}
