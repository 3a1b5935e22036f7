#include "kernel/vector/variant.h"

#include "kernel/vector/functions.h"

const pk_engine PK_IN_VARIANT(pk_engine) = {
    .set_left = PK_IN_VARIANT(pk_set_left),
    .set_right = PK_IN_VARIANT(pk_set_right),
    .add_sums = PK_IN_VARIANT(pk_add_sums),
#if !PK_SINGLE
    .add_slopes = PK_IN_VARIANT(pk_add_slopes),
    .roots = {ROOT_SCALE, ROOT_COST, ntk_series},
#endif
};
