/* The parts of a design that depend on data. */
#ifndef PK_FEATURE_PREPARE_H
#define PK_FEATURE_PREPARE_H

#include "dist/world.h"
#include "kernel/design.h"

/* Fits the whitening steps and the kernel's origin to the training patches. */
pk_status pk_design_fit(pk_world *world, const pk_dataset *train, double whiten_eps,
                        pk_design *design, pk_error *error);

/* Refuses values that would overflow in the kernel. `key` names the data in the message. */
pk_status pk_design_check_scale(pk_world *world, const pk_design *design, const pk_dataset *data,
                                const char *key, pk_error *error);

/* The same, and refuses patches outside the kernel's domain. The design must be fitted. */
pk_status pk_design_check(pk_world *world, const pk_design *design, const pk_dataset *data,
                          const char *key, pk_error *error);

/* For a training set on which the kernel turns out to be zero. */
pk_status pk_refuse_zero_kernel(pk_error *error);

/* The least and the greatest norm among the preprocessed patches. */
pk_status pk_design_norms(pk_world *world, const pk_design *design, const pk_dataset *data,
                          double range[2], pk_error *error);

#endif
