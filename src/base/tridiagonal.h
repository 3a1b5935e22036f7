/* The pseudo-inverse of a symmetric tridiagonal matrix, without its n x n eigenvectors. */
#ifndef PK_BASE_TRIDIAGONAL_H
#define PK_BASE_TRIDIAGONAL_H

#include "base/error.h"

/* Replaces x (order x columns) by pinv(T) x, where pinv keeps the eigenvalues above `cutoff` times
 * the largest, and *rank counts them. T is positive semi-definite up to round-off. */
pk_status pk_tridiagonal_pinv(int64_t order, const double *diagonal, const double *beside,
                              double cutoff, int64_t columns, double *x, int64_t *rank,
                              pk_error *error);

#endif
