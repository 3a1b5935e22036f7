#include "base/blas.h"
#include "dist/comm.h"
#include "support.h"

#include <stdlib.h>

static pk_world world;

pk_world *test_world(void)
{
    return &world;
}

void test_assert_at_most(double value, double limit, const char *text, const char *file, int line)
{
    const double worst = pk_world_max(&world, isnan(value) ? INFINITY : value);
    ck_assert_msg(worst <= limit, "%s:%d: %s is %g, above %g", file, line, text, worst, limit);
}

int main(void)
{
    pk_error error = {0};
    pk_blas_set_threads(1);
    MPI_Init(NULL, NULL);
    if (pk_world_init(MPI_COMM_WORLD, &world, &error) != PK_OK)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    SRunner *runner = srunner_create(test_suite());
    srunner_set_fork_status(runner, CK_NOFORK); /* MPI does not survive a fork */
    srunner_run_all(runner, world.rank == 0 ? CK_NORMAL : CK_SILENT);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    pk_world_release(&world);
    MPI_Finalize();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
