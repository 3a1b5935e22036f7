/* Singular values of a distributed matrix, and the nuclear-norm ball. No full SVD is needed: the
 * eigenvectors of the smaller Gram matrix are one side's singular vectors. */
#ifndef PK_SOLVE_NUCLEAR_H
#define PK_SOLVE_NUCLEAR_H

#include "dist/cost.h"
#include "dist/dmat.h"

typedef struct pk_svd {
    int64_t count;    /* the smaller dimension */
    bool on_rows;     /* that is the rows */
    pk_dmat *basis;   /* count x count */
    pk_dmat *rotated; /* basis' M, or M basis: its rows, or columns, are orthogonal */
    double *values;   /* their norms: the singular values, descending up to round-off */
    double *scratch;
} pk_svd;

/* For matrices of this shape. NULL on failure. */
pk_svd *pk_svd_create(const pk_world *world, int64_t rows, int64_t columns, pk_error *error);
void pk_svd_destroy(pk_svd *svd);
void pk_svd_cost(const pk_world *world, int64_t rows, int64_t columns, pk_cost *cost);

pk_status pk_svd_compute(pk_world *world, pk_svd *svd, const pk_dmat *matrix, pk_error *error);

/* Replaces the matrix by the nearest one whose singular values sum to at most `radius`. */
pk_status pk_nuclear_project(pk_world *world, pk_svd *svd, double radius, pk_dmat *matrix,
                             pk_error *error);

/* The first `count` left singular vectors, rows x count on every rank, each with its largest entry
 * positive. *found counts those with a singular value above zero; there are no more than `rows`,
 * and any further columns are zero. The caller frees them. */
double *pk_leading_vectors(pk_world *world, const pk_dmat *matrix, int64_t count, int64_t *found,
                           pk_error *error);

/* Sorts downwards. */
void pk_sort_values(int64_t count, double *values);

#endif
