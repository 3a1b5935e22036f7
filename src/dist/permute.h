/* Steps of the pivoted factorisation that move scattered rows and columns; private to this folder.
 */
#ifndef PK_DIST_PERMUTE_H
#define PK_DIST_PERMUTE_H

#include "base/pivot_block.h"
#include "dist/dmat.h"

enum { PK_MAX_MOVES = 2 * PK_CANDIDATES };

/* A permutation of some indices: what is at from[i] goes to to[i]. */
typedef struct pk_moves {
    int count;
    int64_t from[PK_MAX_MOVES], to[PK_MAX_MOVES];
} pk_moves;

typedef struct pk_permuter pk_permuter;

/* Buffers for one square matrix, which is borrowed. NULL on failure. */
pk_permuter *pk_permuter_create(pk_dmat *matrix, pk_error *error);
void pk_permuter_destroy(pk_permuter *permuter);

/* Permutes whole columns, and then the rows of the columns from `first` on. */
void pk_permute(pk_world *world, pk_permuter *permuter, const pk_moves *moves, int64_t first);

/* block->gram = A[c, c] - U' U, where c lists block->size indices and U is A[0 : done, c]. */
void pk_schur_block(pk_world *world, pk_permuter *permuter, const int64_t *indices, int64_t done,
                    pk_pivot_block *block);

#endif
