#include "matrices.h"

#include "base/blas.h"

pk_world test_world_with_block(int index)
{
    static const int64_t blocks[TEST_BLOCKS] = {1, 7, 64, 1000};
    pk_world world = *test_world();
    world.block = blocks[index];
    return world;
}

static int64_t global_index(const pk_dmat *matrix, int64_t local)
{
    const int64_t rows = matrix->rows.local_count;
    return pk_axis_global(&matrix->rows, local % rows) +
           pk_axis_global(&matrix->columns, local / rows) * matrix->rows.count;
}

pk_dmat *test_spread(pk_world *world, int64_t rows, int64_t columns, const double *values)
{
    pk_error error = {0};
    pk_dmat *matrix = pk_dmat_create(world, rows, columns, &error);
    assert_succeeded(&error);
    for (int64_t i = 0; values && i < pk_dmat_local_size(matrix); i++)
        matrix->values[i] = values[global_index(matrix, i)];
    return matrix;
}

double *test_gather(pk_world *world, const pk_dmat *matrix)
{
    double *whole = test_zeros(matrix->rows.count * matrix->columns.count);
    for (int64_t i = 0; i < pk_dmat_local_size(matrix); i++)
        whole[global_index(matrix, i)] = matrix->values[i];
    pk_world_sum(world, whole, matrix->rows.count * matrix->columns.count);
    return whole;
}

double test_local_error(const pk_dmat *matrix, const double *wanted)
{
    double worst = 0;
    for (int64_t i = 0; i < pk_dmat_local_size(matrix); i++)
        worst = test_worse(worst, matrix->values[i] - wanted[global_index(matrix, i)]);
    return worst;
}

double *test_product(char op_a, char op_b, int64_t m, int64_t n, int64_t k, const double *a,
                     const double *b)
{
    double *c = test_zeros(m * n);
    if (m > 0 && n > 0 && k > 0)
        pk_dgemm(op_a, op_b, m, n, k, 1, a, op_a == 'N' ? m : k, b, op_b == 'N' ? k : n, 0, c, m);
    return c;
}

/* The leading columns of a product of a few reflections. */
double *test_orthonormal(int64_t seed, int64_t rows, int64_t columns)
{
    enum { REFLECTIONS = 8 };
    double *basis = test_zeros(rows * columns), *normals = test_draws(seed, rows * REFLECTIONS);
    for (int64_t j = 0; j < columns; j++) {
        double *column = basis + j * rows;
        column[j] = 1;
        for (const double *normal = normals; normal < normals + rows * REFLECTIONS;
             normal += rows) {
            const double along = 2 * pk_dot(rows, normal, column) / pk_dot(rows, normal, normal);
            for (int64_t i = 0; i < rows; i++)
                column[i] -= along * normal[i];
        }
    }
    free(normals);
    return basis;
}

double *test_compose(int64_t rows, int64_t columns, int64_t count, const double *left,
                     const double *values, const double *right)
{
    double *scaled = test_zeros(rows * count);
    for (int64_t i = 0; i < rows * count; i++)
        scaled[i] = left[i] * values[i / rows];
    double *result = test_product('N', 'T', rows, columns, count, scaled, right);
    free(scaled);
    return result;
}
