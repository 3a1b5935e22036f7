/* What every unit test has. Each test_*.c is a program of its own that defines test_suite. */
#ifndef PK_TESTS_SUPPORT_H
#define PK_TESTS_SUPPORT_H

#include "dist/world.h"

#include <check.h>

Suite *test_suite(void);

/* All the ranks that the test was started on. */
pk_world *test_world(void);

/* Collective: they fail on every rank or on none, since a rank that fails alone strands the rest.
 */
#define assert_everywhere(condition)                                                               \
    ck_assert_msg(pk_world_max(test_world(), !(condition)) == 0, "%s is false", #condition)
#define assert_at_most(value, limit) test_assert_at_most(value, limit, #value, __FILE__, __LINE__)
#define assert_succeeded(error)                                                                    \
    ck_assert_msg(pk_agree(test_world(), error) == PK_OK, "%s", (error)->message)

void test_assert_at_most(double value, double limit, const char *text, const char *file, int line);

#endif
