/* All that defines the kernel between two inputs: patches, preprocessing, base kernel, pooling. */
#ifndef PK_KERNEL_DESIGN_H
#define PK_KERNEL_DESIGN_H

#include "kernel/kernel.h"
#include "patch/patches.h"

typedef struct pk_design {
    pk_geometry geometry;
    pk_preprocess preprocess;
    pk_kernel kernel;
    pk_pooling pooling;
} pk_design;

/* What depends on training data, the whitening and the origin, is left for a fit or a load. */
pk_status pk_design_init(const pk_config *config, pk_shape input, pk_design *design,
                         pk_error *error);
void pk_design_release(pk_design *design);

static inline pk_patches *pk_design_view(const pk_design *design, const pk_dataset *data,
                                         int64_t capacity, pk_error *error)
{
    return pk_patches_create(data, &design->geometry, &design->preprocess, capacity, error);
}

#endif
