/* Moving parts of block-cyclic matrices. Each test runs for every block size. */
#include "matrices.h"

static const struct {
    int64_t rows, columns;
} shapes[] = {{1, 1}, {1, 9}, {23, 2}, {71, 130}};

static pk_range seeded_range(int64_t seed, int64_t count)
{
    const int64_t a = (int64_t)(pk_draw_bits(1, seed) % (uint64_t)(count + 1));
    const int64_t b = (int64_t)(pk_draw_bits(2, seed) % (uint64_t)(count + 1));
    return (pk_range){pk_min(a, b), pk_max(a, b) - pk_min(a, b)};
}

static double *cut_out(const double *whole, int64_t rows, pk_box box)
{
    double *part = test_zeros(pk_box_size(box));
    for (int64_t j = 0; j < box.columns.count; j++)
        for (int64_t i = 0; i < box.rows.count; i++)
            part[i + j * box.rows.count] =
                whole[box.rows.first + i + (box.columns.first + j) * rows];
    return part;
}

START_TEST(each_rank_gets_the_box_that_it_names)
{
    pk_world world = test_world_with_block(_i);
    pk_error error = {0};
    for (int64_t trial = 0; trial < 24; trial++) {
        const int64_t rows = shapes[trial % 4].rows, columns = shapes[trial % 4].columns;
        const int64_t seed = 2 * (trial * world.size + world.rank);
        const pk_box box = {seeded_range(seed, rows), seeded_range(seed + 1, columns)};
        double *whole = test_draws(trial, rows * columns), *wanted = cut_out(whole, rows, box);
        double *got = test_zeros(pk_box_size(box));
        pk_dmat *matrix = test_spread(&world, rows, columns, whole);
        pk_dmat_get(&world, matrix, box, got, &error);
        assert_succeeded(&error);
        assert_at_most(test_distance(pk_box_size(box), got, wanted), 0);
        pk_dmat_destroy(matrix);
        free(got);
        free(wanted);
        free(whole);
    }
}
END_TEST

/* Into both layouts, from strips of rows and from strips of columns. */
START_TEST(boxes_that_tile_a_matrix_fill_it)
{
    pk_world world = test_world_with_block(_i);
    pk_error error = {0};
    for (int64_t trial = 0; trial < 16; trial++) {
        const int64_t rows = shapes[trial / 4].rows, columns = shapes[trial / 4].columns;
        pk_dmat *matrix = trial & 1 ? pk_dmat_create(&world, rows, columns, &error)
                                    : pk_dmat_create_dealt(&world, rows, columns, &error);
        assert_succeeded(&error);
        const pk_box box = trial & 2 ? (pk_box){pk_world_share(&world, rows), {0, columns}}
                                     : (pk_box){{0, rows}, pk_world_share(&world, columns)};
        double *whole = test_draws(trial, rows * columns), *part = cut_out(whole, rows, box);
        pk_dmat_put(&world, matrix, box, part, &error);
        assert_succeeded(&error);
        assert_at_most(test_local_error(matrix, whole), 0);
        pk_dmat_destroy(matrix);
        free(part);
        free(whole);
    }
}
END_TEST

START_TEST(mirror_copies_the_lower_triangle)
{
    static const int64_t orders[] = {1, 2, 65, 801}; /* the last takes more than one sweep box */
    pk_world world = test_world_with_block(_i);
    pk_error error = {0};
    for (size_t trial = 0; trial < PK_COUNT(orders); trial++) {
        const int64_t order = orders[trial];
        double *whole = test_draws(1, order * order);
        pk_dmat *matrix = test_spread(&world, order, order, whole);
        pk_dmat_mirror(&world, matrix, &error);
        assert_succeeded(&error);
        for (int64_t j = 0; j < order; j++)
            for (int64_t i = 0; i < j; i++)
                whole[i + j * order] = whole[j + i * order];
        assert_at_most(test_local_error(matrix, whole), 0);
        pk_dmat_destroy(matrix);
        free(whole);
    }
}
END_TEST

START_TEST(reshape_keeps_the_order_of_the_entries)
{
    static const int64_t trials[][3] = {/* entries, rows before, rows after */
                                        {1, 1, 1},
                                        {105, 5, 35},
                                        {105, 105, 1},
                                        {3 * (PK_SWEEP_SIZE / 2 + 3), 3, 1},
                                        {2 * (PK_SWEEP_SIZE + 2), PK_SWEEP_SIZE + 2, 10},
                                        {2 * (PK_SWEEP_SIZE + 2), 10, PK_SWEEP_SIZE + 2}};
    pk_world world = test_world_with_block(_i);
    pk_error error = {0};
    for (size_t i = 0; i < (_i == 1 ? PK_COUNT(trials) : 3); i++) {
        const int64_t size = trials[i][0];
        double *whole = test_draws(1, size);
        pk_dmat *from = test_spread(&world, trials[i][1], size / trials[i][1], whole);
        pk_dmat *to = test_spread(&world, trials[i][2], size / trials[i][2], NULL);
        pk_dmat_reshape(&world, from, to, &error);
        assert_succeeded(&error);
        assert_at_most(test_local_error(to, whole), 0);
        pk_dmat_destroy(to);
        pk_dmat_destroy(from);
        free(whole);
    }
}
END_TEST

START_TEST(shrinking_keeps_the_leading_corner)
{
    pk_world world = test_world_with_block(_i);
    double *whole = test_draws(1, 71 * 130),
           *corner = cut_out(whole, 71, (pk_box){{0, 9}, {0, 66}});
    pk_dmat *matrix = test_spread(&world, 71, 130, whole);
    pk_dmat_shrink(matrix, 9, 66);
    assert_everywhere(pk_world_total(&world, (double)pk_dmat_local_size(matrix)) == 9 * 66);
    assert_at_most(test_local_error(matrix, corner), 0);
    pk_dmat_destroy(matrix);
    free(corner);
    free(whole);
}
END_TEST

START_TEST(a_failure_on_the_last_rank_reaches_all)
{
    pk_world *world = test_world();
    pk_error error = {0};
    pk_dmat *matrix = test_spread(world, 3, 3, NULL);
    double out[9];
    if (world->rank == world->size - 1)
        pk_fail(&error, PK_ERR_MEMORY, "only here");
    const pk_status status = pk_dmat_get(world, matrix, pk_dmat_whole(matrix), out, &error);
    assert_everywhere(status == PK_ERR_MEMORY && strstr(error.message, "only here"));
    pk_dmat_destroy(matrix);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dmat");
    TCase *tests = tcase_create("dmat");
    tcase_add_loop_test(tests, each_rank_gets_the_box_that_it_names, 0, TEST_BLOCKS);
    tcase_add_loop_test(tests, boxes_that_tile_a_matrix_fill_it, 0, TEST_BLOCKS);
    tcase_add_loop_test(tests, mirror_copies_the_lower_triangle, 0, TEST_BLOCKS);
    tcase_add_loop_test(tests, reshape_keeps_the_order_of_the_entries, 0, TEST_BLOCKS);
    tcase_add_loop_test(tests, shrinking_keeps_the_leading_corner, 0, TEST_BLOCKS);
    tcase_add_test(tests, a_failure_on_the_last_rank_reaches_all);
    suite_add_tcase(suite, tests);
    return suite;
}
