/* Rank-revealing Cholesky of a positive semi-definite matrix, which ScaLAPACK does not have. */
#ifndef PK_DIST_PIVOTED_H
#define PK_DIST_PIVOTED_H

#include "base/pivot_block.h"
#include "dist/dmat.h"

typedef struct pk_pivoted {
    int64_t rank;
    int64_t *order; /* column j of the result belongs to index order[j]; the caller frees it */
    double residual_trace; /* relative to the trace of the matrix */
} pk_pivoted;

/* Replaces a whole symmetric matrix A by U, rank x order and upper trapezoidal, with
 * A[order, order] = U' U. It stops at `most` pivots, or when no diagonal entry of the remainder
 * exceeds `tolerance` times the largest of A. It can be stopped and resumed between panels. */
pk_status pk_dmat_pivoted_cholesky(pk_world *world, pk_dmat *matrix, double tolerance, int64_t most,
                                   pk_pivoted *result, pk_error *error);

/* Whether the call above will take the matrix from a checkpoint, so that it need not be filled. */
bool pk_pivoted_resumes(const pk_world *world);

/* Gives every rank the pivots that rank 0 took. */
void pk_pivot_block_share(pk_world *world, pk_pivot_block *block);

#endif
