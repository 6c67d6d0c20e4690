/* Proposes what to tune in a kernel, and how its launch must follow.
 *
 * Nothing here understands the kernel. A macro, constant or template integer is proposed if the
 * kernel uses it and its name speaks of blocks, tiles or the like. Each gets several guesses at the
 * launch's rule, the likeliest first, and a lower and a higher value with which trials.c tries it
 * against the application's own result. */
#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "capture/private.h"
#include "core/problem/edits.h"
#include "core/problem/tunable_name.h"

enum { MOST_NAMES = 8, MOST_THREADS = 1024 };

bool rule_sets_block(enum launch_rule rule, size_t axis)
{
    return rule == RULE_BLOCK_XY ||
           (axis == 0 ? rule == RULE_BLOCK_X || rule == RULE_WARPS : rule == RULE_BLOCK_Y);
}

static bool is_block_rule(enum launch_rule rule)
{
    return rule_sets_block(rule, 0) || rule_sets_block(rule, 1);
}

static bool has_any(const char *name, const char *patterns)
{
    return string_matches_any(name, patterns, true);
}

struct proposer {
    struct arena *arena;
    struct kernel *kernel;
    struct launch_shape shape;
    size_t names;
};

static void add_guess(struct proposer *proposer, struct tunable guess, enum launch_rule rule,
                      int64_t current)
{
    const uint32_t *block = proposer->shape.block;
    int64_t threads = (int64_t)block[0] * block[1] * block[2];
    if (guess.current && guess.current != current)
        return;
    guess.rule = rule;
    guess.current = current;
    guess.probes[0] = current / 2;
    guess.probes[1] = 2 * current;
    if (!is_block_rule(rule)) {
        ARENA_PUSH(proposer->arena, proposer->kernel->tunables, guess);
        return;
    }
    int64_t factor = rule == RULE_BLOCK_XY ? 4 : 2;
    guess.probes[0] = threads / factor >= kernel_warp(proposer->kernel) ? guess.probes[0] : 0;
    guess.probes[1] = threads * factor <= MOST_THREADS ? guess.probes[1] : 0;
    bool spans_blocks = (rule_sets_block(rule, 0) && proposer->shape.grid[0] > 1) ||
                        (rule_sets_block(rule, 1) && proposer->shape.grid[1] > 1);
    for (int form = 0; form < (proposer->shape.shared_bytes ? 4 : 2); form++) {
        guess.grid_follows = form % 2 == 0;
        guess.shared_follows = proposer->shape.shared_bytes && form < 2;
        if (spans_blocks || !guess.grid_follows)
            ARENA_PUSH(proposer->arena, proposer->kernel->tunables, guess);
    }
}

/* `guess.current` is 0 if the source does not tell it. */
static void add_guesses(struct proposer *proposer, struct tunable guess, const char *name)
{
    const uint32_t *block = proposer->shape.block, *grid = proposer->shape.grid;
    bool is_vague =
        !guess.current && !has_any(name, "*block* *tile* *thread* *warp* *_per_* *wg_*");
    if (!name_suggests_tuning(name) || is_vague || proposer->names++ >= MOST_NAMES)
        return;
    bool counts_warps = has_any(name, "*warp*") && !has_any(name, "*per_warp*");
    bool counts_threads = !counts_warps && (has_any(name, "*threads*") || !has_any(name, "*per*"));
    if (counts_threads && block[0] == block[1])
        add_guess(proposer, guess, RULE_BLOCK_XY, block[0]);
    if (counts_threads)
        add_guess(proposer, guess, RULE_BLOCK_X, block[0]);
    if ((counts_threads || counts_warps) && block[1] > 1)
        add_guess(proposer, guess, RULE_BLOCK_Y, block[1]);
    uint32_t warp = kernel_warp(proposer->kernel);
    if (counts_warps && block[1] == 1 && block[0] % warp == 0)
        add_guess(proposer, guess, RULE_WARPS, block[0] / warp);
    /* A capacity that one launch's data does not fill may be needed for the next. */
    if (has_any(name, "*max*") || (!guess.current && (counts_threads || counts_warps)))
        return;
    int64_t current = guess.current ? guess.current : 1;
    if (grid[0] > 1 && !has_any(name, "*unroll* *stage*"))
        add_guess(proposer, guess, RULE_WORK_X, current);
    if (grid[1] > 1 && !has_any(name, "*unroll* *stage*"))
        add_guess(proposer, guess, RULE_WORK_Y, current);
    if (guess.current)
        add_guess(proposer, guess, RULE_NONE, current);
}

/* 0 unless the text is one positive integer, perhaps in parentheses. */
static int64_t literal_of(struct bytes text)
{
    const char *end = text.data + text.size, *at = text.data + strspn(text.data, "( \t");
    char *rest;
    int64_t number = isdigit((unsigned char)*at) ? strtoll(at, &rest, 0) : 0;
    return number > 0 && number <= 1 << 20 && rest + strspn(rest, "uUlL) \t") >= end ? number : 0;
}

