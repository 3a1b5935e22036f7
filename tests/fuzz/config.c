/* Any bytes as a config. One that is accepted must read back from its own text unchanged. */
#include "config/config.h"
#include "fuzz.h"

#include <string.h>

static char *resolved_text(const char *text, pk_error *error)
{
    pk_config config;
    char *result = NULL;
    if (pk_config_init(&config, error) == PK_OK &&
        pk_config_parse(&config, text, "config", error) == PK_OK &&
        pk_config_resolve(&config, PK_PLAN, &(pk_reporter){0}, error) == PK_OK)
        result = pk_config_text(&config, error);
    pk_config_release(&config);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const fuzz_file file = fuzz_file_create(bytes, size);
    pk_error error = {0};
    char *text = pk_config_load(file.path, &error);
    char *once = text ? resolved_text(text, &error) : NULL;
    char *twice = once ? resolved_text(once, &error) : NULL;
    assert(!once || (twice && strcmp(once, twice) == 0));
    free(twice);
    free(once);
    free(text);
    close(file.descriptor);
    return 0;
}
