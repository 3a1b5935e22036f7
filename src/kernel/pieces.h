/* ntk between unit patches as a piecewise polynomial in their gap 1 - |u|, for single precision.
 * Pieces are the quarters of octaves, so the bits of a float name its piece. */
#ifndef PK_KERNEL_PIECES_H
#define PK_KERNEL_PIECES_H

enum { PK_PIECES = 32, PK_PIECE_TERMS = 4 };

/* The pieces cover the gaps from this one to 1. */
#define PK_LEAST_PIECE_GAP 0x1.4p-8

typedef struct pk_pieces {
    float terms[PK_PIECE_TERMS][PK_PIECES]; /* lowest power first */
} pk_pieces;

/* Fits half of ntk at u = 1 - gap, to about 2e-7. */
void pk_pieces_fit(pk_pieces *pieces);

#endif