static void propose_template_integers(struct proposer *proposer)
{
    const struct kernel *kernel = proposer->kernel;
    for (size_t i = 0; i < kernel->template_arguments.count; i++) {
        const char *argument = kernel->template_arguments.items[i];
        const char *name = signature_template_name(proposer->arena, &kernel->source.definition, i);
        int64_t value = literal_of((struct bytes){argument, strlen(argument)});
        if (name && value)
            add_guesses(proposer,
                        (struct tunable){.name = arena_printf(proposer->arena, "LODE_%s", name),
                                         .origin = FROM_TEMPLATE,
                                         .template_place = i,
                                         .current = value,
                                         .is_certain = true},
                        name);
    }
}

/* A local `const int` may be a thread's own number, and no constant at all. */
static bool is_compile_time(const struct source_definition *definition, const char *text)
{
    const char *line = definition->name.data;
    while (line > text && line[-1] != '\n')
        line--;
    return !definition->function.size || literal_of(definition->value) ||
           memmem(line, (size_t)(definition->name.data - line), "constexpr", strlen("constexpr"));
}

/* A name's definitions that the kernel can see. */
struct defined_name {
    size_t count;
    struct bytes value; /* the last literal one, if any is */
    bool is_local, is_conditional, is_used;
};

struct name_table {
    struct map places;
    ARRAY(struct defined_name) names;
};

static void read_definitions(struct proposer *proposer, const struct source_file *file,
                             struct name_table *table)
{
    const struct c_function *kernel = &proposer->kernel->source.definition;
    struct source_definitions found =
        source_definitions(proposer->arena, file->text, LANGUAGE_CUDA);
    for (size_t i = 0; i < found.count; i++) {
        const struct source_definition *item = &found.items[i];
        bool is_local = item->function.size && item->function.data == kernel->name.text.data;
        if ((item->function.size && !is_local) || !is_compile_time(item, file->text))
            continue;
        bool added;
        struct map_entry *entry =
            map_entry(&table->places, item->name.data, item->name.size, &added);
        if (added) {
            entry->value = table->names.count;
            ARENA_PUSH(proposer->arena, table->names, (struct defined_name){0});
        }
        struct defined_name *name = &table->names.items[entry->value];
        if (name->is_local && !is_local)
            continue;
        if (is_local && !name->is_local)
            *name = (struct defined_name){.is_local = true};
        if (name->count++ == 0 || literal_of(item->value))
            name->value = item->value;
        name->is_conditional |= item->is_conditional;
    }
}

/* Proposes the defined names in a stretch of code, and those in their own definitions. */
static void propose_used(struct proposer *proposer, struct name_table *table, const char *from,
                         const char *to)
{
    for (struct c_token at = c_token_first(from); at.kind != C_END && at.text.data < to;
         at = c_token_next(at)) {
        const struct map_entry *entry =
            at.kind == C_NAME ? map_find(&table->places, at.text.data, at.text.size) : NULL;
        struct defined_name *name = entry ? &table->names.items[entry->value] : NULL;
        if (!name || name->is_used)
            continue;
        name->is_used = true;
        struct tunable guess = {.name = arena_string(proposer->arena, entry->key),
                                .current = literal_of(name->value)};
        guess.is_certain = guess.current && name->count == 1 && !name->is_conditional;
        add_guesses(proposer, guess, guess.name);
        propose_used(proposer, table, name->value.data, name->value.data + name->value.size);
    }
}

static bool body_mentions(const struct kernel *kernel, const char *words)
{
    const struct c_function *definition = &kernel->source.definition;
    const char *body = definition->open.text.data;
    return memmem(body, (size_t)(definition->close.text.data - body), words, strlen(words));
}

/* These run the unchanged kernel with half of its blocks along an axis, and with one. */
static void add_controls(struct proposer *proposer)
{
    for (size_t axis = 0; axis < 2; axis++)
        if (proposer->shape.grid[axis] > 1)
            ARENA_PUSH(proposer->arena, proposer->kernel->tunables,
                       (struct tunable){.name = axis ? "LODE_CONTROL_Y" : "LODE_CONTROL_X",
                                        .origin = FROM_LAUNCH,
                                        .rule = axis ? RULE_WORK_Y : RULE_WORK_X,
                                        .current = 1,
                                        .is_certain = true,
                                        .probes = {2, proposer->shape.grid[axis] + 1},
                                        .is_control = true});
}

void tunables_propose(struct arena *arena, struct kernel *kernel)
{
    struct proposer proposer = {arena, kernel, kernel->launches.items[0].saved.launch.shape, 0};
    const struct c_function *definition = &kernel->source.definition;
    kernel->tunables.count = 0;
    propose_template_integers(&proposer);
    struct name_table table = {0};
    for (size_t i = 0; i < kernel->source.reachable.count; i++)
        read_definitions(&proposer, kernel->source.reachable.items[i], &table);
    propose_used(&proposer, &table, definition->head.text.data, definition->close.text.data);
    map_free(&table.places);
    add_guess(&proposer, (struct tunable){.name = "LODE_THREADS_X", .origin = FROM_LAUNCH},
              RULE_BLOCK_X, proposer.shape.block[0]);
    if (proposer.shape.block[1] > 1)
        add_guess(&proposer, (struct tunable){.name = "LODE_THREADS_Y", .origin = FROM_LAUNCH},
                  RULE_BLOCK_Y, proposer.shape.block[1]);
    if (proposer.shape.grid[0] > 1 && body_mentions(kernel, "gridDim.x"))
        add_guess(&proposer,
                  (struct tunable){
                      .name = "LODE_GRID_DIVISOR", .origin = FROM_LAUNCH, .is_certain = true},
                  RULE_WORK_X, 1);
    add_controls(&proposer);
}

