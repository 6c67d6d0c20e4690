/* Measures what choosing costs: the processor time of one ask and one tell, and the peak memory,
 * for each adaptive strategy on a synthetic kernel. Each case runs in a process of its own.
 *
 * Usage: bench-choose [STRATEGY] */
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/process.h"
#include "search/strategy.h"

enum { MOST_PARAMETERS = 12, VALUES = 10, IN_FLIGHT = 16, WINDOW = 100, FEW = 200, MANY = 10000 };
enum { SOURCES = 4, SOURCE_TRIALS = 200 };

struct scenario {
    const char *name;
    size_t parameters;
    bool coupled; /* by a constraint over all parameters, which makes the space too hard to count */
    bool warm;
    bool resumed; /* all but the last WINDOW results are told before the first ask */
};

static const struct scenario scenarios[] = {
    {"10^5", 5, false, false, false},
    {"10^12", 12, false, false, false},
    {"10^12, uncounted", 12, true, false, false},
    {"10^12, 4 sources", 12, false, true, false},
    {"10^12, resumed", 12, false, false, true},
};

static double processor_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static struct space *make_space(struct arena *arena, const struct scenario *scenario,
                                struct error *error)
{
    struct variant *variant = arena_new(arena, 1, sizeof *variant);
    struct config none = {0};
    size_t first = variant_slots(arena, variant, none, &typical_device_limits, none).count;
    const char **names = arena_new(arena, first + scenario->parameters, sizeof *names);
    for (size_t i = 0; i < first; i++)
        names[i] = "";
    struct value *values = arena_new(arena, VALUES, sizeof *values);
    for (int i = 0; i < VALUES; i++)
        values[i] = value_integer(i + 1);
    variant->name = "synthetic";
    variant->parameter_count = scenario->parameters;
    variant->parameters = arena_new(arena, scenario->parameters, sizeof *variant->parameters);
    const char *sum = "0";
    for (size_t i = 0; i < scenario->parameters; i++) {
        names[first + i] = string_intern(arena_printf(arena, "P%zu", i));
        variant->parameters[i] = (struct parameter){names[first + i], VALUES, values};
        sum = arena_printf(arena, "%s + P%zu", sum, i);
    }
    if (scenario->coupled) {
        struct expr_scope scope = {.count = first + scenario->parameters, .names = names};
        variant->constraints = arena_new(arena, 1, sizeof *variant->constraints);
        variant->constraints[variant->constraint_count++] =
            expr_compile(arena, arena_printf(arena, "(%s) %% 3 != 0", sum), scope, error);
        if (!variant->constraints[0])
            return NULL;
    }
    return space_create(variant, none, &typical_device_limits, error);
}

/* A rough bowl, in which one point in sixteen fails. */
static struct outcome measure(const struct space *space, const uint32_t *point, size_t device)
{
    uint64_t hash = device;
    double time_ms = 1;
    for (size_t i = 0; i < space_dimensions(space); i++) {
        time_ms += pow((double)point[i] - (double)((3 * i + device) % VALUES), 2) / 50;
        hash = random_mix(hash + point[i] + 1);
    }
    if (hash % 16 == 0)
        return outcome_of(STATUS_LAUNCH_ERROR, STAGE_RUN, "failed");
    struct outcome outcome = outcome_of(STATUS_OK, STAGE_NONE, "");
    outcome.time_ms = time_ms * (1 + (double)(hash % 101) / 1000);
    return outcome;
}

static void warm_start(struct arena *arena, struct strategy *strategy, struct space *space)
{
    struct history sources[SOURCES];
    struct random random = {1};
    uint32_t point[MOST_PARAMETERS];
    for (size_t s = 0; s < SOURCES; s++) {
        struct observation *items = arena_new(arena, SOURCE_TRIALS, sizeof *items);
        for (size_t i = 0; i < SOURCE_TRIALS && space_sample(space, &random, point); i++)
            items[i] = (struct observation){space_config(arena, space, point),
                                            measure(space, point, 1 + s % 2).time_ms};
        sources[s] = (struct history){SOURCE_TRIALS, items};
    }
    strategy_warm_start(strategy, sources, SOURCES);
}

/* Gives how many results were told. */
static size_t resume(struct strategy *strategy, struct space *space)
{
    struct random random = {2};
    uint32_t point[MOST_PARAMETERS];
    size_t told = 0;
    for (; told < MANY - WINDOW && space_sample(space, &random, point); told++) {
        struct outcome outcome = measure(space, point, 0);
        strategy_tell(strategy, point, &outcome);
    }
    return told;
}

static int run_case(const char *name, const struct scenario *scenario, struct error *error)
{
    struct arena arena = {0};
    struct space *space = make_space(&arena, scenario, error);
    if (!space)
        return -1;
    struct strategy *strategy = strategy_create(name, &(struct strategy_setup){space, 1, 0});
    if (!strategy)
        return error_set(error, ERROR_INPUT, "there is no strategy '%s'", name);
    if (scenario->warm)
        warm_start(&arena, strategy, space);

    uint32_t flying[IN_FLIGHT][MOST_PARAMETERS];
    size_t first = scenario->resumed ? resume(strategy, space) : 0;
    double few_ms = scenario->resumed ? NAN : 0, many_ms = 0, worst_ms = 0;
    for (size_t trial = first; trial < MANY; trial++) {
        uint32_t *point = flying[trial % IN_FLIGHT];
        double start = processor_ms();
        if (trial >= first + IN_FLIGHT) {
            struct outcome outcome = measure(space, point, 0);
            strategy_tell(strategy, point, &outcome);
        }
        if (!strategy_ask(strategy, point))
            return error_set(error, ERROR_FAILED, "%s ran out after %zu trials", name, trial);
        double spent_ms = processor_ms() - start;
        worst_ms = fmax(worst_ms, spent_ms);
        few_ms += trial >= FEW - WINDOW / 2 && trial < FEW + WINDOW / 2 ? spent_ms / WINDOW : 0;
        many_ms += trial >= MANY - WINDOW ? spent_ms / WINDOW : 0;
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("| %s | %s | %.3f | %.3f | %.1f | %.0f |\n", name, scenario->name, few_ms, many_ms,
           worst_ms, (double)usage.ru_maxrss / 1024);
    strategy_free(strategy);
    space_free(space);
    arena_free(&arena);
    return 0;
}

static bool run_apart(const char *name, const struct scenario *scenario)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        struct error error;
        int status = run_case(name, scenario, &error);
        if (status != 0)
            fprintf(stderr, "bench-choose: %s\n", error.message);
        exit(status != 0);
    }
    return child > 0 && process_wait(child) == 0;
}

int main(int argc, char **argv)
{
    const char *adaptive[] = {"bayes", "genetic", "annealing", "descent"};
    printf("Milliseconds for one ask and one tell, with %d in flight; means are over %d trials.\n\n"
           "| Strategy | Space | At %d results | At %d | Worst | Peak MB |\n"
           "|---|---|---|---|---|---|\n",
           IN_FLIGHT, WINDOW, FEW, MANY);
    for (size_t i = 0; i < (argc > 1 ? 1 : COUNT_OF(adaptive)); i++)
        for (size_t s = 0; s < COUNT_OF(scenarios); s++)
            if (!run_apart(argc > 1 ? argv[1] : adaptive[i], &scenarios[s]))
                return 1;
    return 0;
}
