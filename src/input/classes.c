#include "input/classes.h"

#include "base/memory.h"

#include <string.h>

int64_t pk_classes_find(const pk_classes *classes, const char *name)
{
    for (int64_t i = 0; i < classes->count; i++)
        if (strcmp(pk_class_name(classes, i), name) == 0)
            return i;
    return -1;
}

pk_status pk_classes_copy(const pk_classes *from, pk_classes *to, pk_error *error)
{
    *to = *from;
    to->names = pk_alloc(from->count * from->width, 1, error);
    if (to->names && from->count > 0)
        memcpy(to->names, from->names, (size_t)(from->count * from->width));
    return error->status;
}

int32_t pk_classes_predict(const pk_classes *classes, const double *scores)
{
    if (classes->count == 2)
        return scores[0] >= 0;
    int32_t best = 0;
    for (int32_t i = 1; i < classes->count; i++)
        if (scores[i] > scores[best])
            best = i;
    return best;
}
