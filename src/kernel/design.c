#include "kernel/design.h"

#include <stdlib.h>

pk_status pk_design_init(const pk_config *config, pk_shape input, pk_design *design,
                         pk_error *error)
{
    *design = (pk_design){0};
    const char *simd = pk_simd_choice(error);
    if (!simd || pk_geometry_init(config, input, &design->geometry, error) != PK_OK)
        return error->status;
    const int64_t length = pk_patch_length(&design->geometry);
    design->preprocess = (pk_preprocess){.steps = config->patches.preprocess,
                                         .length = length,
                                         .contrast_eps = config->patches.contrast_eps};
    design->kernel = (pk_kernel){.type = config->kernel.type,
                                 .single = config->kernel.precision == PK_PRECISION_SINGLE,
                                 .length = length,
                                 .gamma = config->kernel.gamma};
    pk_kernel_bind(&design->kernel, simd);
    return pk_pooling_init(config, &design->geometry, &design->pooling, error);
}

void pk_design_release(pk_design *design)
{
    free(design->preprocess.whitening);
    design->preprocess.whitening = NULL;
}
