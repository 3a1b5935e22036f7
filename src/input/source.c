/* From the value of a data key to files. Paths may hold colons, so what exists decides. */
#include "base/memory.h"
#include "input/format.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

static void read_file(const char *path, const char *name, pk_collector *out, pk_error *error)
{
    pk_stream stream;
    if (pk_stream_open(path, out->request->memory, &stream, error) == PK_OK)
        pk_format_read(&stream, name, out, error);
    pk_stream_close(&stream);
    pk_error_locate(error, "%s%s%s", path, name ? ":" : "", name ? name : "");
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* False if nothing is there. */
static bool read_matches(const char *pattern, const char *name, pk_collector *out, pk_error *error)
{
    if (access(pattern, F_OK) == 0 || errno == EACCES) {
        read_file(pattern, name, out, error);
        return true;
    }
    glob_t found = {0};
    const bool any = glob(pattern, GLOB_NOSORT | GLOB_TILDE_CHECK, NULL, &found) == 0;
    if (any) /* glob's own order follows the locale */
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_bytes);
    for (size_t i = 0; any && pk_ok(error) && i < found.gl_pathc; i++)
        read_file(found.gl_pathv[i], name, out, error);
    globfree(&found);
    return any;
}

pk_status pk_source_read(const char *source, pk_collector *out, pk_error *error)
{
    if (pk_same_name(source, "builtin:dots"))
        return out->purpose == PK_FOR_SURVEY ? error->status : pk_dots_read(out, error);
    char *path = pk_strdup(source, error);
    bool found = !path || read_matches(path, NULL, out, error);
    for (char *colon; !found && (colon = strrchr(path, ':'));) {
        const char *name = source + (colon - path) + 1;
        *colon = '\0';
        found = read_matches(path, *name ? name : NULL, out, error);
    }
    free(path);
    if (found)
        return error->status;
    if (strncmp(source, "builtin:", strlen("builtin:")) == 0)
        return pk_fail(error, PK_ERR_INPUT, "there is no %s, only builtin:dots", source);
    return pk_fail(error, PK_ERR_INPUT, "%s: %s; %s", source,
                   strpbrk(source, "*?[") ? "no file matches" : "no such file",
                   strstr(source, "://") ? "download it first"
                   : *source == '/'      ? "check the path"
                                         : "relative paths start at the working directory");
}
