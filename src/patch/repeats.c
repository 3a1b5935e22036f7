#include "patch/repeats.h"

#include "base/random.h"

#include <string.h>

typedef struct scaled {
    const double *values;
    double scale;
} scaled;

static scaled patch_at(const pk_groups *groups, int64_t index, int64_t length, bool up_to_scale)
{
    scaled patch = {groups->values + index * length, 0};
    for (int64_t c = 0; up_to_scale && c < length; c++)
        patch.scale = fmax(patch.scale, fabs(patch.values[c]));
    patch.scale = patch.scale > 0 ? patch.scale : 1;
    return patch;
}

static uint64_t hash_of(scaled patch, int64_t length)
{
    uint64_t hash = 0;
    for (int64_t c = 0; c < length; c++) {
        uint64_t bits;
        memcpy(&bits, &(double){patch.values[c] / patch.scale}, sizeof bits);
        hash = pk_mix(hash + bits + PK_GOLDEN);
    }
    return hash;
}

static bool are_equal(scaled a, scaled b, int64_t length)
{
    for (int64_t c = 0; c < length; c++)
        if (a.values[c] / a.scale != b.values[c] / b.scale)
            return false;
    return true;
}

void pk_merge_repeats(int64_t length, bool up_to_scale, int64_t *table, pk_groups *groups)
{
    int64_t kept = 0;
    for (int64_t group = 0, next = 0; group < groups->group_count; group++) {
        const int64_t end = groups->starts[group + 1], size = pk_repeats_table_size(end - next);
        for (int64_t slot = 0; slot < size; slot++)
            table[slot] = -1;
        for (; next < end; next++) {
            const scaled patch = patch_at(groups, next, length, up_to_scale);
            int64_t slot = (int64_t)(hash_of(patch, length) % (uint64_t)size);
            for (; table[slot] >= 0; slot = (slot + 1) % size) {
                const scaled first = patch_at(groups, table[slot], length, up_to_scale);
                const double share = groups->weights[next] * (patch.scale / first.scale);
                if (are_equal(patch, first, length) && share < 1e9) { /* lest the weight overflow */
                    groups->weights[table[slot]] += share;
                    break;
                }
            }
            if (table[slot] >= 0)
                continue;
            memmove(groups->values + kept * length, patch.values, (size_t)length * sizeof(double));
            groups->weights[kept] = groups->weights[next];
            table[slot] = kept++;
        }
        groups->starts[group + 1] = kept;
    }
    groups->count = kept;
}
