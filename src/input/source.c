/* From the value of a data key to files. Paths may hold colons, so what exists decides. */
#include "base/memory.h"
#include "input/format.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef void visitor(const char *path, const char *name, void *context, pk_error *error);

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* False if nothing is there. */
static bool visit_matches(const char *pattern, const char *name, visitor *visit, void *context,
                          pk_error *error)
{
    if (access(pattern, F_OK) == 0 || errno == EACCES) {
        visit(pattern, name, context, error);
        return true;
    }
    glob_t found = {0};
    const bool any = glob(pattern, GLOB_NOSORT | GLOB_TILDE_CHECK, NULL, &found) == 0;
    if (any) /* glob's own order follows the locale */
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_bytes);
    for (size_t i = 0; any && pk_ok(error) && i < found.gl_pathc; i++)
        visit(found.gl_pathv[i], name, context, error);
    globfree(&found);
    return any;
}

static bool visit_files(const char *source, visitor *visit, void *context, pk_error *error)
{
    char *path = pk_strdup(source, error);
    bool found = !path || visit_matches(path, NULL, visit, context, error);
    for (char *colon; !found && (colon = strrchr(path, ':'));) {
        const char *name = source + (colon - path) + 1;
        *colon = '\0';
        found = visit_matches(path, *name ? name : NULL, visit, context, error);
    }
    free(path);
    return found;
}

static void read_file(const char *path, const char *name, void *context, pk_error *error)
{
    pk_collector *out = context;
    pk_stream stream;
    if (pk_stream_open(path, out->request->memory, &stream, error) == PK_OK)
        pk_format_read(&stream, name, out, error);
    pk_stream_close(&stream);
    pk_error_locate(error, "%s%s%s", path, name ? ":" : "", name ? name : "");
}

pk_status pk_source_read(const char *source, pk_collector *out, pk_error *error)
{
    if (pk_same_name(source, "builtin:dots"))
        return out->purpose == PK_FOR_SURVEY ? error->status : pk_dots_read(out, error);
    if (visit_files(source, read_file, out, error))
        return error->status;
    if (strncmp(source, "builtin:", strlen("builtin:")) == 0)
        return pk_fail(error, PK_ERR_INPUT, "there is no %s, only builtin:dots", source);
    return pk_fail(error, PK_ERR_INPUT, "%s: %s; %s", source,
                   strpbrk(source, "*?[") ? "no file matches" : "no such file",
                   strstr(source, "://") ? "download it first"
                   : strchr(source, '$') ? "variables are not expanded, so write the path out"
                   : *source == '/'      ? "check the path"
                                         : "relative paths start at the working directory");
}

typedef struct search {
    struct stat wanted;
    bool found;
} search;

static void compare_file(const char *path, const char *name, void *context, pk_error *error)
{
    (void)name, (void)error;
    search *self = context;
    struct stat file;
    self->found |= stat(path, &file) == 0 && file.st_dev == self->wanted.st_dev &&
                   file.st_ino == self->wanted.st_ino;
}

bool pk_source_includes(const char *source, const char *path)
{
    search self = {0};
    if (stat(path, &self.wanted) == 0)
        visit_files(source, compare_file, &self, &(pk_error){0});
    return self.found;
}
