/* What every unit test has. Each test_*.c is a program of its own that defines test_suite. */
#ifndef PK_TESTS_SUPPORT_H
#define PK_TESTS_SUPPORT_H

#include "dist/world.h"

#include <check.h>

Suite *test_suite(void);

/* All the ranks that the test was started on. */
pk_world *test_world(void);

#endif
