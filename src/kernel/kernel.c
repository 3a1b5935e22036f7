#include "kernel/kernel.h"

#include "base/numbers.h"

static double ntk_reference(const pk_kernel *kernel, const double *z, const double *x)
{
    const double z_norm = pk_norm(kernel->length, z), x_norm = pk_norm(kernel->length, x);
    if (z_norm == 0 || x_norm == 0)
        return 0;
    double apart = 0, together = 0;
    for (int64_t i = 0; i < kernel->length; i++) {
        const double a = z[i] / z_norm, b = x[i] / x_norm;
        apart += (a - b) * (a - b);
        together += (a + b) * (a + b);
    }
    /* Unlike arccos, this keeps full precision at 0 and pi. */
    const double angle = 2 * atan2(sqrt(apart), sqrt(together));
    return z_norm * x_norm * (2 * cos(angle) * (M_PI - angle) + sin(angle)) / M_PI;
}

static double gaussian_reference(const pk_kernel *kernel, const double *z, const double *x)
{
    double squares = 0;
    for (int64_t i = 0; i < kernel->length; i++)
        squares += (z[i] - x[i]) * (z[i] - x[i]);
    return exp(-kernel->gamma * squares);
}

static double inverse_polynomial_reference(const pk_kernel *kernel, const double *z,
                                           const double *x)
{
    return 1 / (2 - pk_dot(kernel->length, z, x));
}

static const pk_kernel_kind kinds[PK_KERNEL_COUNT] = {
    [PK_KERNEL_NTK] = {.homogeneous = true, .reference = ntk_reference},
    [PK_KERNEL_GAUSSIAN] = {.reference = gaussian_reference},
    [PK_KERNEL_INVERSE_POLYNOMIAL] = {.needs_unit_ball = true,
                                      .reference = inverse_polynomial_reference},
};

const pk_kernel_kind *pk_kernel_kind_of(const pk_kernel *kernel)
{
    return &kinds[kernel->type];
}

double pk_kernel_value(const pk_kernel *kernel, const double *z, const double *x)
{
    return kinds[kernel->type].reference(kernel, z, x);
}
