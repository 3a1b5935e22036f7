/* The elementary functions of the kernels, on one panel's vectors at a time. */
#ifndef PK_KERNEL_VECTOR_FUNCTIONS_H
#define PK_KERNEL_VECTOR_FUNCTIONS_H

#include "kernel/vector/simd.h"

/* Both tables interpolate at Chebyshev points, lowest power first.
 *
 * ntk_series is g(s) = (sin t - 2 t cos t) / (pi sqrt s) for s = 1 - cos t in [0, 1]; sqrt(s) g(s)
 * is right to 1.3e-13 in double and 1.0e-7 in single.
 * exp2_series is 2^f for |f| <= 1/2, exact at 0; its relative error is 6e-16 and 2.0e-7. */
#if PK_SINGLE
static const real ntk_series[] = {-0.4501580994F,  0.7127446882F,   0.04416768114F,
                                  0.007824491516F, 0.003582246348F, -0.001059947912F,
                                  0.001208725638F};
static const real exp2_series[] = {
    1, 0.6931471806F, 0.2402234904F, 0.05550381014F, 0.009666368515F, 0.001338130254F};
#else
static const real ntk_series[] = {
    -0.4501581580786245,     0.7127504169857105,     0.04407798450244849,    0.008340029553157645,
    0.0022148804973369015,   0.0007001995350842458,  0.00021740715920176963, 0.0001692176042551452,
    -0.00015137236325440156, 0.00031283513739088775, -0.0003224666845141095, 0.00023881834817883276,
    -0.00010100220624410992, 2.1096193531125857e-05};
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

/* Half of ntk between unit patches with inner products u, given accurate gaps 1 - |u|. */
PK_INLINE void half_ntk_of_units(bool acute, const real *products, const vec *gaps, vec *out)
{
    /* Only AVX-512 has the registers to hold the roots while the polynomials run. */
    const bool roots_first = VECTOR_BYTES == 64;
    vec roots[PANEL_VECTORS];
    EACH_VECTOR (v)
        roots[v] = panel_sqrt(gaps[v], v);
    polynomials(ntk_series, (real)0.5, NTK_TERMS, gaps, out);
    products = read_afresh(products);
    EACH_VECTOR (v) {
        const vec u = load(products + v * LANES);
        const vec root = roots_first ? roots[v] : vec_sqrt(gaps[v]);
        out[v] = out[v] * root + (acute ? u : vec_max(u, splat(0)));
    }
}

#endif
