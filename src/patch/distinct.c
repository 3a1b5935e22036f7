#include "patch/distinct.h"

#include "base/memory.h"
#include "base/random.h"
#include "patch/traits.h"

#include <string.h>

enum { PARTS = 9, TILTS = 8, KINDS = TILTS << PARTS };

static int64_t table_size(int64_t patches)
{
    return 2 * patches + 1;
}

double pk_distinct_memory(int64_t length, int64_t capacity)
{
    return 8 * (double)(capacity * (length + 6) + table_size(capacity));
}

pk_distinct *pk_distinct_create(int64_t length, bool up_to_scale, int64_t capacity, pk_error *error)
{
    pk_distinct *self = pk_alloc(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->length = length;
    self->up_to_scale = up_to_scale;
    self->kept.values = pk_doubles(capacity * length, error);
    self->kept.weights = pk_doubles(capacity, error);
    self->kept.starts = pk_alloc(capacity + 1, sizeof(int64_t), error);
    self->places = pk_alloc(capacity, sizeof(int64_t), error);
    self->shares = pk_doubles(capacity, error);
    self->firsts = pk_alloc(capacity, sizeof(int64_t), error);
    self->table = pk_alloc(table_size(capacity), sizeof(int64_t), error);
    self->scales = pk_doubles(capacity, error);
    if (pk_ok(error))
        return self;
    pk_distinct_destroy(self);
    return NULL;
}

void pk_distinct_destroy(pk_distinct *distinct)
{
    if (!distinct)
        return;
    free(distinct->kept.values);
    free(distinct->kept.weights);
    free(distinct->kept.starts);
    free(distinct->places);
    free(distinct->shares);
    free(distinct->firsts);
    free(distinct->table);
    free(distinct->scales);
    free(distinct);
}

static double scale_of(int64_t length, const double *patch)
{
    double largest = 0;
    for (int64_t c = 0; c < length; c++)
        largest = fabs(patch[c]) > largest ? fabs(patch[c]) : largest;
    return largest > 0 ? largest : 1;
}

static uint64_t hash_of(int64_t length, const double *patch, double scale)
{
    uint64_t hash = 0;
    for (int64_t c = 0; c < length; c++) {
        uint64_t bits;
        memcpy(&bits, &(double){patch[c] / scale + 0.0}, sizeof bits); /* -0 becomes 0 */
        hash = ((hash << 23 | hash >> 41) ^ bits) * PK_GOLDEN;
    }
    return pk_mix(hash);
}

static bool repeats(const pk_distinct *self, const double *values, int64_t i, int64_t first)
{
    const double *a = values + i * self->length, *b = values + first * self->length;
    for (int64_t c = 0; c < self->length; c++)
        if (a[c] / self->scales[i] != b[c] / self->scales[first])
            return false;
    const double share = self->scales[i] / self->scales[first];
    return share > 1e-9 && share < 1e9; /* lest it overflow or vanish */
}

/* Sets each patch's first occurrence, and its share of that. */
static void find_firsts(pk_distinct *self, const pk_groups *source, int64_t start, int64_t end)
{
    const int64_t size = table_size(end - start);
    int64_t *table = self->table;
    for (int64_t slot = 0; slot < size; slot++)
        table[slot] = -1;
    /* A loop of its own, whose divisions overlap because nothing in it branches on them. */
    for (int64_t i = start; i < end; i++) {
        const double *patch = source->values + i * self->length;
        self->scales[i] = self->up_to_scale ? scale_of(self->length, patch) : 1;
        self->firsts[i] = (int64_t)(hash_of(self->length, patch, self->scales[i]) % (uint64_t)size);
    }
    for (int64_t i = start; i < end; i++) {
        int64_t slot = self->firsts[i];
        while (table[slot] >= 0 && !repeats(self, source->values, i, table[slot]))
            slot = slot + 1 < size ? slot + 1 : 0;
        self->firsts[i] = table[slot] = table[slot] >= 0 ? table[slot] : i;
        self->shares[i] = source->weights[i] * (self->scales[i] / self->scales[table[slot]]);
    }
}

/* Which parts of a patch hold anything, read as a Gray code: neighbours differ in one. Then its
 * tilt. */
static int64_t kind_of(int64_t length, const double *patch)
{
    int64_t kind = 0;
    for (int64_t part = 0, c = 0; part < PARTS; part++) {
        bool holds = false;
        for (; c * PARTS < (part + 1) * length; c++)
            holds |= patch[c] != 0;
        kind = 2 * kind + ((kind & 1) ^ holds);
    }
    const int tilt = pk_tilt(length, patch, pk_norm(length, patch));
    return kind * TILTS + pk_min(tilt * TILTS / PK_TILT_UNIT, TILTS - 1);
}

/* Appends the first occurrences as one group, by a counting sort of their kinds. */
static void add_group(pk_distinct *self, const pk_groups *source, int64_t start, int64_t end)
{
    const int64_t length = self->length;
    pk_groups *kept = &self->kept;
    find_firsts(self, source, start, end);
    int64_t next[KINDS + 1] = {kept->count}, *places = self->places;
    for (int64_t i = start; i < end; i++) {
        places[i] = kind_of(length, source->values + i * length);
        next[places[i] + 1] += self->firsts[i] == i;
    }
    for (int64_t kind = 0; kind < KINDS; kind++)
        next[kind + 1] += next[kind];
    for (int64_t i = start; i < end; i++) {
        const bool is_first = self->firsts[i] == i;
        const int64_t place = places[i] = is_first ? next[places[i]]++ : places[self->firsts[i]];
        kept->weights[place] = (is_first ? 0 : kept->weights[place]) + self->shares[i];
        if (is_first)
            memcpy(kept->values + place * length, source->values + i * length,
                   (size_t)length * sizeof(double));
    }
    kept->starts[++kept->group_count] = kept->count = next[KINDS];
}

void pk_distinct_by_group(pk_distinct *distinct, const pk_groups *source)
{
    distinct->kept.count = distinct->kept.group_count = 0;
    for (int64_t group = 0; group < source->group_count; group++)
        add_group(distinct, source, source->starts[group], source->starts[group + 1]);
}

void pk_distinct_of_all(pk_distinct *distinct, const pk_groups *source)
{
    distinct->kept.count = distinct->kept.group_count = 0;
    add_group(distinct, source, 0, source->count);
}
