/* INI text, through inih. inih cuts long lines, joins indented ones and keeps quotes, so it is
 * given each line only up to its separator, and the value is taken from the whole line here. */
#include "base/memory.h"
#include "base/unicode.h"
#include "config/keys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <ini.h>

enum { LARGEST_FILE = 1 << 20 };

typedef struct parser {
    pk_config *config;
    char *rest;  /* the lines not yet read */
    char *value; /* of the current line */
    int line, first_seen[PK_MAX_KEYS];
    pk_error *error;
} parser;

/* Notepad and PowerShell write UTF-16. Returns the text as UTF-8, having freed the old. */
static char *undo_utf16(char *text, size_t *length, pk_error *error)
{
    pk_utf16 decoder;
    if (*length % 2 || !pk_utf16_start(text, &decoder))
        return text;
    const int64_t units = (int64_t)*length / 2 - 1;
    char *decoded = pk_alloc(3 * units + 2, 1, error);
    if (!decoded)
        return text;
    *length = (size_t)pk_utf16_decode(&decoder, text + 2, units, decoded);
    free(text);
    return decoded;
}

char *pk_config_load(const char *path, pk_error *error)
{
    char *text = pk_alloc(LARGEST_FILE + 1, 1, error);
    if (!text)
        return NULL;
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(text, 1, LARGEST_FILE, file) : 0;
    const bool too_long = length == LARGEST_FILE;
    if (!file || ferror(file))
        pk_fail(error, PK_ERR_INPUT, "cannot read the config %s: %s", path, strerror(errno));
    text = undo_utf16(text, &length, error);
    if (too_long || strlen(text) != length)
        pk_fail(error, PK_ERR_INPUT,
                "%s is not a config, which is text under 1 MiB; give data files as "
                "data.train=PATH",
                path);
    if (file)
        fclose(file);
    if (pk_ok(error))
        return text;
    free(text);
    return NULL;
}

/* Inside quotes, a doubled quote stands for one. */
static char *unquote(char *value, pk_error *error)
{
    const char quote = *value;
    char *from = value + 1, *to = value;
    for (; *from && (*from != quote || from[1] == quote); from++) {
        from += *from == quote;
        *to++ = *from;
    }
    const char *after = *from ? pk_trim(from + 1) : NULL;
    if (!after || (*after && !strchr("#;", *after)))
        pk_fail(error, PK_ERR_INPUT, "quotes must enclose the whole value");
    *to = '\0';
    return value;
}

/* A comment starts at a # or ; that follows white space, so paths may hold either. */
static char *bare_value(char *value, pk_error *error)
{
    char *start = value + strspn(value, " \t");
    if (*start == '"' || *start == '\'')
        return unquote(start, error);
    for (char *at = value; *at; at++)
        if (strchr(" \t", *at) && at[1] && strchr("#;", at[1]))
            at[1] = '\0';
    return pk_trim(value);
}

/* Text from a web page or a word processor has no-break spaces, and curly quotes around a value.
 * What plain quotes enclose stays as it is. */
static void undo_typography(char *line)
{
    static const char no_break[] = "\xc2\xa0", opening[] = "\xe2\x80\x9c",
                      closing[] = "\xe2\x80\x9d";
    char *from = line, *to = line, last_mark = '\0';
    bool curly = false;
    while (*from && *from != '"') {
        const bool space = strncmp(from, no_break, 2) == 0;
        const bool quote = curly ? strncmp(from, closing, 3) == 0
                                 : last_mark == '=' && strncmp(from, opening, 3) == 0;
        const char letter = (char)(space ? ' ' : quote ? '"' : *from);
        from += space ? 2 : quote ? 3 : 1;
        curly = curly != quote;
        if (letter != ' ')
            last_mark = letter;
        *to++ = letter;
    }
    memmove(to, from, strlen(from) + 1);
}

static char *next_line(char *head, int size, void *context)
{
    parser *self = context;
    if (!self->rest || !pk_ok(self->error))
        return NULL;
    char *line = self->rest, *end = line + strcspn(line, "\r\n");
    self->rest = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
    *end = '\0';
    self->line++;

    undo_typography(line);
    line = pk_trim(line);
    const bool section = *line == '[', empty = !*line || strchr("#;", *line);
    char *cut = strpbrk(line, section ? "]" : "=:");
    if (empty) {
        snprintf(head, (size_t)size, "\n");
        return head;
    }
    if (!cut || cut == line || (section && cut[1] && !strchr("#;", *pk_trim(cut + 1)))) {
        pk_fail(self->error, PK_ERR_INPUT, "expected '[section]' or 'key = value'");
        return NULL;
    }
    *cut = '\0';
    self->value = section ? NULL : bare_value(cut + 1, self->error);
    snprintf(head, (size_t)size, section ? "[%.40s]\n" : "%.40s=\n", pk_trim(line + section));
    return head;
}

static int take_pair(void *context, const char *section, const char *name, const char *empty)
{
    (void)empty;
    parser *self = context;
    char full_name[128];
    const bool qualified = !*section || pk_key_find(name);
    snprintf(full_name, sizeof full_name, "%s%s%s", qualified ? "" : section, qualified ? "" : ".",
             name);
    const pk_key *key = pk_key_require(full_name, self->error);
    if (!key || !pk_ok(self->error))
        return 0;
    int *first_seen = &self->first_seen[pk_key_index(key)];
    if (*first_seen)
        pk_fail(self->error, PK_ERR_INPUT, "duplicate key %s, already set on line %d; keep one",
                key->name, *first_seen);
    else
        pk_config_set(self->config, key->name, self->value, PK_FROM_FILE, self->error);
    *first_seen = self->line;
    return pk_ok(self->error);
}

pk_status pk_config_parse(pk_config *config, const char *text, const char *origin, pk_error *error)
{
    char *copy = pk_strdup(strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text, error);
    if (!copy)
        return error->status;
    parser self = {.config = config, .rest = copy, .error = error};
    const int bad_line = ini_parse_stream(next_line, &self, take_pair, &self);
    if (bad_line != 0 && pk_ok(error)) {
        self.line = bad_line;
        pk_fail(error, PK_ERR_INPUT, "expected '[section]' or 'key = value'");
    }
    free(copy);
    return pk_error_locate(error, "%s, line %d", origin, self.line);
}
