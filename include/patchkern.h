/* patchkern: use a stored model from C or C++. Nothing here needs MPI, prints or exits. */
#ifndef PATCHKERN_H
#define PATCHKERN_H

#include <stdint.h>

#define PK_VERSION "1.0.0"

#if defined(__GNUC__)
#define PK_API __attribute__((visibility("default")))
#else
#define PK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** The values are the program's exit codes. */
typedef enum pk_status {
    PK_OK = 0,
    PK_ERR_RUNTIME = 1, /**< failed while running, such as a write error */
    PK_ERR_INPUT = 2,   /**< bad settings, data or artifact */
    PK_ERR_MEMORY = 3,  /**< does not fit in memory or on disk */
    PK_STOPPED = 75     /**< stopped on request; the same job resumes from its checkpoint */
} pk_status;

/** Why a call failed. The message names the cause and the cure. */
typedef struct pk_error {
    pk_status status;
    char message[4096];
} pk_error;

#ifdef __cplusplus
}
#endif
#endif
