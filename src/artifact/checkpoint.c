#include "artifact/checkpoint.h"

#include "artifact/fetch.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Raise it when any kept state changes its layout or meaning. */
enum { REVISION = 1 };

/* A line of the index: "item NAME 0 0", or "output PATH WRITTEN CHECKSUM". */
typedef struct entry {
    char *line;
    char name[48];
    bool is_item, is_output; /* neither, once an item is restored */
    int64_t written;
    uint64_t checksum;
} entry;

/* Start with at->line NULL. */
static bool next_entry(char *index, entry *at)
{
    char *line = at->line ? strchr(at->line, '\n') + 1 : index, *end;
    if (!line || !strchr(line, '\n') || !strchr(line, ' '))
        return false;
    *at = (entry){.line = line, .is_item = *line == 'i', .is_output = *line == 'o'};
    const char *name = strchr(line, ' ') + 1;
    const size_t length = strcspn(name, " ");
    snprintf(at->name, sizeof at->name, "%.*s", (int)length, name);
    at->written = strtoll(name + length, &end, 10);
    at->checksum = strtoull(end, NULL, 16);
    return true;
}

static char *find_item(const pk_checkpoint *self, const char *name)
{
    for (entry at = {0}; next_entry(self->index, &at);)
        if (at.is_item && strcmp(at.name, name) == 0)
            return at.line;
    return NULL;
}

static bool holds(void *context, const char *name)
{
    return find_item(context, name) != NULL;
}

static pk_status restore(pk_world *world, void *context, const pk_kept *item, pk_error *error)
{
    const pk_checkpoint *self = context;
    *find_item(self, item->name) = '-';
    double *words = item->matrix ? NULL : pk_doubles(item->word_count, error);
    if (item->matrix)
        pk_fetch_matrix(world, self->file, item->name, item->matrix, error);
    else if (pk_fetch_doubles(world, self->file, item->name, item->word_count, words, error) ==
             PK_OK)
        memcpy(item->words, words, (size_t)item->word_count * sizeof *words);
    free(words);
    return pk_error_locate(error, "cannot resume from %s; remove it to start again", self->path);
}

static pk_word seal(const char *job, const char *index)
{
    return pk_format_hex(pk_hash_text(pk_hash_text(REVISION, job), index));
}

static pk_status save(pk_world *world, void *context, const pk_kept *items, int count,
                      pk_error *error)
{
    pk_checkpoint *self = context;
    pk_text index = {0};
    pk_store_sync(world, self->artifact, error);
    pk_store *store = pk_store_open(world, self->temporary_path, PK_H5_CREATE, error);
    for (const pk_kept *item = items; pk_ok(error) && item < items + count; item++)
        if (item->matrix)
            pk_store_matrix(world, store, item->name,
                            PK_EXTENTS(pk_box_size(pk_dmat_whole(item->matrix))), item->matrix,
                            error);
        else
            pk_store_doubles(world, store, item->name, PK_EXTENTS(item->word_count), item->words,
                             error);

    pk_text_append(&index, error, "%s", "");
    for (int i = 0; i < count; i++)
        pk_text_append(&index, error, "item %s 0 0\n", items[i].name);
    bool needs_artifact = false;
    for (const pk_output *output = self->artifact->outputs;
         output < self->artifact->outputs + self->artifact->output_count; output++)
        if (output->written > 0) {
            pk_text_append(&index, error, "output %s %" PRId64 " %" PRIx64 "\n", output->path,
                           output->written, output->checksum);
            needs_artifact = true;
        }
    if (pk_ok(error)) {
        pk_store_text(store, "/", "job", self->job, error);
        pk_store_text(store, "/", "index", index.data, error);
        pk_store_text(store, "/", "seal", seal(self->job, index.data).text, error);
    }
    if (pk_store_close(world, store, error) == PK_OK && world->rank == 0 &&
        rename(self->temporary_path, self->path) != 0)
        pk_fail_to_write(self->path, errno, error);
    pk_store_destroy(store);
    free(index.data);
    if (pk_agree(world, error) == PK_OK)
        self->needs_artifact = needs_artifact;
    return error->status;
}

static void verify_entries(pk_world *world, pk_checkpoint *self, const char *artifact_path,
                           pk_error *damage)
{
    hid_t artifact = -1;
    for (entry at = {0}; pk_ok(damage) && next_entry(self->index, &at);) {
        if (at.is_item) {
            pk_verify_dataset(world, self->file, at.name, damage);
            continue;
        }
        if (artifact < 0)
            artifact = pk_h5_open(artifact_path, PK_H5_READ);
        self->needs_artifact = true;
        pk_verify_prefix(world, artifact, at.name, at.written, at.checksum, damage);
        pk_error_locate(damage, "in %s", artifact_path);
    }
    if (artifact >= 0)
        H5Fclose(artifact);
}

pk_checkpoint_finding pk_checkpoint_inspect(pk_world *world, pk_checkpoint *checkpoint,
                                            const char *artifact_path, pk_error *damage)
{
    checkpoint->file = -1;
    if (pk_world_max(world, world->rank == 0 && access(checkpoint->path, F_OK) == 0) == 0)
        return PK_CHECKPOINT_ABSENT;
    checkpoint->file = pk_h5_open(checkpoint->path, PK_H5_READ);
    checkpoint->index = pk_h5_get_text(checkpoint->file, "/", "index");
    char *job = pk_h5_get_text(checkpoint->file, "/", "job"),
         *stored_seal = pk_h5_get_text(checkpoint->file, "/", "seal");
    if (!job || !stored_seal || !checkpoint->index ||
        strcmp(stored_seal, seal(job, checkpoint->index).text) != 0)
        pk_fail(damage, PK_ERR_INPUT, "it cannot be read, or another version wrote it");
    const bool foreign =
        pk_agree(world, damage) == PK_OK && job && strcmp(job, checkpoint->job) != 0;
    free(stored_seal);
    free(job);
    if (!foreign)
        verify_entries(world, checkpoint, artifact_path, damage);
    if (!foreign && pk_ok(damage))
        return PK_CHECKPOINT_SOUND;
    pk_checkpoint_close(checkpoint);
    checkpoint->needs_artifact = foreign;
    return foreign ? PK_CHECKPOINT_FOREIGN : PK_CHECKPOINT_DAMAGED;
}

pk_archive pk_checkpoint_attach(const pk_world *world, pk_checkpoint *checkpoint)
{
    pk_store *store = checkpoint->artifact;
    for (entry at = {0};
         store->output_count < PK_MAX_OUTPUTS && next_entry(checkpoint->index, &at);) {
        pk_extents extents = {0};
        if (!at.is_output)
            continue;
        pk_output *output = &store->outputs[store->output_count++];
        memcpy(output->path, at.name, sizeof output->path);
        if (world->rank == 0 && pk_h5_extents(store->file, at.name, &extents)) {
            output->size = pk_extents_size(extents);
            output->written = at.written;
            output->checksum = at.checksum;
        }
    }
    return (pk_archive){checkpoint, holds, restore, save};
}

void pk_checkpoint_close(pk_checkpoint *checkpoint)
{
    if (checkpoint->file >= 0)
        H5Fclose(checkpoint->file);
    free(checkpoint->index);
    checkpoint->file = -1;
    checkpoint->index = NULL;
}
