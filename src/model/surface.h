/* A model's scores as a function of the input, with gradients: on one rank, and in double precision
 * whatever the model's. Points go in batches, which share the work on the model's own patches. */
#ifndef PK_MODEL_SURFACE_H
#define PK_MODEL_SURFACE_H

#include "model/model.h"

typedef struct pk_surface pk_surface;

/* Has room for `capacity` points, and borrows the model, which must have weights. NULL on failure.
 */
pk_surface *pk_surface_create(pk_world *world, const pk_model *model, int64_t capacity,
                              pk_error *error);
void pk_surface_destroy(pk_surface *surface);
double pk_surface_memory(const pk_model *model, int64_t capacity);

/* The time of one point's scores, in the floating-point operations that dgemm does meanwhile. */
double pk_surface_cost(const pk_model *model);

/* Each array has a column for each point. Unless `mixes` is NULL, a point's gradient is that of the
 * inner product of its mix and its scores. */
void pk_surface_evaluate(pk_surface *surface, int64_t count, const double *points, double *scores,
                         const double *mixes, double *gradients);

/* Brings a point into the kernel's domain, if need be by moving it towards `inside`. */
void pk_surface_confine(pk_surface *surface, const double *inside, double *point);

/* Overwrites a point with one that the model responds to, as `draw` picks: a training input, or
 * copies of a landmark. */
void pk_surface_example(const pk_surface *surface, uint64_t draw, double *point);

/* Writes the training input nearest to `point` among those whose weights favour another class than
 * `own`. False if there is none, as in any model with features. */
bool pk_surface_opponent(const pk_surface *surface, const double *point, int32_t own, double *out);

static inline double pk_distance(int64_t size, const double *a, const double *b)
{
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < size; i++)
        squares += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrt(squares);
}

#endif
