/* What the libFuzzer targets share. */
#ifndef PK_TESTS_FUZZ_H
#define PK_TESTS_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A file in memory; close the descriptor when done. */
typedef struct fuzz_file {
    int descriptor;
    char path[32];
} fuzz_file;

static inline fuzz_file fuzz_file_create(const uint8_t *bytes, size_t size)
{
    fuzz_file file = {memfd_create("fuzz", 0)};
    if (write(file.descriptor, bytes, size) != (ssize_t)size)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

#endif
