/* IDX, the format of MNIST: a type code, big-endian sizes, big-endian values. */
#include "input/format.h"

pk_status pk_idx_read(gzFile file, double memory, pk_array *array, pk_error *error)
{
    static const int types[] = {PK_U8, PK_I8, -1, PK_I16, PK_I32, PK_F32, PK_F64};
    unsigned char word[4] = {0};
    pk_read_bytes(file, word, 4, error);
    if (word[2] < 8 || word[2] > 14 || types[word[2] - 8] < 0 || word[3] < 1 ||
        word[3] > PK_MAX_AXES)
        return pk_fail(error, PK_ERR_INPUT, "not an IDX array of 1 to 4 axes");
    array->type = (pk_dtype)types[word[2] - 8];
    array->axes = word[3];
    for (int axis = 0; axis < array->axes; axis++) {
        pk_read_bytes(file, word, 4, error);
        array->shape[axis] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return pk_ok(error) ? pk_read_values(file, true, memory, array, error) : error->status;
}
