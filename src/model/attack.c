/* Each input sends out a trail towards each of its strongest rival classes. A trail takes Newton
 * steps until it is across the boundary, then slides along it towards the point where the step is
 * normal to it. The shortest step across is at last cut back to the boundary. All trails of a batch
 * move in lockstep, so that the surface sees many points at once. */
#include "model/attack.h"

#include "base/memory.h"
#include "base/random.h"

enum { RIVALS = 5, MOST_MOVES = 100, MOST_PROBES = 48, MOST_RETREATS = 3 };

#define OVERSHOOT 2e-3 /* of a step's length: how far past the boundary a trail aims */
#define SHORTEST 1e-7  /* of an input's scale; a blank input can lie on the boundary itself */

typedef struct target {
    int64_t index;
    int32_t own, winner; /* the class of the input, and that at the end of `best` */
    bool unsettled;      /* the first trails left it to try_other_starts */
    double scale;
    double *origin, *best; /* the shortest step across so far, or zeros */
    double length, lead;   /* of that step; the length is infinite without one */
} target;

typedef struct trail {
    target *target;
    int32_t rival;
    bool active, checking;
    int moves, retreats;
    double *step, *base;      /* `base` is the step before, or the ray that is being cut back */
    double base_lead;         /* the rival's there */
    double rate;              /* the share of the way to the normal that a slide goes */
    double last, shortest;    /* the distances to the boundary at its crossings */
    double ends[2], leads[2]; /* shares of the ray, short of the boundary and across it */
    double share;             /* where the step is on the ray */
    int moved_end;
} trail;

/* What the surface says at the end of a trail's step. */
typedef struct sample {
    const double *scores;
    double *gradient; /* of the rival's lead; a rule may overwrite it */
    double length;
} sample;

struct pk_attack {
    pk_attack_plan plan;
    pk_surface *surface;
    int64_t size, rivals, count;
    target *targets;
    trail *trails, **moving;
    double *vectors, *points, *gradients, *scores, *mixes;
};

/* Sets a trail's next step, or returns false to end it. */
typedef bool rule(pk_attack *self, trail *path, sample at);

static int64_t rival_count(const pk_model *model)
{
    return pk_min(RIVALS, model->classes.count - 1);
}

int64_t pk_attack_points(const pk_attack_plan *plan)
{
    return plan->batch * rival_count(plan->model);
}

double pk_attack_memory(const pk_attack_plan *plan)
{
    return 8 * (double)pk_attack_points(plan) *
           (double)(6 * pk_shape_size(plan->data->shape) + 2 * plan->model->outputs);
}

pk_attack *pk_attack_create(const pk_attack_plan *plan, pk_surface *surface, pk_error *error)
{
    pk_attack *self = pk_alloc(1, sizeof *self, error);
    if (!self)
        return NULL;
    const int64_t points = pk_attack_points(plan), size = pk_shape_size(plan->data->shape);
    *self = (pk_attack){*plan, surface, size, rival_count(plan->model)};
    self->targets = pk_alloc(plan->batch, sizeof(target), error);
    self->trails = pk_alloc(points, sizeof(trail), error);
    self->moving = (trail **)pk_alloc(points, sizeof(trail *), error);
    self->vectors = pk_doubles((plan->batch + 2 * points) * size, error);
    self->points = pk_doubles(points * size, error);
    self->gradients = pk_doubles(points * size, error);
    self->scores = pk_doubles(points * plan->model->outputs, error);
    self->mixes = pk_doubles(points * plan->model->outputs, error);
    if (pk_ok(error))
        return self;
    pk_attack_destroy(self);
    return NULL;
}

void pk_attack_destroy(pk_attack *attack)
{
    if (!attack)
        return;
    free(attack->targets);
    free(attack->trails);
    free((void *)attack->moving);
    free(attack->vectors);
    free(attack->points);
    free(attack->gradients);
    free(attack->scores);
    free(attack->mixes);
    free(attack);
}

/* A single output is the score of the second class against 0 for the first. */
static double score_of(const pk_model *model, const double *scores, int32_t label)
{
    return model->outputs > 1 ? scores[label] : label * scores[0];
}

double pk_attack_lead(const pk_model *model, const double *scores, int32_t own)
{
    double best = -INFINITY;
    for (int32_t label = 0; label < model->classes.count; label++)
        best = label == own ? best : fmax(best, score_of(model, scores, label));
    return best - score_of(model, scores, own);
}

