#include "solve/nuclear.h"

#include "base/memory.h"
#include "dist/algebra.h"

#include <string.h>

pk_svd *pk_svd_create(const pk_world *world, int64_t rows, int64_t columns, pk_error *error)
{
    pk_svd *svd = pk_alloc(1, sizeof *svd, error);
    if (!svd)
        return NULL;
    svd->count = pk_min(rows, columns);
    svd->on_rows = rows <= columns;
    svd->basis = pk_dmat_create(world, svd->count, svd->count, error);
    svd->rotated = pk_dmat_create(world, rows, columns, error);
    svd->values = pk_doubles(svd->count, error);
    svd->scratch = pk_doubles(svd->count, error);
    if (pk_ok(error))
        return svd;
    pk_svd_destroy(svd);
    return NULL;
}

void pk_svd_destroy(pk_svd *svd)
{
    if (!svd)
        return;
    pk_dmat_destroy(svd->basis);
    pk_dmat_destroy(svd->rotated);
    free(svd->values);
    free(svd->scratch);
    free(svd);
}

void pk_svd_cost(const pk_world *world, int64_t rows, int64_t columns, pk_cost *cost)
{
    const int64_t count = pk_min(rows, columns);
    pk_cost_add_matrix(cost, world, count, count);
    pk_cost_add_operand(cost, world, rows, columns);
    pk_cost_add_eigen(cost, world, count);
    cost->flops += 5 * (double)count * (double)rows * (double)columns;
}

pk_status pk_svd_compute(pk_world *world, pk_svd *svd, const pk_dmat *matrix, pk_error *error)
{
    const int64_t rows = matrix->rows.count, columns = matrix->columns.count;
    const pk_at basis = pk_all(svd->basis), rotated = pk_all(svd->rotated);
    pk_psyrk(world, 'L', svd->on_rows ? 'N' : 'T', svd->count, pk_max(rows, columns), 1,
             pk_all(matrix), 0, basis);
    if (pk_dmat_mirror(world, svd->basis, error) != PK_OK ||
        pk_dmat_eigen(world, svd->basis, svd->values, error) != PK_OK)
        return error->status;
    if (svd->on_rows)
        pk_pgemm(world, 'T', 'N', rows, columns, rows, 1, basis, pk_all(matrix), 0, rotated);
    else
        pk_pgemm(world, 'N', 'N', rows, columns, columns, 1, pk_all(matrix), basis, 0, rotated);
    /* Roots of the eigenvalues would lose half the digits of the small ones. These norms do not,
     * and their sum is never below the nuclear norm, so a projection is always feasible. */
    pk_dmat_squares(world, svd->rotated, svd->on_rows ? 'R' : 'C', svd->values);
    for (int64_t i = 0; i < svd->count; i++)
        svd->values[i] = sqrt(svd->values[i]);
    return PK_OK;
}

static int descending(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x < y) - (x > y);
}

void pk_sort_values(int64_t count, double *values)
{
    qsort(values, (size_t)count, sizeof *values, descending);
}

/* What to take from every singular value so that the positive rests sum to at most the radius. */
static double shrinkage(const pk_svd *svd, double radius)
{
    double *sorted = memcpy(svd->scratch, svd->values, (size_t)svd->count * sizeof(double));
    pk_sort_values(svd->count, sorted);
    double sum = 0, shrink = 0;
    for (int64_t i = 0; i < svd->count; i++) {
        sum += sorted[i];
        shrink = fmax(shrink, (sum - radius) / (double)(i + 1));
    }
    return shrink;
}

pk_status pk_nuclear_project(pk_world *world, pk_svd *svd, double radius, pk_dmat *matrix,
                             pk_error *error)
{
    if (sqrt(pk_dmat_dot(world, matrix, matrix) * (double)svd->count) <= radius)
        return error->status; /* that bounds the nuclear norm */
    if (pk_svd_compute(world, svd, matrix, error) != PK_OK)
        return error->status;
    const double shrink = shrinkage(svd, radius);
    int64_t kept = 0;
    for (int64_t i = 0; i < svd->count; i++) {
        svd->scratch[i] = svd->values[i] > shrink ? 1 - shrink / svd->values[i] : 0;
        kept = svd->scratch[i] > 0 ? i + 1 : kept;
    }
    pk_dmat *basis = svd->basis;
    for (int64_t j = 0; j < basis->columns.local_count; j++) {
        const double factor = svd->scratch[pk_axis_global(&basis->columns, j)];
        for (int64_t i = 0; i < basis->rows.local_count; i++)
            basis->values[i + j * basis->rows.local_count] *= factor;
    }
    const int64_t rows = matrix->rows.count, columns = matrix->columns.count;
    if (svd->on_rows)
        pk_pgemm(world, 'N', 'N', rows, columns, kept, 1, pk_all(basis), pk_all(svd->rotated), 0,
                 pk_all(matrix));
    else
        pk_pgemm(world, 'N', 'T', rows, columns, kept, 1, pk_all(svd->rotated), pk_all(basis), 0,
                 pk_all(matrix));
    return PK_OK;
}

static void normalise(int64_t length, double *vector)
{
    int64_t largest = 0;
    for (int64_t i = 1; i < length; i++)
        largest = fabs(vector[i]) > fabs(vector[largest]) ? i : largest;
    const double scale = copysign(1 / pk_norm(length, vector), vector[largest]);
    for (int64_t i = 0; i < length; i++)
        vector[i] *= scale;
}

/* Any orthonormal vectors would do past the rank. An eigensolver's depend on round-off, and so on
 * the number of ranks; these come from the coordinate axes, in order, by Gram-Schmidt. */
static void complete(int64_t length, int64_t found, int64_t count, double *vectors)
{
    for (int64_t axis = 0; axis < length && found < count; axis++) {
        double *vector = memset(vectors + found * length, 0, (size_t)length * sizeof(double));
        vector[axis] = 1;
        for (int64_t step = 0; step < 2 * found; step++) { /* twice is enough */
            const double *earlier = vectors + step % found * length;
            const double overlap = pk_dot(length, earlier, vector);
            for (int64_t i = 0; i < length; i++)
                vector[i] -= overlap * earlier[i];
        }
        /* While vectors are missing, some axis is at least this far outside the span. */
        if (pk_dot(length, vector, vector) > 0.5 / (double)length)
            normalise(length, vectors + found++ * length);
    }
}

double *pk_leading_vectors(pk_world *world, const pk_dmat *matrix, int64_t count, int64_t *found,
                           pk_error *error)
{
    const int64_t rows = matrix->rows.count;
    pk_svd *svd = pk_svd_create(world, rows, matrix->columns.count, error);
    double *vectors = pk_doubles(rows * count, error);
    *found = 0;
    if (pk_agree(world, error) == PK_OK && svd &&
        pk_svd_compute(world, svd, matrix, error) == PK_OK) {
        /* Below this, the Gram matrix cannot tell a vector from round-off. */
        while (*found < pk_min(count, svd->count) && svd->values[*found] > 1e-7 * svd->values[0])
            ++*found;
        pk_dmat_get(world, svd->on_rows ? svd->basis : svd->rotated,
                    (pk_box){{0, rows}, {0, *found}}, vectors, error);
        for (int64_t j = 0; j < *found; j++)
            normalise(rows, vectors + j * rows);
        complete(rows, *found, pk_min(count, rows), vectors);
    }
    pk_svd_destroy(svd);
    return vectors;
}
