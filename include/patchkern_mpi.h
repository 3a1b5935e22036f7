/* patchkern: run a job on the caller's communicator. Nothing here prints or exits. */
#ifndef PATCHKERN_MPI_H
#define PATCHKERN_MPI_H

#include "patchkern.h"

#include <mpi.h>
#include <signal.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How a caller follows and stops a job. Any member may be NULL. */
typedef struct pk_run_hooks {
    /** Once this is nonzero on any rank, the job saves a checkpoint and returns PK_STOPPED. */
    const volatile sig_atomic_t *stop;
    /** Gets each warning that the program would print, on rank 0 of the communicator. */
    void (*warning)(void *context, const char *message);
    void *context;
} pk_run_hooks;

/** Do what `patchkern run` does: fit, evaluate and write output.path, or resume doing so.
 *  Collective: all ranks pass the same config and settings, and get the same status and message.
 *  This calls HDF5, so no other thread may do so meanwhile. A fault inside MPI is fatal.
 *  @param comm      an intracommunicator; the job works on a duplicate of it
 *  @param config    the path of a config file, or NULL
 *  @param settings  "section.key=value" words that override it, ended by NULL; or NULL
 *  @param hooks     may be NULL
 *  @return the exit code that the program would have. Since 1.0. */
PK_API pk_status pk_run(MPI_Comm comm, const char *config, const char *const *settings,
                        const pk_run_hooks *hooks, pk_error *error);

#ifdef __cplusplus
}
#endif
#endif
