/* Pooled sums of kernel values. A block of inner products is computed, mapped and added in
 * registers, and never stored; only for long patches do the products come from BLAS. */
#include "base/blas.h"
#include "kernel/vector/strip.h"
#include "kernel/vector/variant.h"

PK_INLINE void add_column(panel left, formula kind, const strip *at, int64_t j, const vec *measures,
                          run *self)
{
    const pk_tiles *tiles = left.tiles;
    if (__builtin_expect(tiles->right_groups[j] != self->group, 0)) {
        end_run(tiles, kind, at, self);
        *self = (run){.group = tiles->right_groups[j]};
    }
    column mapped;
    map_column(kind, left, j, measures, &mapped);
    add_values(((const real *)tiles->right_weights)[j], mapped.values, self);
}

PK_INLINE void add_block(panel left, formula kind, const strip *at, int64_t first, int columns,
                         run *self)
{
    vec block[BLOCK_COLUMNS][PANEL_VECTORS];
    measure_block(left.tiles, measure_of(kind), left.patches, right_patch(left.tiles, first),
                  columns, left.traits.support & right_traits(left.tiles, first)->support, block);
    EACH (j, columns)
        add_column(left, kind, at, first + j, block[j], self);
}

PK_INLINE void add_strip_by(const pk_tiles *tiles, formula kind, const strip *at)
{
    const panel left = panel_at(tiles, at->first);
    const int64_t end = at->right.first + at->right.count;
    int64_t j = at->right.first;
    run self = {.group = tiles->right_groups[j]};
    if (at->products) {
        for (const real *products = at->products; j < end; j++, products += at->rows) {
            vec measures[PANEL_VECTORS];
            EACH_VECTOR (v) {
                const vec u = load(products + v * LANES);
                measures[v] = measure_of(kind) == GAP ? 1 - u : u;
            }
            add_column(left, kind, at, j, measures, &self);
        }
    } else {
        for (; j + BLOCK_COLUMNS <= end; j += BLOCK_COLUMNS)
            add_block(left, kind, at, j, BLOCK_COLUMNS, &self);
        for (; j < end; j++)
            add_block(left, kind, at, j, 1, &self);
    }
    end_run(tiles, kind, at, &self);
}

/* A function for each formula, so that its loops have no branch on it and the registers to
 * themselves. */
static void add_ntk(const pk_tiles *tiles, const strip *at)
{
    add_strip_by(tiles, NTK, at);
}

static void add_ntk_of_acute(const pk_tiles *tiles, const strip *at)
{
    add_strip_by(tiles, NTK_OF_ACUTE, at);
}

static void add_gaussian(const pk_tiles *tiles, const strip *at)
{
    add_strip_by(tiles, GAUSSIAN, at);
}

static void add_gaussian_of_distance(const pk_tiles *tiles, const strip *at)
{
    add_strip_by(tiles, GAUSSIAN_OF_DISTANCE, at);
}

static void add_inverse_polynomial(const pk_tiles *tiles, const strip *at)
{
    add_strip_by(tiles, INVERSE_POLYNOMIAL, at);
}

static void (*const add_strip[])(const pk_tiles *tiles, const strip *at) = {
    [NTK] = add_ntk,
    [NTK_OF_ACUTE] = add_ntk_of_acute,
    [GAUSSIAN] = add_gaussian,
    [GAUSSIAN_OF_DISTANCE] = add_gaussian_of_distance,
    [INVERSE_POLYNOMIAL] = add_inverse_polynomial,
};

static bool panel_is_blank(const pk_tiles *tiles, int64_t first)
{
    for (int i = 0; i < PANEL; i++)
        if (tiles->left_weights[first + i] != 0)
            return false;
    return true;
}

static void add_by_short_series(const pk_tiles *tiles, strip at)
{
    int64_t left_out[PK_RIGHT_TILE / BLOCK_COLUMNS + 1];
    int64_t count = PK_IN_VARIANT(pk_add_blocks)(tiles, &at, left_out);
    const int64_t end = at.right.first + at.right.count, rest = at.right.count % BLOCK_COLUMNS;
    if (rest > 0)
        left_out[count++] = end - rest;
    for (int64_t i = 0; i < count; i++) {
        at.right = (pk_range){left_out[i], pk_min(BLOCK_COLUMNS, end - left_out[i])};
        add_ntk_of_acute(tiles, &at);
    }
}

static void sum_in_registers(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
{
    for (int64_t i = 0; i < tiles->left.count; i += PANEL) {
        if (panel_is_blank(tiles, i))
            continue;
        strip at = {.first = i, .out = out, .stride = stride};
        for (int64_t j = 0; j < tiles->right.count; j += PK_RIGHT_TILE) {
            at.right = (pk_range){j, pk_min(PK_RIGHT_TILE, tiles->right.count - j)};
            if (!PK_SINGLE && kind == NTK_OF_ACUTE && tiles->series)
                add_by_short_series(tiles, at);
            else
                add_strip[kind](tiles, &at);
        }
    }
}

static void sum_through_blas(const pk_tiles *tiles, formula kind, double *out, int64_t stride)
{
    const int64_t length = tiles->kernel->length;
    const int64_t lanes = pk_ceil_div(tiles->left.count, PANEL) * PANEL;
    real *products = tiles->products;
    for (int64_t j = 0; j < tiles->right.count; j += PK_RIGHT_TILE)
        for (int64_t top = 0; top < lanes; top += PK_LEFT_TILE) {
            const pk_range right = {j, pk_min(PK_RIGHT_TILE, tiles->right.count - j)};
            const int64_t rows = pk_min(PK_LEFT_TILE, lanes - top);
            BY_PRECISION(pk_dgemm, pk_sgemm)
            ('N', 'N', rows, right.count, length, 1, left_panel(tiles, top), tiles->value_stride,
             right_patch(tiles, j), length, 0, products, rows);
            for (int64_t i = 0; i < rows; i += PANEL)
                add_strip[kind](tiles, &(strip){.first = top + i,
                                                .right = right,
                                                .products = products + i,
                                                .rows = rows,
                                                .out = out,
                                                .stride = stride});
        }
}

void PK_IN_VARIANT(pk_add_sums)(const pk_tiles *tiles, double *out, int64_t stride)
{
    const formula kind = formula_of(tiles);
    if (tiles->kernel->length >= PK_LONG_PATCH && kind != GAUSSIAN_OF_DISTANCE)
        sum_through_blas(tiles, kind, out, stride);
    else
        sum_in_registers(tiles, kind, out, stride);
}
