/* Eigenvectors and the pseudo-inverse of a symmetric matrix. */
#include "base/memory.h"
#include "base/random.h"
#include "base/tridiagonal.h"
#include "dist/algebra.h"
#include "dist/scalapack.h"

#include <limits.h>

/* Up to this order one rank is faster than the grid. */
enum { SMALL_ORDER = 768 };

/* Rank 0's rows, and its rows and columns together, are the most that any rank has. */
static pk_dmat fullest(const pk_world *world, int64_t order)
{
    pk_world first = *world;
    first.grid.row = first.grid.column = 0;
    return pk_dmat_layout(&first, order, order);
}

static double panel_workspace(const pk_world *world, int64_t order, int64_t columns)
{
    const pk_dmat most = fullest(world, order);
    const double block = (double)world->block;
    return 3 * block *
           ((double)(most.rows.local_count + most.columns.local_count + columns) + block + 1);
}

/* pdsyevd's own query overflows, and asks for too little: it then returns wrong vectors with
 * info = 0. This is its documented need, in 64 bits, and room for the back-transformation. */
double pk_dmat_eigen_workspace(const pk_world *world, int64_t order)
{
    const pk_dmat most = fullest(world, order);
    return 1 + 10 * (double)order +
           2 * (double)most.rows.local_count * (double)most.columns.local_count +
           panel_workspace(world, order, 0);
}

double pk_dmat_eigen_memory(const pk_world *world, int64_t order)
{
    const pk_dmat most = fullest(world, order);
    if (order <= SMALL_ORDER)
        return 4 * (double)order * (double)(order + 32);
    return pk_dmat_eigen_workspace(world, order) +
           (double)most.rows.local_count * (double)most.columns.local_count;
}

static void eigen_on_one_rank(pk_world *world, pk_dmat *matrix, double *values, pk_error *error)
{
    const int64_t order = matrix->rows.count;
    const pk_box box = world->rank == 0 ? pk_dmat_whole(matrix) : (pk_box){{0, 0}, {0, 0}};
    double *whole = pk_doubles(pk_box_size(box), error);
    if (pk_dmat_get(world, matrix, box, whole, error) == PK_OK && world->rank == 0)
        pk_dsyevd(order, whole, values, error);
    pk_dmat_put(world, matrix, box, whole, error);
    free(whole);
}

static void call_pdsyevd(pk_world *world, pk_dmat *matrix, double *values, pk_error *error)
{
    const int64_t order = matrix->rows.count,
                  integers = 7 * order + (int64_t)8 * world->grid.columns + 2;
    const double reals = pk_dmat_eigen_workspace(world, order);
    if (reals > INT_MAX)
        pk_fail(
            error, PK_ERR_MEMORY,
            "an eigenproblem of order %lld is beyond ScaLAPACK's 32-bit workspace; use more ranks",
            (long long)order);
    pk_dmat *vectors = pk_dmat_create(world, order, order, error);
    double *work = pk_ok(error) ? pk_doubles((int64_t)reals, error) : NULL;
    int *integer_work = pk_alloc(integers, sizeof(int), error), info = 0;
    if (pk_agree(world, error) == PK_OK) {
        pdsyevd_("V", "L", PK_INT(order), PK_OPERAND(world, pk_all(matrix)), values,
                 PK_OPERAND(world, pk_all(vectors)), work, PK_INT((int64_t)reals), integer_work,
                 PK_INT(integers), &info, 1, 1);
        double *spent = matrix->values;
        matrix->values = vectors->values;
        vectors->values = spent;
    }
    if (info != 0)
        pk_fail(error, PK_ERR_RUNTIME,
                "ScaLAPACK's pdsyevd failed (info %d); try another run.block", info);
    pk_agree(world, error);
    free(integer_work);
    free(work);
    pk_dmat_destroy(vectors);
}

