/* LAPACK's dlalsd applies the truncated pseudo-inverse of a bidiagonal matrix in O(n log n) memory.
 * So write T + shift I = B' B, apply pinv(B) pinv(B'), and refine against T itself until the shift,
 * which only lifts T's round-off above zero, is gone from the answer. */
#include "base/tridiagonal.h"

#include "base/blas.h"
#include "base/memory.h"
#include "base/numbers.h"

#include <float.h>
#include <string.h>

void dsterf_(const int *, double *, double *, int *);
void dpttrf_(const int *, double *, double *, int *);
void dlalsd_(const char *, const int *, const int *, const int *, double *, double *, double *,
             const int *, const double *, int *, double *, int *, int *, size_t);

enum { LEAF = 25, MOST_PASSES = 12 };

typedef struct solver {
    int64_t order, columns;
    double *root, *copy; /* each a diagonal, then the entries beside it */
    double *work;
    int *integer_work, info;
    double singular_cutoff;
    double contraction; /* of the error, in each pass */
} solver;

static void load(double *pair, int64_t order, const double *diagonal, const double *beside)
{
    memcpy(pair, diagonal, (size_t)order * sizeof *pair);
    memcpy(pair + order, beside, (size_t)(order - 1) * sizeof *pair);
}

/* Finds the rank and B. */
static int64_t prepare(solver *self, const double *diagonal, const double *beside, double cutoff)
{
    const int64_t order = self->order;
    double *values = self->copy, *root = self->root;
    load(values, order, diagonal, beside);
    dsterf_(PK_INT(order), values, values + order, &self->info);
    const double largest = values[order - 1];
    int64_t dropped = 0;
    while (dropped < order && !(values[dropped] > cutoff * largest && values[dropped] > 0))
        dropped++;
    if (dropped == order || self->info != 0)
        return 0;

    const double shift = 2 * fmax(-values[0], 0) + 16 * DBL_EPSILON * largest;
    const double divide = (values[dropped] + (dropped ? values[dropped - 1] : -shift)) / 2;
    self->singular_cutoff = sqrt((divide + shift) / (largest + shift));
    self->contraction = shift / (values[dropped] + shift);
    load(root, order, diagonal, beside);
    for (int64_t i = 0; i < order; i++)
        root[i] += shift;
    dpttrf_(PK_INT(order), root, root + order, &self->info);
    for (int64_t i = 0; i < order; i++) {
        root[i] = sqrt(root[i]);
        root[order + i] *= root[i];
    }
    return order - dropped;
}

static void apply_root_pinv(solver *self, const char *triangle, double *x)
{
    int rank;
    load(self->copy, self->order, self->root, self->root + self->order);
    if (self->info == 0)
        dlalsd_(triangle, PK_INT(LEAF), PK_INT(self->order), PK_INT(self->columns), self->copy,
                self->copy + self->order, x, PK_INT(self->order), &self->singular_cutoff, &rank,
                self->work, self->integer_work, &self->info, 1);
}

static void refine(solver *self, const double *diagonal, const double *beside, const double *wanted,
                   double *step, double *x)
{
    const int64_t order = self->order, size = order * self->columns;
    for (int64_t at = 0; at < size; at++) {
        const int64_t i = at % order;
        step[at] = wanted[at] - diagonal[i] * x[at] - (i > 0 ? beside[i - 1] * x[at - 1] : 0) -
                   (i + 1 < order ? beside[i] * x[at + 1] : 0);
    }
    apply_root_pinv(self, "L", step);
    apply_root_pinv(self, "U", step);
    for (int64_t at = 0; at < size; at++)
        x[at] += step[at];
}

pk_status pk_tridiagonal_pinv(int64_t order, const double *diagonal, const double *beside,
                              double cutoff, int64_t columns, double *x, int64_t *rank,
                              pk_error *error)
{
    const int64_t levels = 2 + ilogb((double)order), size = order * columns;
    solver self = {.order = order, .columns = columns};
    self.root = pk_doubles(2 * order, error);
    self.copy = pk_doubles(2 * order, error);
    self.work = pk_doubles(
        order * (9 + 2 * LEAF + 8 * levels + columns) + (int64_t)(LEAF + 1) * (LEAF + 1), error);
    self.integer_work = pk_alloc(order * (11 + 3 * levels), sizeof(int), error);
    double *wanted = pk_doubles(size, error), *step = pk_doubles(size, error);
    if (pk_ok(error)) {
        memcpy(wanted, x, (size_t)size * sizeof *x);
        memset(x, 0, (size_t)size * sizeof *x);
        *rank = prepare(&self, diagonal, beside, cutoff);
        for (int pass = 0; *rank > 0 && pass < MOST_PASSES && pow(self.contraction, pass) > 1e-13;
             pass++)
            refine(&self, diagonal, beside, wanted, step, x);
    }
    if (self.info != 0)
        pk_fail(error, PK_ERR_RUNTIME,
                "LAPACK failed on the pseudo-inverse (info %d); use solve.method = ridge",
                self.info);
    free(step);
    free(wanted);
    free(self.integer_work);
    free(self.work);
    free(self.copy);
    free(self.root);
    return error->status;
}
