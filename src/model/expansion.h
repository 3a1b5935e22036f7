/* A model as a plain kernel expansion that one rank holds whole: the scores are a sum over regions
 * of the patch grid, of weights times the kernel between fixed patches and the region's patches. */
#ifndef PK_MODEL_EXPANSION_H
#define PK_MODEL_EXPANSION_H

#include "model/model.h"

typedef struct pk_expansion {
    int64_t region_count;
    /* With features, the cells that the windows' edges cut the grid into; else the windows. */
    pk_region *regions;
    /* With features, landmarks x outputs for each region, the factor and the pooling folded in.
     * Without, n x outputs for all regions: alpha over the squared area of a window. */
    double *weights;
} pk_expansion;

/* The model must have weights. Release the expansion in any case. */
pk_status pk_expansion_init(pk_world *world, const pk_model *model, pk_expansion *expansion,
                            pk_error *error);
void pk_expansion_release(pk_expansion *expansion);
double pk_expansion_memory(const pk_model *model);

#endif
