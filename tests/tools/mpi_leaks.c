/* Linked into sanitizer builds, to hide what Open MPI leaks as it starts and stops.
 *
 * Suppressions alone would need the slow unwinder, since Open MPI has no frame pointers, and that
 * costs seconds at every start. */
#include <mpi.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer's names */
void __lsan_disable(void);
void __lsan_enable(void);
/* NOLINTEND(bugprone-reserved-identifier) */

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __lsan_disable();
    const int status = PMPI_Init_thread(argc, argv, required, provided);
    __lsan_enable();
    return status;
}

int MPI_Init(int *argc, char ***argv)
{
    int provided;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int MPI_Finalize(void)
{
    __lsan_disable();
    const int status = PMPI_Finalize();
    __lsan_enable();
    return status;
}

/* Open MPI's plugins stay loaded, so that what they hold stays reachable and has a name. */
__attribute__((visibility("default"))) int dlclose(void *plugin);
int dlclose(void *plugin)
{
    (void)plugin;
    return 0;
}
