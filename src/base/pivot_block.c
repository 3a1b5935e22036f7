#include "base/pivot_block.h"

#include "base/blas.h"
#include "base/numbers.h"

void pk_pivot_block_start(pk_pivot_block *block)
{
    block->taken = 0;
    for (int64_t i = 0; i < block->size; i++)
        block->residual[i] = block->gram[i + i * block->size];
}

void pk_pivot_block_take(pk_pivot_block *block, int64_t candidate)
{
    const int64_t size = block->size;
    double *column = block->factor + block->taken * size;
    for (int64_t i = 0; i < size; i++)
        column[i] = block->gram[pk_min(i, candidate) + pk_max(i, candidate) * size];
    pk_dgemv(size, block->taken, -1, block->factor, size, block->factor + candidate, size, column);
    const double root = sqrt(block->residual[candidate]);
    for (int64_t i = 0; i < size; i++) {
        column[i] /= root;
        block->residual[i] -= column[i] * column[i];
    }
    column[candidate] = root;
    block->residual[candidate] = 0;
    block->chosen[block->taken++] = candidate;
}

void pk_pivot_block_triangle(const pk_pivot_block *block, double *out, int64_t stride)
{
    for (int64_t j = 0; j < block->taken; j++)
        for (int64_t i = 0; i < block->taken; i++)
            out[i + j * stride] = i <= j ? block->factor[block->chosen[j] + i * block->size] : 0;
}
