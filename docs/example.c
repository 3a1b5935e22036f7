/* Applies a stored model to inputs given as numbers on standard input, and prints a line for each:
 * its label, if the model classifies, and its scores. This is both C and C++.
 *
 *     cc example.c $(pkg-config --cflags --libs patchkern) -o example
 *     ./example MODEL.h5 < inputs.txt
 */
#include <patchkern.h>

#include <stdio.h>
#include <stdlib.h>

/* Returns how many values it read, of at most `size`. */
static int64_t read_image(int64_t size, double *image)
{
    char word[64], *end;
    int64_t count = 0;
    for (; count < size && scanf("%63s", word) == 1; count++) {
        image[count] = strtod(word, &end);
        if (*end)
            return -1;
    }
    return count;
}

/* Returns NULL, or what went wrong. */
static const char *predict_all(const pk_model *model, pk_error *error)
{
    const int64_t size = pk_model_shape(model, PK_DIM_HEIGHT) *
                         pk_model_shape(model, PK_DIM_WIDTH) *
                         pk_model_shape(model, PK_DIM_CHANNELS);
    const int64_t outputs = pk_model_shape(model, PK_DIM_OUTPUTS);
    double *image = (double *)malloc((size_t)(size + outputs) * sizeof *image);
    if (!image)
        return "out of memory";
    double *scores = image + size;
    int64_t got;
    while ((got = read_image(size, image)) == size &&
           pk_model_predict(model, 1, image, scores, error) == PK_OK) {
        const char *label = pk_model_label(model, scores);
        printf("%s", label ? label : "-");
        for (int64_t j = 0; j < outputs; j++)
            printf(" %.17g", scores[j]);
        printf("\n");
    }
    free(image);
    return got == 0 ? NULL : got == size ? error->message : "an input is short, or is not numbers";
}

int main(int argc, char **argv)
{
    pk_model *model = NULL;
    pk_error error;
    const char *failure = "give one artifact, and its inputs on standard input";
    if (argc == 2)
        failure = pk_model_load(argv[1], &model, &error) == PK_OK ? predict_all(model, &error)
                                                                  : error.message;
    if (failure)
        fprintf(stderr, "example (patchkern %s): %s\n", pk_version(), failure);
    pk_model_destroy(model);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
