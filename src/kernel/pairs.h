/* Blocks of H, the pooled kernel between whole inputs, with no patch matrix in between. */
#ifndef PK_KERNEL_PAIRS_H
#define PK_KERNEL_PAIRS_H

#include "kernel/design.h"

typedef struct pk_pairs pk_pairs;

/* Borrows its arguments. NULL on failure. */
pk_pairs *pk_pairs_create(const pk_design *design, const pk_dataset *rows,
                          const pk_dataset *columns, pk_error *error);
void pk_pairs_destroy(pk_pairs *pairs);
double pk_pairs_memory(const pk_design *design);

/* The most columns that one block may have. */
int64_t pk_pairs_width(const pk_design *design);

/* Kernel values in one entry of H, if no patch is blank. */
double pk_pairs_values(const pk_design *design);

/* Writes rows.count x columns.count entries. With `lower`, the two data sets are one, and entries
 * above the diagonal may be left as 0. */
void pk_pairs_compute(pk_pairs *pairs, pk_range rows, pk_range columns, bool lower, double *out);

#endif
