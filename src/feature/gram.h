/* The streamed route: kernel tiles summed straight into the distributed matrix H. */
#ifndef PK_FEATURE_GRAM_H
#define PK_FEATURE_GRAM_H

#include "dist/dmat.h"
#include "kernel/design.h"

/* Both can be stopped and resumed between rounds. */

/* The lower triangle of H between the training inputs. */
pk_status pk_gram_fill_lower(pk_world *world, const pk_design *design, const pk_dataset *train,
                             pk_dmat *gram, pk_error *error);

/* H between the training inputs (rows) and some of `data` (the first columns). */
pk_status pk_gram_fill_against(pk_world *world, const pk_design *design, const pk_dataset *train,
                               const pk_dataset *data, pk_range inputs, pk_dmat *gram,
                               pk_error *error);

/* The bytes that a rank needs beside the matrix. */
double pk_gram_memory(const pk_design *design, int64_t count);

#endif
