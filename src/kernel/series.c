#include "kernel/series.h"

#include "kernel/fitting.h"

#include <math.h>

#define TOLERANCE 2.9e-14 /* in half of ntk: that of the whole series */

typedef struct gaps {
    double low, high;
} gaps;

static double gap_at(int sector)
{
    return 1 - cos(M_PI / 2 * sector / PK_SECTORS);
}

/* ntk / 2 - 1 + gap, without the cancellation that a division by the root would magnify. */
static double root_part(double gap)
{
    const double angle = 2 * asin(sqrt(gap / 2));
    return (sqrt(gap * (2 - gap)) / 2 - angle * (1 - gap)) / M_PI;
}

static double error_at(const pk_series *series, pk_roots roots, double gap)
{
    double sum = 0;
    for (int i = series->count - 1; i >= 0; i--)
        sum = sum * gap + series->terms[i];
    return fabs((series->rooted ? sum * sqrt(gap) / roots.scale : sum + gap) - root_part(gap));
}

/* Chebyshev points. From 0 on they are those of an odd function of the root, which weighs the error
 * as the root does. */
static double point_at(gaps range, int count, int index)
{
    const double spread = cos(M_PI * (count - index - 0.5) / (2 * count + (range.low == 0)));
    return range.low + (range.high - range.low) * spread * spread;
}

/* Replaces `best` if a series of this form is accurate. Its error is largest at an end. */
static bool try_form(pk_series *best, gaps range, pk_roots roots, bool rooted, int count)
{
    if (count < PK_FEWEST_TERMS)
        return false;
    double points[PK_SERIES_TERMS], terms[PK_SERIES_TERMS];
    for (int i = 0; i < count; i++) {
        const double gap = points[i] = point_at(range, count, i);
        terms[i] = rooted ? root_part(gap) * roots.scale / sqrt(gap) : root_part(gap) - gap;
    }
    pk_interpolate(count, points, terms);
    pk_series series = {.count = count, .rooted = rooted};
    for (int i = 0; i < count; i++)
        series.terms[i] = terms[i];
    if (error_at(&series, roots, range.low) > TOLERANCE ||
        error_at(&series, roots, range.high) > TOLERANCE)
        return false;
    *best = series;
    return true;
}

static void shorten(pk_series *series, gaps range, pk_roots roots)
{
    while (series->rooted && try_form(series, range, roots, true, series->count - 1))
        continue;
    if (series->rooted && range.low > 0)
        try_form(series, range, roots, false,
                 (int)pk_min(series->count + roots.cost, PK_SERIES_TERMS));
    while (!series->rooted && try_form(series, range, roots, false, series->count - 1))
        continue;
    series->may_be_parallel = range.low == 0;
}

void pk_series_fit(pk_series_table *table, pk_roots roots)
{
    pk_series widest = {.count = PK_SERIES_TERMS, .rooted = true};
    for (int i = 0; i < PK_SERIES_TERMS; i++)
        widest.terms[i] = roots.whole[i] * roots.scale / 2;
    /* Each range starts from the series of one that holds it. */
    for (int to = PK_SECTORS - 1; to >= 0; to--) {
        pk_series series = to + 1 < PK_SECTORS ? table->from_to[0][to + 1] : widest;
        for (int from = 0; from <= to; from++) {
            shorten(&series, (gaps){gap_at(from), gap_at(to + 1)}, roots);
            table->from_to[from][to] = series;
        }
    }
}
