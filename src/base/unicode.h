/* UTF-16, which Windows programs write, as UTF-8. */
#ifndef PK_BASE_UNICODE_H
#define PK_BASE_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pk_utf16 {
    bool big_endian;
    uint32_t pending; /* the first half of a surrogate pair, or 0 */
} pk_utf16;

/* True if the two bytes are a byte order mark; then `decoder` is ready for what follows. */
bool pk_utf16_start(const void *mark, pk_utf16 *decoder);

/* Converts `units` pairs of bytes. Returns the bytes written, at most 3 * units + 1. */
int64_t pk_utf16_decode(pk_utf16 *decoder, const void *bytes, int64_t units, char *out);

/* Returns the bytes written, at most 4. */
int pk_utf8_encode(uint32_t code, char *out);

#endif
