/* The MPI side of a world: for this folder, and for whoever starts one. */
#ifndef PK_DIST_COMM_H
#define PK_DIST_COMM_H

#include "dist/world.h"

#include <mpi.h>

typedef struct pk_mpi {
    MPI_Comm all, node, along_row, along_column;
    int blacs_handle, blacs_context;
} pk_mpi;

/* Collective over `comm`, which is duplicated. Release the world if this succeeds. */
pk_status pk_world_init(MPI_Comm comm, pk_world *world, pk_error *error);

/* MPI_Bcast from rank 0, past the limit of an int. */
void pk_comm_broadcast(MPI_Comm comm, void *data, int64_t bytes);

#endif
