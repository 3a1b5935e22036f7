/* Copies patches into the layout and precision that the vector loops read. */
#include "kernel/vector/formulas.h"
#include "kernel/vector/variant.h"

/* Writes patch `index` of a side, its values `stride` apart, and widens `traits` to cover it.
 * Returns what its weight gains. */
PK_INLINE double pack_patch(const pk_tiles *tiles, const double *patch, pk_side *side,
                            int64_t index, pk_traits *traits, real *out, int64_t stride)
{
    const pk_kernel *kernel = tiles->kernel;
    const int64_t length = kernel->length;
    const bool skips_zeros = kernel->origin == 0 && length < PK_LONG_PATCH;
    traits->support |= skips_zeros ? pk_support(length, patch) : UINT64_MAX;
    if (pk_kernel_kind_of(kernel)->homogeneous) {
        const double norm = pk_norm(length, patch), factor = isfinite(1 / norm) ? 1 / norm : 0;
        bool has_negative = side->has_negative;
        for (int64_t c = 0; c < length; c++) {
            out[c * stride] = (real)(patch[c] * factor);
            has_negative |= patch[c] < 0;
        }
        side->has_negative = has_negative;
        if (tiles->series && norm > 0) { /* a blank patch has no weight, so any series serves */
            const int tilt = pk_tilt(length, patch, norm);
            traits->least_tilt = (int)pk_min(traits->least_tilt, tilt);
            traits->most_tilt = (int)pk_max(traits->most_tilt, tilt);
        }
        return norm;
    }
    const double origin = kernel->origin;
    double square = 0;
#pragma omp simd reduction(+ : square)
    for (int64_t c = 0; c < length; c++) {
        const real value = (real)(patch[c] - origin);
        out[c * stride] = value;
        square += (double)value * value;
    }
    ((real *)side->exponents)[index] = (real)(-PK_LOG2_E * kernel->gamma * square);
    side->largest_square = square > side->largest_square ? square : side->largest_square;
    return 1;
}

void PK_IN_VARIANT(pk_set_left)(pk_tiles *tiles, const pk_groups *patches)
{
    const int64_t length = tiles->kernel->length, panels = pk_ceil_div(patches->count, PANEL);
    /* BLAS needs a plain matrix; an odd number of panels keeps its columns off one cache set. */
    const bool plain = length >= PK_LONG_PATCH;
    const int64_t stride = tiles->value_stride = plain ? (panels | 1) * PANEL : PANEL;
    tiles->panel_stride = plain ? PANEL : PANEL * length;
    tiles->left.count = patches->count;
    tiles->left.largest_square = 0;
    tiles->left.has_negative = false;
    for (int64_t i = 0; i < panels * PANEL; i++) {
        real *out = (real *)left_panel(tiles, i) + i % PANEL;
        pk_traits *traits = &tiles->left.traits[i / PANEL];
        if (i % PANEL == 0)
            *traits = PK_NO_TRAITS;
        if (i < patches->count) {
            tiles->left_weights[i] = (patches->weights ? patches->weights[i] : 1) *
                                     pack_patch(tiles, patches->values + i * length, &tiles->left,
                                                i, traits, out, stride);
            continue;
        }
        for (int64_t c = 0; c < length; c++)
            out[c * stride] = 0;
        ((real *)tiles->left.exponents)[i] = 0;
        tiles->left_weights[i] = 0;
    }
}

void PK_IN_VARIANT(pk_set_right)(pk_tiles *tiles, const pk_groups *patches)
{
    pk_side *right = &tiles->right;
    right->count = 0;
    right->largest_square = 0;
    right->has_negative = false;
    for (int64_t j = 0, group = 0; j < patches->count; j++) {
        while ((patches->starts ? patches->starts[group + 1] : group + 1) <= j)
            group++;
        pk_traits *traits = right_traits(tiles, right->count);
        if (right->count % BLOCK_COLUMNS == 0)
            *traits = PK_NO_TRAITS;
        const double weight =
            (patches->weights ? patches->weights[j] : 1) *
            pack_patch(tiles, patches->values + j * tiles->kernel->length, right, right->count,
                       traits, (real *)right_patch(tiles, right->count), 1);
        ((real *)tiles->right_weights)[right->count] = (real)weight;
        tiles->right_groups[right->count] = group;
        right->count += weight != 0;
    }
}
