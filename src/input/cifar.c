/* CIFAR-10's binary batches: records of a label byte and three planes of 32x32 bytes. */
#include "input/format.h"

#include <stdlib.h>

enum { SIDE = 32, PIXELS = SIDE * SIDE, CHANNELS = 3, CLASSES = 10 };

static bool recognise(pk_head head)
{
    for (int64_t at = 0; at < head.length; at += PK_CIFAR_RECORD)
        if ((unsigned char)head.bytes[at] >= CLASSES)
            return false;
    /* The label 9 is a tab, with which a table may start too. */
    return head.length >= PK_CIFAR_RECORD &&
           (!pk_head_is_text(head) || head.file_size % PK_CIFAR_RECORD == 0);
}

static pk_status read_cifar(pk_stream *stream, const char *name, pk_collector *out, pk_error *error)
{
    (void)name;
    pk_collector_shape(out, (pk_row_shape){3, {SIDE, SIDE, CHANNELS}, true}, error);
    double *image = pk_collector_scratch(out, out->length, error);
    for (long long row = 1; image && pk_ok(error) && pk_stream_peek(stream, 1, error) > 0; row++) {
        const unsigned char *record = (void *)pk_stream_take(stream, PK_CIFAR_RECORD, error);
        if (!record)
            break;
        if (record[0] >= CLASSES)
            pk_fail(error, PK_ERR_INPUT,
                    "record %lld has the label %d, so this is not a sound CIFAR-10 batch; download "
                    "it again",
                    row, record[0]);
        for (int pixel = 0; pixel < PIXELS; pixel++)
            for (int channel = 0; channel < CHANNELS; channel++)
                image[pixel * CHANNELS + channel] = record[1 + channel * PIXELS + pixel];
        pk_labels_add_values(&out->carried, 1, &(double){record[0]}, error);
        pk_collector_add(out, image, error);
    }
    free(image);
    return error->status;
}

const pk_format pk_cifar_format = {recognise, read_cifar};
