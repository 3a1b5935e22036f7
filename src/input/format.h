/* The file formats, each recognised by its first bytes. */
#ifndef PK_INPUT_FORMAT_H
#define PK_INPUT_FORMAT_H

#include "input/collector.h"
#include "input/stream.h"

enum { PK_CIFAR_RECORD = 1 + 3 * 32 * 32 };

/* The first bytes of a file; a terminator follows somewhere after them. */
typedef struct pk_head {
    const char *bytes;
    int64_t length;
    int64_t file_size; /* -1 if not known */
} pk_head;

typedef struct pk_format {
    bool (*recognise)(pk_head head);
    /* `name` is what followed the colon of PATH:NAME, or NULL. */
    pk_status (*read)(pk_stream *stream, const char *name, pk_collector *out, pk_error *error);
    bool has_names, joins_survey;
} pk_format;

extern const pk_format pk_npy_format, pk_zip_format, pk_hdf5_format, pk_idx_format, pk_cifar_format,
    pk_ts_format, pk_libsvm_format, pk_table_format;

/* Reads `PATH`, `PATH:NAME`, a glob or a built-in set. */
pk_status pk_source_read(const char *source, pk_collector *out, pk_error *error);

pk_status pk_format_read(pk_stream *stream, const char *name, pk_collector *out, pk_error *error);
pk_status pk_dots_read(pk_collector *out, pk_error *error);

bool pk_head_has(pk_head head, int64_t offset, const char *magic);
bool pk_head_is_text(pk_head head);

/* The start of the first line that is neither blank nor a comment after # or %. */
const char *pk_head_first_line(const char *text);

/* The arrays of a file that names them. Start it as {0} and free the two texts. */
typedef struct pk_catalog {
    int64_t count;
    pk_text first, list;
} pk_catalog;

void pk_catalog_add(pk_catalog *catalog, const char *name, size_t length, pk_error *error);

/* The only array if no name was given. Otherwise NULL, with a failure that lists the names. */
const char *pk_catalog_choose(const pk_catalog *catalog, const char *unknown_name, pk_error *error);

#endif
