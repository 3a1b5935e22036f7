#include "dist/permute.h"

#include "base/memory.h"
#include "dist/scalapack.h"

#include <string.h>

/* The most entries of a row or column that travel at once; it bounds the buffers. */
enum { STRETCH = 1024 };

struct pk_permuter {
    pk_dmat *matrix;
    double *outgoing, *incoming; /* PK_MAX_MOVES x STRETCH each */
    int *counts;                 /* MPI_Alltoallv's four arrays, then the two of line_counts */
    int processes;
};

/* Local rows or columns, in the order of the processes that they are exchanged with. */
typedef struct route {
    int count;
    int64_t lines[PK_MAX_MOVES];
} route;

pk_permuter *pk_permuter_create(pk_dmat *matrix, pk_error *error)
{
    pk_permuter *self = pk_alloc(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->matrix = matrix;
    self->processes = (int)pk_max(matrix->rows.processes, matrix->columns.processes);
    self->outgoing = pk_doubles((int64_t)PK_MAX_MOVES * STRETCH, error);
    self->incoming = pk_doubles((int64_t)PK_MAX_MOVES * STRETCH, error);
    self->counts = pk_alloc((int64_t)6 * self->processes, sizeof(int), error);
    if (pk_ok(error))
        return self;
    pk_permuter_destroy(self);
    return NULL;
}

void pk_permuter_destroy(pk_permuter *permuter)
{
    if (!permuter)
        return;
    free(permuter->outgoing);
    free(permuter->incoming);
    free(permuter->counts);
    free(permuter);
}

/* Two arrays of a count for each process, which the callers fill: lines sent and lines received. */
static int *line_counts(const pk_permuter *self, bool received)
{
    return self->counts + (ptrdiff_t)(4 + received) * self->processes;
}

/* Sends outgoing to incoming. Process p gets sent[p] * scale entries and gives received[p] * scale.
 */
static void all_to_all(pk_permuter *self, MPI_Comm comm, int processes, int64_t scale)
{
    int *sizes[2] = {self->counts, self->counts + processes};
    int *starts[2] = {sizes[1] + processes, sizes[1] + (ptrdiff_t)2 * processes};
    for (int side = 0; side < 2; side++)
        for (int p = 0, start = 0; p < processes; start += sizes[side][p++]) {
            sizes[side][p] = pk_int(line_counts(self, side)[p] * scale);
            starts[side][p] = start;
        }
    MPI_Alltoallv(self->outgoing, sizes[0], starts[0], MPI_DOUBLE, self->incoming, sizes[1],
                  starts[1], MPI_DOUBLE, comm);
}

/* The moves with this end here and the other end on another process, or else on this one. */
static route plan_route(const pk_axis *axis, int count, const int64_t *here, const int64_t *there,
                        bool remote, int *per_process)
{
    route plan = {0};
    for (int p = 0; p < axis->processes; p++) {
        const int before = plan.count;
        for (int i = 0; (p != axis->process) == remote && i < count; i++)
            if (pk_axis_owner(axis, here[i]) == axis->process && pk_axis_owner(axis, there[i]) == p)
                plan.lines[plan.count++] = pk_axis_owned(axis, here[i]);
        if (per_process)
            per_process[p] = plan.count - before;
    }
    return plan;
}

/* Between some lines and a buffer that holds `length` entries of each, line after line. */
static void copy_lines(bool to_buffer, const route *plan, double *values, int64_t line_stride,
                       int64_t entry_stride, int64_t length, double *buffer)
{
    for (int i = 0; entry_stride == 1 && i < plan->count; i++) {
        double *line = values + plan->lines[i] * line_stride, *slot = buffer + i * length;
        memcpy(to_buffer ? slot : line, to_buffer ? line : slot, (size_t)length * sizeof *line);
    }
    for (int64_t at = 0; entry_stride != 1 && at < length; at++)
        for (int i = 0; i < plan->count; i++) {
            double *entry = values + plan->lines[i] * line_stride + at * entry_stride;
            if (to_buffer)
                buffer[at + i * length] = *entry;
            else
                *entry = buffer[at + i * length];
        }
}

/* Moves columns within this process, in pieces that stay in the cache. */
static void move_columns(const route *from, const route *to, double *values, int64_t height,
                         int64_t length, double *buffer)
{
    const int64_t piece = 128;
    for (int64_t top = 0; top < length; top += piece) {
        const int64_t count = pk_min(piece, length - top);
        copy_lines(true, from, values + top, height, 1, count, buffer);
        copy_lines(false, to, values + top, height, 1, count, buffer);
    }
}

/* Moves rows within this process. Nearly every entry misses the cache, in an order that the CPU
 * cannot guess, so each column's are requested while the one before is moved. */
static void move_rows(const route *from, const route *to, double *values, int64_t height,
                      int64_t length, double *buffer)
{
    for (int64_t j = 0; j < length; j++) {
        double *column = values + j * height;
        const double *next = j + 1 < length ? column + height : column;
        for (int i = 0; i < from->count; i++) {
            __builtin_prefetch(next + from->lines[i]);
            buffer[i] = column[from->lines[i]];
        }
        for (int i = 0; i < to->count; i++)
            column[to->lines[i]] = buffer[i];
    }
}

static void permute_lines(pk_permuter *self, MPI_Comm comm, const pk_axis *axis,
                          const pk_moves *moves, int64_t line_stride, int64_t entry_stride,
                          pk_range entries)
{
    const route sent =
        plan_route(axis, moves->count, moves->from, moves->to, true, line_counts(self, false));
    const route received =
        plan_route(axis, moves->count, moves->to, moves->from, true, line_counts(self, true));
    const route leaving = plan_route(axis, moves->count, moves->from, moves->to, false, NULL);
    const route arriving = plan_route(axis, moves->count, moves->to, moves->from, false, NULL);
    for (int64_t done = 0; done < entries.count; done += STRETCH) {
        const int64_t length = pk_min(STRETCH, entries.count - done);
        double *values = self->matrix->values + (entries.first + done) * entry_stride;
        copy_lines(true, &sent, values, line_stride, entry_stride, length, self->outgoing);
        if (entry_stride == 1)
            move_columns(&leaving, &arriving, values, line_stride, length, self->incoming);
        else
            move_rows(&leaving, &arriving, values, entry_stride, length, self->incoming);
        all_to_all(self, comm, axis->processes, length);
        copy_lines(false, &received, values, line_stride, entry_stride, length, self->incoming);
    }
}

void pk_permute(pk_world *world, pk_permuter *permuter, const pk_moves *moves, int64_t first)
{
    const pk_axis *rows = &permuter->matrix->rows, *columns = &permuter->matrix->columns;
    const int64_t height = rows->local_count, skipped = pk_axis_owned(columns, first);
    permute_lines(permuter, world->mpi->along_row, columns, moves, height, 1,
                  (pk_range){0, height});
    permute_lines(permuter, world->mpi->along_column, rows, moves, 1, height,
                  (pk_range){skipped, columns->local_count - skipped});
}

/* Along a process row, each rank gets a slice of the first `height` local rows of every listed
 * column and subtracts its Gram matrix. The columns arrive in the order of their owners. */
static void subtract_products(pk_world *world, pk_permuter *self, const int64_t *indices,
                              int64_t size, int64_t height, double *gram)
{
    const pk_dmat *matrix = self->matrix;
    const pk_axis *columns = &matrix->columns;
    const route own = plan_route(columns, (int)size, indices, indices, false, NULL);
    int *sent = line_counts(self, false), *received = line_counts(self, true);
    for (int64_t done = 0; done < height; done += STRETCH) {
        const int64_t length = pk_min(STRETCH, height - done);
        const int64_t mine = pk_split(length, columns->processes, columns->process).count;
        for (int p = 0; p < columns->processes; p++) {
            const pk_range slice = pk_split(length, columns->processes, p);
            copy_lines(true, &own, matrix->values + done + slice.first, matrix->rows.local_count, 1,
                       slice.count, self->outgoing + slice.first * own.count);
            sent[p] = (int)slice.count * own.count;
            received[p] = 0;
        }
        for (int64_t i = 0; i < size; i++)
            received[pk_axis_owner(columns, indices[i])] += (int)mine;
        all_to_all(self, world->mpi->along_row, columns->processes, 1);
        pk_dsyrk('T', size, mine, -1, self->incoming, mine, gram, size);
    }
}

void pk_schur_block(pk_world *world, pk_permuter *permuter, const int64_t *indices, int64_t done,
                    pk_pivot_block *block)
{
    const pk_dmat *matrix = permuter->matrix;
    const int64_t size = block->size;
    int64_t place[PK_CANDIDATES] = {0}, row[PK_CANDIDATES], next = 0;
    for (int p = 0; p < matrix->columns.processes; p++)
        for (int64_t i = 0; i < size; i++)
            if (pk_axis_owner(&matrix->columns, indices[i]) == p)
                place[i] = next++;
    double *by_owner = block->factor; /* free until the first pivot is taken */
    memset(by_owner, 0, (size_t)(size * size) * sizeof *by_owner);
    subtract_products(world, permuter, indices, size, pk_axis_owned(&matrix->rows, done), by_owner);

    for (int64_t j = 0; j < size; j++) {
        const bool row_is_here = pk_axis_owner(&matrix->rows, indices[j]) == matrix->rows.process;
        const bool column_is_here =
            pk_axis_owner(&matrix->columns, indices[j]) == matrix->columns.process;
        const int64_t column =
            pk_axis_owned(&matrix->columns, indices[j]) * matrix->rows.local_count;
        row[j] = row_is_here ? pk_axis_owned(&matrix->rows, indices[j]) : -1;
        for (int64_t i = 0; i <= j; i++)
            block->gram[i + j * size] =
                by_owner[pk_min(place[i], place[j]) + pk_max(place[i], place[j]) * size] +
                (column_is_here && row[i] >= 0 ? matrix->values[row[i] + column] : 0);
        memset(block->gram + j + 1 + j * size, 0, (size_t)(size - j - 1) * sizeof *by_owner);
    }
    pk_world_sum(world, block->gram, size * size);
}
