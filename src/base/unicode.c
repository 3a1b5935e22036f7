#include "base/unicode.h"

#include <string.h>

bool pk_utf16_start(const void *mark, pk_utf16 *decoder)
{
    *decoder = (pk_utf16){.big_endian = memcmp(mark, "\xfe\xff", 2) == 0};
    return decoder->big_endian || memcmp(mark, "\xff\xfe", 2) == 0;
}

int64_t pk_utf16_decode(pk_utf16 *decoder, const void *bytes, int64_t units, char *out)
{
    const unsigned char *pair = bytes;
    int64_t length = 0;
    for (int64_t i = 0; i < units; i++, pair += 2) {
        uint32_t code = (uint32_t)pair[decoder->big_endian] | pair[!decoder->big_endian] << 8U;
        const uint32_t half = code & 0xfc00, first = decoder->pending;
        decoder->pending = half == 0xd800 ? code : 0;
        if (half == 0xdc00)
            code = first ? 0x10000 + ((first & 0x3ff) << 10) + (code & 0x3ff) : 0xfffd;
        if (!decoder->pending)
            length += pk_utf8_encode(code, out + length);
    }
    return length;
}

int pk_utf8_encode(uint32_t code, char *out)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (int i = tail; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[tail] | code);
    return tail + 1;
}