/* Where the launch does no less work for a higher value, one probe proves little: surplus threads
 * and oversized arrays are often harmless. Such a guess must pass with every probe that it has. */
static int strength_of(const struct tunable *guess)
{
    int passed = guess->passes[0] + guess->passes[1];
    int tried = (guess->probes[0] != 0) + (guess->probes[1] != 0);
    bool adapts = guess->grid_follows || guess->rule >= RULE_WORK_X ||
                  (guess->origin != FROM_LAUNCH && guess->rule != RULE_NONE);
    return adapts || passed == tried ? passed : 0;
}

/* A kernel gives its result with half of its blocks if it strides over the grid, and then one block
 * does too. Or else the saved data leaves those blocks idle, as a short queue would. A launch that
 * loses work then passes every check, and goes wrong on other data. */
static bool has_idle_blocks(const struct kernel *kernel)
{
    bool is_idle = false;
    for (size_t i = 0; i < kernel->tunables.count; i++) {
        const struct tunable *control = &kernel->tunables.items[i];
        is_idle |=
            control->is_control && control->passes[0] &&
            !(control->passes[1] &&
              body_mentions(kernel, control->rule == RULE_WORK_X ? "gridDim.x" : "gridDim.y"));
    }
    return is_idle;
}

/* Likewise, a smaller block in the same grid is right only if the kernel asks for its size. */
static bool is_credible(const struct kernel *kernel, const struct tunable *guess)
{
    if (guess->is_control || (kernel->has_idle_blocks && guess->rule != RULE_NONE))
        return false;
    return guess->origin != FROM_LAUNCH || !is_block_rule(guess->rule) || guess->grid_follows ||
           body_mentions(kernel, guess->rule == RULE_BLOCK_X ? "blockDim.x" : "blockDim.y");
}

/* Of equal guesses the first wins, whose grid keeps the number of threads. But a kernel that
 * strides over its grid may want more threads, so its grid stays, and LODE_GRID_DIVISOR gives it
 * fewer. */
static bool is_better(const struct kernel *kernel, const struct tunable *guess,
                      const struct tunable *best)
{
    bool frees_grid = guess->rule == RULE_BLOCK_X && best->rule == RULE_BLOCK_X &&
                      best->grid_follows && !guess->grid_follows &&
                      body_mentions(kernel, "gridDim.x");
    return strength_of(guess) + frees_grid > strength_of(best) && strength_of(guess) > 0;
}

void tunables_settle(struct kernel *kernel)
{
    kernel->has_idle_blocks = has_idle_blocks(kernel);
    struct tunable *guesses = kernel->tunables.items;
    size_t kept = 0;
    bool axis_is_taken[2] = {false, false};
    for (size_t first = 0, next; first < kernel->tunables.count; first = next) {
        struct tunable best = {0};
        for (next = first;
             next < kernel->tunables.count && guesses[next].name == guesses[first].name; next++) {
            bool clashes = (axis_is_taken[0] && rule_sets_block(guesses[next].rule, 0)) ||
                           (axis_is_taken[1] && rule_sets_block(guesses[next].rule, 1));
            if (!clashes && is_credible(kernel, &guesses[next]) &&
                is_better(kernel, &guesses[next], &best))
                best = guesses[next];
        }
        if (!best.name)
            continue;
        for (size_t axis = 0; axis < COUNT_OF(axis_is_taken); axis++)
            axis_is_taken[axis] |= rule_sets_block(best.rule, axis);
        guesses[kept++] = best;
    }
    kernel->tunables.count = kept;
}

size_t tunable_values(const struct tunable *tunable, int64_t values[16])
{
    static const int64_t threads[] = {32, 64, 96, 128, 192, 256, 384, 512, 768, 1024};
    int64_t current = tunable->current;
    const int64_t multiples[] = {current / 4, current / 2, current,
                                 2 * current, 4 * current, 8 * current};
    bool is_row = tunable->rule == RULE_BLOCK_X && current >= threads[0];
    const int64_t *choices = is_row ? threads : multiples;
    size_t count = 0;
    for (size_t i = 0; i < (is_row ? COUNT_OF(threads) : COUNT_OF(multiples)); i++) {
        bool is_higher = choices[i] > current;
        bool was_refuted = tunable->probes[is_higher] && !tunable->passes[is_higher];
        if (choices[i] && choices[i] != current && !was_refuted)
            values[count++] = choices[i];
    }
    return count;
}
