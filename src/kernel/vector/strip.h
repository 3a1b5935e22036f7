/* The unit of work in pooled sums, and the way its sums leave the registers. */
#ifndef PK_KERNEL_VECTOR_STRIP_H
#define PK_KERNEL_VECTOR_STRIP_H

#include "kernel/vector/formulas.h"

/* The panel that starts at left patch `first`, against a range of right patches. */
typedef struct strip {
    int64_t first;
    pk_range right;
    const real *products; /* from BLAS only, in columns `rows` apart */
    int64_t rows;
    double *out;
    int64_t stride;
} strip;

/* The sums for one group that have not reached `out` yet. */
typedef struct run {
    int64_t group;
    double weight; /* of its right patches */
    vec sums[PANEL_VECTORS];
} run;

PK_INLINE void add_values(real weight, const vec *values, run *self)
{
    self->weight += weight;
    EACH_VECTOR (v)
        self->sums[v] += weight * values[v];
}

PK_INLINE void end_run(const pk_tiles *tiles, formula kind, const strip *at, const run *self)
{
    real lanes[PANEL];
    EACH_VECTOR (v)
        store(lanes + v * LANES, whole_sum(kind, self->sums[v], (real)self->weight));
    const double *restrict weights = tiles->left_weights + at->first;
    double *restrict out = at->out + at->first + self->group * at->stride;
    if (at->first + PANEL <= tiles->left.count) {
#pragma omp simd
        for (int i = 0; i < PANEL; i++)
            out[i] += weights[i] * lanes[i];
    } else {
        for (int i = 0; i < tiles->left.count - at->first; i++)
            out[i] += weights[i] * lanes[i];
    }
}

/* Adds the whole blocks of a strip of NTK_OF_ACUTE by short series. It leaves out those that start
 * a group or hold parallel patches, lists their first right patches, and returns their number. */
int64_t PK_IN_VARIANT(pk_add_blocks)(const pk_tiles *tiles, const strip *at, int64_t *left_out);

#endif