static const double *scores_of_input(const pk_attack *self, int64_t input)
{
    return self->plan.scores + input * self->plan.model->outputs;
}

/* out = a x + b y, where `out` may be either. */
static void blend(const pk_attack *self, double a, const double *x, double b, const double *y,
                  double *out)
{
    for (int64_t i = 0; i < self->size; i++)
        out[i] = a * x[i] + b * y[i];
}

static void copy(const pk_attack *self, const double *from, double *to)
{
    memcpy(to, from, (size_t)self->size * sizeof *to);
}

static void submit(pk_attack *self, trail *path, int64_t slot)
{
    const int64_t outputs = self->plan.model->outputs;
    const target *goal = path->target;
    double *point = self->points + slot * self->size, *mix = self->mixes + slot * outputs;
    blend(self, 1, goal->origin, 1, path->step, point);
    pk_surface_confine(self->surface, goal->origin, point);
    blend(self, 1, point, -1, goal->origin, path->step);
    for (int32_t k = 0; k < outputs; k++)
        mix[k] = outputs > 1 ? (k == path->rival) - (k == goal->own) : path->rival - goal->own;
    self->moving[slot] = path;
}

static void keep_if_best(const pk_attack *self, const trail *path, sample at)
{
    target *goal = path->target;
    const double lead = pk_attack_lead(self->plan.model, at.scores, goal->own);
    if (!(lead > 0 && at.length > 0 && at.length < goal->length))
        return;
    copy(self, path->step, goal->best);
    goal->length = at.length;
    goal->lead = lead;
    goal->winner = pk_classes_predict(&self->plan.model->classes, at.scores);
}

static bool is_stopped(const pk_attack *self)
{
    return self->plan.stop && *self->plan.stop;
}

/* Moves the active trails by one rule until all have ended. */
static void follow(pk_attack *self, rule *next, bool needs_gradients)
{
    while (!is_stopped(self)) {
        int64_t count = 0;
        for (int64_t i = 0; i < self->count * self->rivals; i++)
            if (self->trails[i].active)
                submit(self, &self->trails[i], count++);
        if (count == 0)
            return;
        pk_surface_evaluate(self->surface, count, self->points, self->scores,
                            needs_gradients ? self->mixes : NULL, self->gradients);
        for (int64_t i = 0; i < count; i++) {
            trail *path = self->moving[i];
            const sample at = {self->scores + i * self->plan.model->outputs,
                               self->gradients + i * self->size, pk_norm(self->size, path->step)};
            keep_if_best(self, path, at);
            path->active = ++path->moves < MOST_MOVES && next(self, path, at);
        }
    }
}

/* Clears a trail's memory, but for its step. */
static void restart(trail *path, int32_t rival)
{
    *path = (trail){.target = path->target,
                    .rival = rival,
                    .active = true,
                    .step = path->step,
                    .base = path->base,
                    .base_lead = -INFINITY,
                    .rate = 0.5,
                    .last = INFINITY,
                    .shortest = INFINITY};
}

/* `past` is how far the step's end lies past the boundary's tangent plane. */
static bool slide(pk_attack *self, trail *path, sample at, double past)
{
    const double *normal = at.gradient, along = pk_dot(self->size, path->step, normal);
    const double back = fmin(past, at.length / 2), distance = at.length - back;
    if (isfinite(path->last))
        path->rate = distance < path->last ? fmin(1.25 * path->rate, 1) : path->rate / 2;
    path->last = distance;
    path->shortest = fmin(path->shortest, distance);
    const bool is_normal = along > (1 - 1e-5) * at.length && past < 0.1 * at.length;
    blend(self, 1 - path->rate, path->step, path->rate * along - back + OVERSHOOT * distance,
          normal, path->step);
    return !is_normal && path->rate > 4e-3 && distance > SHORTEST * path->target->scale;
}

/* The lead that a trail must stay within narrows as it has had time to shorten its step. */
static bool is_beaten(const trail *path, double length)
{
    const target *goal = path->target;
    const double limit = fmin((1 + 6.0 / path->moves) * goal->length, 1e3 * goal->scale);
    return (isfinite(path->shortest) ? path->shortest : length) > limit;
}

