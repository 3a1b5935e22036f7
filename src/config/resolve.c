/* Defaults that depend on other keys, and combinations that make no sense. */
#include "base/text.h"
#include "config/keys.h"

#include <stdlib.h>
#include <string.h>

static bool is_dense(const pk_config *config)
{
    return config->factor.method == PK_FACTOR_CHOLESKY || config->factor.method == PK_FACTOR_EIGEN;
}

/* Puts the list in table order without repeats, so that its spelling does not make another job. */
static void settle_save(pk_config *config)
{
    const pk_choices given = config->output.save;
    const bool has_features = config->factor.method != PK_FACTOR_NONE;
    const bool automatic[] = {[PK_SAVE_Z] = is_dense(config),
                              [PK_SAVE_Z_POOLED] = has_features,
                              [PK_SAVE_GRAM] = !has_features,
                              [PK_SAVE_LAYER] = false};
    pk_choices *save = &config->output.save;
    save->count = 0;
    for (int what = 0; what < (int)PK_COUNT(automatic); what++)
        if (given.count == PK_UNSET ? automatic[what] : pk_choices_has(&given, what))
            save->at[save->count++] = what;
}

static void settle_defaults(pk_config *config)
{
    settle_save(config);
    if (config->solve.cutoff == PK_UNSET)
        config->solve.cutoff = config->kernel.precision == PK_PRECISION_SINGLE ? 1e-6 : 1e-13;
    if (config->solve.loss == PK_UNSET)
        config->solve.loss =
            config->data.task == PK_TASK_REGRESS ? PK_LOSS_SQUARED : PK_LOSS_SOFTMAX;
    if (config->pool.stride.count == 0)
        config->pool.stride = config->pool.window;
}

/* The readers of data do the same for their paths. */
static void expand_home(pk_config *config, pk_error *error)
{
    const char *path = config->output.path, *home = getenv("HOME");
    char *expanded =
        path && home && strncmp(path, "~/", 2) == 0 ? pk_text_join(home, path + 1, error) : NULL;
    if (expanded)
        pk_config_set(config, "output.path", expanded, pk_config_source(config, "output.path"),
                      error);
    free(expanded);
}

/* A command line that switches method may leave the file's keys for the old one behind. */
static void check_conditions(const pk_config *config, pk_command command,
                             const pk_reporter *reporter, pk_error *error)
{
    const pk_key *key;
    for (size_t i = 0; pk_ok(error) && (key = pk_key_at(i)); i++) {
        const pk_condition *condition = key->condition;
        if (!condition || !(key->commands & command) || config->source[i] == PK_FROM_DEFAULT ||
            condition->holds(config))
            continue;
        const bool left_behind = config->source[i] < pk_config_source(config, condition->key);
        if (left_behind)
            pk_note(reporter, "%s is not used with this %s", key->name, condition->key);
        else if (condition->strict)
            pk_fail(error, PK_ERR_INPUT, "%s needs %s = %s; set that, or remove %s", key->name,
                    condition->key, condition->wanted, key->name);
        else
            pk_warn(reporter, "%s has no effect without %s = %s", key->name, condition->key,
                    condition->wanted);
    }
}

static void refuse_if(bool wrong, const char *message, pk_error *error)
{
    if (wrong)
        pk_fail(error, PK_ERR_INPUT, "%s", message);
}

static void check_methods(const pk_config *config, pk_error *error)
{
    const int factor = config->factor.method, solve = config->solve.method;
    refuse_if(config->kernel.precision == PK_PRECISION_SINGLE && is_dense(config),
              "kernel.precision = single needs factor.method = none or nystrom: round-off would "
              "hide the rank of the dense K",
              error);
    refuse_if(factor == PK_FACTOR_NYSTROM && config->factor.rank == PK_UNSET,
              "factor.method = nystrom needs factor.rank, such as 256", error);
    refuse_if(factor == PK_FACTOR_NYSTROM && config->factor.sample != PK_UNSET &&
                  config->factor.sample < config->factor.rank,
              "factor.sample is below factor.rank; raise it, or leave it at auto", error);
    refuse_if(solve == PK_SOLVE_RIDGE && config->solve.lambda.count == 0,
              "solve.method = ridge needs solve.lambda: a number, or a list to choose from", error);
    refuse_if(solve == PK_SOLVE_CCNN && factor == PK_FACTOR_NONE,
              "solve.method = ccnn needs features; set factor.method to cholesky, eigen or nystrom",
              error);
    refuse_if(solve == PK_SOLVE_CCNN && pk_config_source(config, "solve.radius") == PK_FROM_DEFAULT,
              "solve.method = ccnn needs solve.radius: a number, or bound", error);
    refuse_if(solve == PK_SOLVE_CCNN && config->data.task == PK_TASK_REGRESS &&
                  config->solve.loss == PK_LOSS_SOFTMAX,
              "solve.loss = softmax needs classes; use squared with data.task = regress", error);
}

static void check_outputs(const pk_config *config, pk_error *error)
{
    const bool has_features = config->factor.method != PK_FACTOR_NONE;
    refuse_if(!has_features && (pk_config_saves(config, PK_SAVE_Z) ||
                                pk_config_saves(config, PK_SAVE_Z_POOLED) ||
                                pk_config_saves(config, PK_SAVE_LAYER)),
              "output.save lists Z, Z_pooled or layer, but factor.method = none has no features; "
              "save gram, or use another method",
              error);
    refuse_if(pk_config_saves(config, PK_SAVE_K) && !is_dense(config),
              "output.save lists K, which only factor.method = cholesky and eigen form", error);
    refuse_if(pk_config_saves(config, PK_SAVE_LAYER) && config->solve.method == PK_SOLVE_NONE,
              "output.save lists layer, which needs learned filters; set solve.method = ccnn",
              error);
    refuse_if(config->output.filters > 1 << 20, "output.filters is above 1048576; lower it", error);
    refuse_if(config->run.block > 4096, "run.block is above 4096; 64 suits most jobs", error);
}

static void check_data(const pk_config *config, pk_command command, pk_error *error)
{
    const pk_data_config *data = &config->data;
    refuse_if(!data->train && (command & (PK_RUN | PK_PLAN | PK_MARGIN)),
              "data.train is not set; give a config file, or data.train=PATH", error);
    refuse_if(!data->test && (command & (PK_PREDICT | PK_ROBUSTNESS)),
              "data.test is not set; give the inputs as data.test=PATH", error);
    refuse_if(!config->output.path && (command & (PK_RUN | PK_PREDICT | PK_ROBUSTNESS)),
              "output.path is not set; name the artifact, as in output.path=result.h5", error);
    refuse_if(!data->test && data->test_labels &&
                  pk_config_source(config, "data.test") == PK_FROM_DEFAULT,
              "data.test_labels is set, but data.test is not; set both or neither", error);
    refuse_if(data->classes && data->task == PK_TASK_REGRESS,
              "data.classes needs data.task = classify; remove it", error);
}

pk_status pk_config_resolve(pk_config *config, pk_command command, const pk_reporter *reporter,
                            pk_error *error)
{
    settle_defaults(config);
    expand_home(config, error);
    check_data(config, command, error);
    if (!(command & (PK_MARGIN | PK_BOUND))) {
        check_methods(config, error);
        check_outputs(config, error);
    }
    check_conditions(config, command, reporter, error);
    return error->status;
}
