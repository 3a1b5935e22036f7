/* The vector code against the plain formulas. This needs neither MPI nor Check, so it also runs
 * cross-compiled. */
#ifndef PK_TESTS_TILE_CASES_H
#define PK_TESTS_TILE_CASES_H

#include "base/error.h"

int test_tile_case_count(void);

/* Runs one case on every instruction set of this CPU, in both precisions, at many patch lengths.
 * It records the first sum that is wrong. */
pk_status test_tile_case(int index, pk_error *error);

#endif