static bool descend(pk_attack *self, trail *path, sample at)
{
    const target *goal = path->target;
    const double lead = score_of(self->plan.model, at.scores, path->rival) -
                        score_of(self->plan.model, at.scores, goal->own);
    const double slope = pk_norm(self->size, at.gradient), past = lead / slope;
    const bool flat = !isfinite(past) || !isfinite(slope + 1 / slope);
    if (is_beaten(path, at.length))
        return false;
    /* At a kink no step need gain, so a few retreats must do. */
    const bool lost = path->base_lead <= 0 && lead < path->base_lead;
    if (path->moves > 1 && (flat || lost) && path->retreats++ < MOST_RETREATS) {
        blend(self, 0.5, path->step, 0.5, path->base, path->step);
        return true;
    }
    if (flat)
        return false;
    path->retreats = 0;
    path->base_lead = lead;
    copy(self, path->step, path->base);
    blend(self, 1 / slope, at.gradient, 0, at.gradient, at.gradient);
    if (lead > 0 && at.length > 0)
        return slide(self, path, at, past);
    const double reach = isfinite(goal->length) ? goal->length : fmax(at.length, goal->scale);
    const double stride = 1.05 * fabs(past) + OVERSHOOT * at.length + SHORTEST * goal->scale;
    blend(self, 1, path->step, fmin(stride, reach / 2), at.gradient, path->step);
    return true;
}

/* Sets the step to the nearest other input of the data that is predicted otherwise, if any. */
static void aim_at_neighbour(pk_attack *self, trail *path)
{
    const target *goal = path->target;
    double least = INFINITY;
    for (int64_t input = 0; input < self->plan.data->count; input++) {
        if (pk_attack_lead(self->plan.model, scores_of_input(self, input), goal->own) <= 0)
            continue;
        pk_dataset_values(self->plan.data, input, (pk_range){0, self->size}, path->base);
        const double distance = pk_distance(self->size, path->base, goal->origin);
        if (distance < least)
            blend(self, 1, path->base, -1, goal->origin, path->step);
        least = fmin(least, distance);
    }
}

/* Where gradients lead nowhere: a neighbour, then in turn an example and ever stronger noise. */
static bool probe(pk_attack *self, trail *path, sample at)
{
    (void)at;
    const target *goal = path->target;
    if (isfinite(goal->length) || path->moves > MOST_PROBES)
        return false;
    const uint64_t key = pk_draw_bits(
        pk_draw_bits(pk_draw_key(self->plan.seed, PK_DRAW_PROBE), goal->index), path->moves);
    if (path->moves == 1) {
        aim_at_neighbour(self, path);
    } else if (path->moves % 2 == 0) {
        copy(self, goal->origin, path->base);
        pk_surface_example(self->surface, key, path->base);
        blend(self, 1, path->base, -1, goal->origin, path->step);
    } else {
        const double width = goal->scale / sqrt((double)self->size) * exp2(path->moves / 5.0 - 4);
        for (int64_t i = 0; i < self->size; i++)
            path->step[i] = width * (pk_draw_uniform(key, i) - 0.5);
    }
    return true;
}

static void open_bracket(const pk_attack *self, trail *path)
{
    const target *goal = path->target;
    path->ends[0] = 0;
    path->leads[0] =
        pk_attack_lead(self->plan.model, scores_of_input(self, goal->index), goal->own);
}

/* False position, nudged towards the end that stood still so that the bracket closes from both. */
static double next_share(const trail *path)
{
    const double *ends = path->ends, *leads = path->leads;
    const double root = ends[0] + (ends[1] - ends[0]) * leads[0] / (leads[0] - leads[1]);
    const double share = root * (path->moved_end ? 1 - 1e-6 : 1 + 1e-6);
    const bool stalls = path->moves > 8 && path->moves % 2 == 0;
    return leads[0] < 0 && share > ends[0] && share < ends[1] && !stalls ? share
                                                                         : (ends[0] + ends[1]) / 2;
}

/* Closes in on the boundary along a ray, and starts over if a step 2% shorter is across too. */
static bool cut_back(pk_attack *self, trail *path, sample at)
{
    const target *goal = path->target;
    const double lead = pk_attack_lead(self->plan.model, at.scores, goal->own);
    const int end = lead > 0;
    if (path->checking && !end)
        return false;
    if (path->checking)
        open_bracket(self, path);
    if (end == path->moved_end)
        path->leads[!end] /= 2; /* the Illinois rule */
    path->moved_end = end;
    path->ends[end] = path->share;
    path->leads[end] = lead;
    path->checking = path->ends[1] - path->ends[0] < 1e-5 * path->ends[1];
    path->share =
        path->checking ? 0.98 * (1 + PK_ATTACK_CLEARANCE) * path->ends[1] : next_share(path);
    blend(self, path->share, path->base, 0, path->base, path->step);
    return goal->length > SHORTEST * goal->scale;
}

