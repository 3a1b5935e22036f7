/* Patches that repeat within a group need their kernel values only once. */
#ifndef PK_PATCH_REPEATS_H
#define PK_PATCH_REPEATS_H

#include "patch/patches.h"

/* The size of the table that groups of up to `largest` patches need. */
static inline int64_t pk_repeats_table_size(int64_t largest)
{
    return 2 * largest + 1;
}

/* Folds each repeat into the weight of its first occurrence in its group. With `up_to_scale`, which
 * suits a kernel with k(a z, x) = a k(z, x), positive multiples count as repeats. */
void pk_merge_repeats(int64_t length, bool up_to_scale, int64_t *table, pk_groups *groups);

#endif
