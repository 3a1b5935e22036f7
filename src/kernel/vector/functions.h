/* The elementary functions of the kernels, on one panel's vectors at a time. */
#ifndef PK_KERNEL_VECTOR_FUNCTIONS_H
#define PK_KERNEL_VECTOR_FUNCTIONS_H

#include "kernel/pieces.h"
#include "kernel/vector/simd.h"

/* Both tables give the lowest power first.
 *
 * ntk_series is g(s) = (sin t - 2 t cos t) / (pi sqrt s) for s = 1 - cos t in [0, 1]; sqrt(s) g(s)
 * is right to 5.7e-14 in double (a minimax fit) and 1.0e-7 in single (at Chebyshev points).
 * exp2_series is 2^f for |f| <= 1/2 at Chebyshev points, exact at 0; its relative error is 6e-16
 * and 2.0e-7. */
#if PK_SINGLE
static const real ntk_series[] = {-0.4501580994F,  0.7127446882F,   0.04416768114F,
                                  0.007824491516F, 0.003582246348F, -0.001059947912F,
                                  0.001208725638F};
static const real exp2_series[] = {
    1, 0.6931471806F, 0.2402234904F, 0.05550381014F, 0.009666368515F, 0.001338130254F};
#else
static const real ntk_series[] = {
    -0.45015815808018644,    0.7127504171780953,     0.044077977483502014,   0.008340148614165927,
    0.002213743941710966,    0.0007069598178338962,  0.0001908277439448109,  0.00024066347423434126,
    -0.00028472638414682883, 0.00048555427859626755, -0.0004747378481326603, 0.00032598193334126813,
    -0.00013021063618273137, 2.54446669572211e-05};
static const real exp2_series[] = {1,
                                   0.6931471805599462,
                                   0.24022650695910075,
                                   0.05550410866465164,
                                   0.00961812910761893,
                                   0.0013333558200799935,
                                   0.00015403530424404344,
                                   1.5252672921506338e-05,
                                   1.3215451829307056e-06,
                                   1.0205906075810844e-07,
                                   7.070943297549093e-09};
#endif

enum {
    NTK_TERMS = sizeof ntk_series / sizeof(real),
    EXP2_TERMS = sizeof exp2_series / sizeof(real)
};

/* Horner's rule for a panel's vectors in step, so that their chains hide each other's latency. */
PK_INLINE void polynomials(const real *series, real scale, int terms, const vec *x, vec *out)
{
    EACH_VECTOR (v)
        out[v] = splat(scale * series[terms - 1]);
    PK_UNROLL
    for (int power = terms - 2; power >= 0; power--) {
        EACH_VECTOR (v)
            out[v] = pinned(out[v] * x[v] + scale * series[power]);
    }
}

/* 2^t in place, for t up to about 0; exactly 0 where the result would be subnormal. */
PK_INLINE void powers_of_two(vec *t)
{
    typedef BY_PRECISION(uint64_t, uint32_t) word __attribute__((vector_size(VECTOR_BYTES)));
    /* Adding `rounder` leaves t's nearest integer, and the exponent's bias, in the low bits. */
    const real bias = BY_PRECISION(1023, 127), rounder = BY_PRECISION(0x1.8p52, 0x1.8p23F) + bias;
    vec fractions[PANEL_VECTORS], scales[PANEL_VECTORS];
    EACH_VECTOR (v) {
        const vec limited = vec_max(splat(-bias), t[v]), rounded = limited + rounder;
        fractions[v] = limited - (rounded - rounder);
        scales[v] = (vec)((word)rounded << BY_PRECISION(52, 23));
    }
    polynomials(exp2_series, 1, EXP2_TERMS, fractions, t);
    EACH_VECTOR (v)
        t[v] *= scales[v];
}

/* Only AVX-512 has the registers to hold the roots while the polynomials run. */
#define ROOTS_FIRST (VECTOR_BYTES == 64)

/* Where two registers hold a term of every piece, looking it up is cheaper than a square root. */
#define HAS_PIECES (PK_SINGLE && VECTOR_BYTES == 64)

/* Half of ntk between unit patches with inner products u, given accurate gaps 1 - |u|. With
 * `acute`, no u is negative, only the gaps are read, and without pieces the result is less
 * by 1. */
PK_INLINE void half_ntk_by_series(bool acute, const vec *u, const vec *gaps, vec *out)
{
    vec roots[PANEL_VECTORS];
    EACH_VECTOR (v)
        roots[v] = ROOTS_FIRST ? pinned(scaled_sqrt(gaps[v])) : gaps[v];
    polynomials(ntk_series, (real)(ROOT_SCALE / 2), NTK_TERMS, gaps, out);
    EACH_VECTOR (v) {
        const vec root = ROOTS_FIRST ? roots[v] : vec_sqrt(gaps[v]);
        out[v] = out[v] * root + (acute ? -gaps[v] : vec_max(u[v], splat(0)));
        if (acute && HAS_PIECES)
            out[v] += 1;
    }
}

#if HAS_PIECES
/* The same, for gaps of at least PK_LEAST_PIECE_GAP. */
PK_INLINE void half_ntk_by_pieces(const pk_pieces *pieces, bool acute, const vec *u,
                                  const vec *gaps, vec *out)
{
    __m512i piece[PANEL_VECTORS]; /* the low five bits count */
    EACH_VECTOR (v)
        piece[v] = _mm512_srli_epi32((__m512i)gaps[v], 21);
    pieces = read_afresh(pieces);
    PK_UNROLL
    for (int power = PK_PIECE_TERMS - 1; power >= 0; power--) {
        const vec low = load(pieces->terms[power]), high = load(pieces->terms[power] + LANES);
        EACH_VECTOR (v) {
            const vec term = _mm512_permutex2var_ps(low, piece[v], high);
            out[v] = pinned(power == PK_PIECE_TERMS - 1 ? term : out[v] * gaps[v] + term);
        }
    }
    EACH_VECTOR (v)
        out[v] = acute ? out[v] : out[v] + vec_min(u[v], splat(0));
}
#endif

#endif