/* The workspace above is empirical, so the result is checked: U D U' x must be A x. */
static void eigen_on_grid(pk_world *world, pk_dmat *matrix, double *values, pk_error *error)
{
    const int64_t order = matrix->rows.count;
    double *x = pk_doubles(3 * order, error);
    if (pk_agree(world, error) == PK_OK) {
        double *image = x + order, *middle = image + order;
        for (int64_t i = 0; i < order; i++)
            x[i] = pk_draw_uniform(PK_DRAW_PROBE, i) - 0.5;
        const double probe_norm = pk_norm(order, x);
        pk_dmat_apply(world, 'N', matrix, 1, x, image, error);
        call_pdsyevd(world, matrix, values, error);
        pk_dmat_apply(world, 'T', matrix, 1, x, middle, error);
        for (int64_t i = 0; i < order; i++)
            middle[i] *= values[i];
        pk_dmat_apply(world, 'N', matrix, 1, middle, x, error);
        for (int64_t i = 0; i < order; i++)
            x[i] -= image[i];
        if (!(pk_norm(order, x) <= 1e-10 * probe_norm * fmax(-values[0], values[order - 1])))
            pk_fail(error, PK_ERR_RUNTIME,
                    "ScaLAPACK's pdsyevd returned wrong eigenvectors; try another run.block or "
                    "number of ranks");
    }
    free(x);
    pk_agree(world, error);
}

static void negate(int64_t count, double *values)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = -values[i];
}

pk_status pk_dmat_eigen(pk_world *world, pk_dmat *matrix, double *values, pk_error *error)
{
    const int64_t order = matrix->rows.count;
    negate(pk_dmat_local_size(matrix), matrix->values); /* the libraries sort upwards */
    if (order <= SMALL_ORDER || !world->mpi)
        eigen_on_one_rank(world, matrix, values, error);
    else
        eigen_on_grid(world, matrix, values, error);
    negate(order, values);
    pk_world_broadcast(world, values, order * (int64_t)sizeof *values);
    return error->status;
}

pk_status pk_dmat_pinv_solve(pk_world *world, pk_dmat *matrix, double cutoff, pk_dmat *x,
                             int64_t *rank, pk_error *error)
{
    const int64_t order = matrix->rows.count, columns = x->columns.count;
    const int64_t reals = (int64_t)panel_workspace(world, order, columns);
    double *work = pk_doubles(reals, error), *diagonal = pk_doubles(order + 1, error);
    double *beside = pk_doubles(order + 1, error), *tau = pk_doubles(order + 1, error),
           *turned = NULL;
    int info[3] = {0};
    if (pk_agree(world, error) != PK_OK)
        goto done;

    /* matrix = V T V' with T tridiagonal, so pinv(matrix) = V pinv(T) V'. */
    pdsytrd_("U", PK_INT(order), PK_OPERAND(world, pk_all(matrix)), diagonal, beside, tau, work,
             PK_INT(reals), &info[0], 1);
    pk_dmat_diagonal(world, matrix, 0, diagonal);
    pk_dmat_diagonal(world, matrix, 1, beside);
    pdormtr_("L", "U", "T", PK_INT(order), PK_INT(columns), PK_OPERAND(world, pk_all(matrix)), tau,
             PK_OPERAND(world, pk_all(x)), work, PK_INT(reals), &info[1], 1, 1, 1);
    turned = pk_dmat_gather(world, x, error);
    if (turned && world->rank == 0)
        pk_tridiagonal_pinv(order, diagonal, beside, cutoff, columns, turned, rank, error);
    if (pk_agree(world, error) != PK_OK)
        goto done;
    pk_world_broadcast(world, rank, sizeof *rank);
    pk_world_broadcast(world, turned, order * columns * (int64_t)sizeof *turned);
    pk_dmat_assign(x, pk_dmat_whole(x), turned, order);
    pdormtr_("L", "U", "N", PK_INT(order), PK_INT(columns), PK_OPERAND(world, pk_all(matrix)), tau,
             PK_OPERAND(world, pk_all(x)), work, PK_INT(reals), &info[2], 1, 1, 1);
    if (info[0] || info[1] || info[2])
        pk_fail(error, PK_ERR_RUNTIME,
                "ScaLAPACK failed on the pseudo-inverse; try another run.block");
    pk_agree(world, error);
done:
    free(turned);
    free(tau);
    free(beside);
    free(diagonal);
    free(work);
    return error->status;
}