static void start_cutting_back(pk_attack *self, trail *path)
{
    const target *goal = path->target;
    restart(path, goal->winner);
    open_bracket(self, path);
    path->ends[1] = 1;
    path->leads[1] = goal->lead;
    path->share = next_share(path);
    copy(self, goal->best, path->base);
    blend(self, path->share, path->base, 0, path->base, path->step);
}

/* The class with the best score among those that are neither the input's nor a trail's yet. */
static int32_t next_rival(const pk_attack *self, const trail *trails, int64_t taken)
{
    const pk_model *model = self->plan.model;
    const target *goal = trails->target;
    const double *scores = scores_of_input(self, goal->index);
    int32_t best = -1;
    for (int32_t label = 0; label < model->classes.count; label++) {
        bool available = label != goal->own;
        for (int64_t i = 0; i < taken; i++)
            available &= label != trails[i].rival;
        if (available &&
            (best < 0 || score_of(model, scores, label) > score_of(model, scores, best)))
            best = label;
    }
    return best;
}

static void set_out(pk_attack *self, int64_t slot, int64_t input, double *best)
{
    const int64_t size = self->size;
    double *vectors = self->vectors + slot * (1 + 2 * self->rivals) * size;
    target *goal = &self->targets[slot];
    trail *trails = &self->trails[slot * self->rivals];
    *goal = (target){.index = input, .origin = vectors, .best = best, .length = INFINITY};
    goal->own = pk_classes_predict(&self->plan.model->classes, scores_of_input(self, input));
    pk_dataset_values(self->plan.data, input, (pk_range){0, size}, goal->origin);
    /* An example lends its size to a blank input. */
    copy(self, goal->origin, best);
    for (uint64_t draw = 0; draw < MOST_PROBES && pk_norm(size, best) == 0; draw++)
        pk_surface_example(self->surface, draw, best);
    goal->scale = pk_norm(size, best) > 0 ? pk_norm(size, best) : 1;
    memset(best, 0, (size_t)size * sizeof *best);
    for (int64_t i = 0; i < self->rivals; i++) {
        trails[i] = (trail){.target = goal,
                            .step = vectors + (1 + 2 * i) * size,
                            .base = vectors + (2 + 2 * i) * size};
        restart(&trails[i], next_rival(self, trails, i));
        copy(self, best, trails[i].step);
    }
}

/* Tries a training input of another class if that is nearer than all so far, and probes if nothing
 * is across yet. What either finds is cut back, and starts a new trail. */
static void try_other_starts(pk_attack *self)
{
    for (int64_t i = 0; i < self->count; i++) {
        trail *path = &self->trails[i * self->rivals];
        target *goal = path->target;
        restart(path, path->rival);
        if (!pk_surface_opponent(self->surface, goal->origin, goal->own, path->base))
            copy(self, goal->origin, path->base);
        blend(self, 1, path->base, -1, goal->origin, path->step);
        const double length = pk_norm(self->size, path->step);
        goal->unsettled = path->active =
            !isfinite(goal->length) || (length > 0 && length < goal->length);
    }
    follow(self, probe, false);
    for (int64_t i = 0; i < self->count; i++) {
        self->targets[i].unsettled &= isfinite(self->targets[i].length) != 0;
        if (self->targets[i].unsettled)
            start_cutting_back(self, &self->trails[i * self->rivals]);
    }
    follow(self, cut_back, false);
    for (int64_t i = 0; i < self->count; i++)
        if (self->targets[i].unsettled) {
            trail *path = &self->trails[i * self->rivals];
            restart(path, path->target->winner);
            copy(self, path->target->best, path->step);
        }
    follow(self, descend, true);
}

bool pk_attack_search(pk_attack *attack, pk_range inputs, double *steps)
{
    attack->count = inputs.count;
    for (int64_t i = 0; i < inputs.count; i++)
        set_out(attack, i, inputs.first + i, steps + i * attack->size);
    follow(attack, descend, true);
    try_other_starts(attack);
    for (int64_t i = 0; i < inputs.count; i++)
        if (isfinite(attack->targets[i].length))
            start_cutting_back(attack, &attack->trails[i * attack->rivals]);
    follow(attack, cut_back, false);
    return !is_stopped(attack);
}
