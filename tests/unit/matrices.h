/* Small matrices that every rank holds whole, column-major, to check distributed ones against. */
#ifndef PK_TESTS_MATRICES_H
#define PK_TESTS_MATRICES_H

#include "dist/dmat.h"
#include "samples.h"
#include "support.h"

/* From a block a row to one block for all, which leaves every rank but the first idle. */
enum { TEST_BLOCKS = 4 };
pk_world test_world_with_block(int index);

/* Both are collective. Without values the matrix is zero. */
pk_dmat *test_spread(pk_world *world, int64_t rows, int64_t columns, const double *values);
double *test_gather(pk_world *world, const pk_dmat *matrix);

/* The largest error among this rank's entries. It uses none of the transfer routines. */
double test_local_error(const pk_dmat *matrix, const double *wanted);

/* op(a) op(b), which is m x n. The caller frees it, as all that follows. */
double *test_product(char op_a, char op_b, int64_t m, int64_t n, int64_t k, const double *a,
                     const double *b);

/* Seeded orthonormal columns. */
double *test_orthonormal(int64_t seed, int64_t rows, int64_t columns);

/* left diag(values) right', for `count` values. */
double *test_compose(int64_t rows, int64_t columns, int64_t count, const double *left,
                     const double *values, const double *right);

#endif
