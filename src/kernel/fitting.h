/* What the fitted forms of ntk, in pieces.h and series.h, have in common. */
#ifndef PK_KERNEL_FITTING_H
#define PK_KERNEL_FITTING_H

/* Turns the values at ascending points into the terms of the polynomial through them, lowest power
 * first, by divided differences. */
static inline void pk_interpolate(int count, const double *points, double *terms)
{
    for (int order = 1; order < count; order++)
        for (int i = count - 1; i >= order; i--)
            terms[i] = (terms[i] - terms[i - 1]) / (points[i] - points[i - order]);
    for (int point = count - 2; point >= 0; point--)
        for (int i = point; i < count - 1; i++)
            terms[i] -= points[point] * terms[i + 1];
}

#endif
