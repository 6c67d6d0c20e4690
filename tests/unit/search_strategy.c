/* What every strategy must do, whatever its algorithm. */
#include <string.h>

#include "base/map.h"
#include "search/strategy.h"
#include "search_fixture.h"

enum { IN_FLIGHT = 7 };

static struct strategy *create(struct fixture *f, const char *name, uint64_t seed, uint64_t budget)
{
    struct strategy *strategy =
        strategy_create(name, &(struct strategy_setup){f->space, seed, budget});
    assert_non_null(strategy);
    return strategy;
}

static void record(struct fixture *f, struct map *seen, const uint32_t *point)
{
    bool added;
    assert_true(space_contains(f->space, point));
    map_entry(seen, point, space_dimensions(f->space) * sizeof *point, &added);
    assert_true(added);
}

static void tell(struct strategy *strategy, const uint32_t *point, bool failed)
{
    struct outcome outcome = failed ? outcome_of(STATUS_CRASH, STAGE_RUN, "crashed")
                                    : outcome_of(STATUS_OK, STAGE_NONE, "");
    if (!failed)
        outcome.time_ms = 1.0 + point[0];
    outcome.compile_s = point[0] % 3 ? 0.5 * point[0] : 0;
    strategy_tell(strategy, point, &outcome);
}

/* Asks in batches and tells each batch backwards, with one result in `fail_every` a failure. */
static void drain(struct fixture *f, struct strategy *strategy, struct map *seen, size_t fail_every)
{
    uint32_t points[IN_FLIGHT][MOST_PARAMETERS] = {{0}};
    for (size_t asked = IN_FLIGHT; asked == IN_FLIGHT;) {
        for (asked = 0; asked < IN_FLIGHT && strategy_ask(strategy, points[asked]); asked++)
            record(f, seen, points[asked]);
        for (size_t i = asked; i-- > 0;)
            tell(strategy, points[i], (seen->count + i) % fail_every == 0);
    }
    assert_false(strategy_ask(strategy, f->point));
}

/* Consumes the fixture. */
static void check_each_point_comes_once(struct fixture *f, size_t valid, size_t fail_every)
{
    for (const char *const *name = strategy_names(); *name; name++) {
        struct strategy *strategy = create(f, *name, 1, 2 * valid);
        struct map seen = {0};
        drain(f, strategy, &seen, fail_every);
        assert_int_equal(seen.count, valid);
        map_free(&seen);
        strategy_free(strategy);
    }
    fixture_free(f);
}

static struct fixture *triangle(void)
{
    return fixture_create(LIST("range(10)", "['a', 'b']", "range(10)"), LIST("A < C"));
}

TEST(tiny_spaces)
{
    check_each_point_comes_once(fixture_create(NONE, NONE), 1, 3);
    check_each_point_comes_once(fixture_create(LIST("[1]", "[2]"), NONE), 1, 3);
    check_each_point_comes_once(fixture_create(LIST("[1]", "[2, 3]"), NONE), 2, 3);
    check_each_point_comes_once(fixture_create(LIST("range(9)", "range(9)"), LIST("A * B == 49")),
                                1, 3);
}

TEST(a_budget_beyond_the_space_tries_each_point_once)
{
    check_each_point_comes_once(triangle(), 90, 3);
    check_each_point_comes_once(fixture_uncountable(), 110, 3);
}

TEST(nothing_but_failures)
{
    check_each_point_comes_once(triangle(), 90, 1);
}

TEST(points_claimed_or_told_are_never_asked)
{
    struct fixture *f = triangle();
    for (const char *const *name = strategy_names(); *name; name++) {
        struct strategy *strategy = create(f, *name, 1, 40);
        struct map seen = {0};
        for (uint64_t index = 0; index < 90; index += 3) {
            space_point_at(f->space, index, f->point);
            record(f, &seen, f->point);
            if (index % 2)
                tell(strategy, f->point, index % 5 == 0);
            else
                assert_true(strategy_claim(strategy, f->point));
            assert_false(strategy_claim(strategy, f->point));
        }
        drain(f, strategy, &seen, 4);
        assert_int_equal(seen.count, 90);
        map_free(&seen);
        strategy_free(strategy);
    }
    fixture_free(f);
}

TEST(values_of_every_kind)
{
    check_each_point_comes_once(fixture_create(LIST("[1, 'x', 2.5, True]", "[False, True]", "['s']",
                                                    "[0.0, -1e300, 1e300]", "[0, -3, 2**62]"),
                                               NONE),
                                72, 5);
}

TEST(a_space_larger_than_the_model_is_finished)
{
    check_each_point_comes_once(fixture_create(LIST("range(40)", "range(10)"), NONE), 400, 4);
}

TEST(a_resumed_search_finishes_the_space)
{
    struct fixture *f = fixture_create(LIST("range(50)", "range(10)", "range(10)"), NONE);
    for (const char *const *name = strategy_names(); *name; name++) {
        struct strategy *strategy = create(f, *name, 1, 0);
        struct map seen = {0};
        for (uint64_t index = 0; index < 5000; index++) {
            if (index % 250 == 0)
                continue;
            space_point_at(f->space, index, f->point);
            record(f, &seen, f->point);
            tell(strategy, f->point, index % 7 == 0);
        }
        drain(f, strategy, &seen, 4);
        assert_int_equal(seen.count, 5000);
        map_free(&seen);
        strategy_free(strategy);
    }
    fixture_free(f);
}

TEST(sources_may_change_while_results_are_lost_or_missing)
{
    struct fixture *f = triangle();
    struct observation items[30];
    struct history sources[12];
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        space_point_at(f->space, 3 * i, f->point);
        items[i] = (struct observation){space_config(&f->arena, f->space, f->point), 40.0 - i};
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i] = (struct history){2 * i, items + i % 3};
    struct outcome lost = outcome_of(STATUS_INFRASTRUCTURE, STAGE_RUN, "the worker died");
    for (const char *const *name = strategy_names(); *name; name++) {
        struct strategy *strategy = create(f, *name, 1, 0);
        struct map seen = {0};
        while (strategy_ask(strategy, f->point)) {
            record(f, &seen, f->point);
            if (seen.count % 5 == 0)
                strategy_warm_start(strategy, sources, seen.count % 13);
            if (seen.count % 3 == 0)
                strategy_tell(strategy, f->point, &lost);
            if (seen.count % 2 == 0)
                tell(strategy, f->point, false);
        }
        assert_int_equal(seen.count, 90);
        map_free(&seen);
        strategy_free(strategy);
    }
    fixture_free(f);
}

TEST(only_adaptive_strategies_use_history_and_limit_flight)
{
    struct fixture *f = triangle();
    for (const char *const *name = strategy_names(); *name; name++) {
        struct strategy *strategy = create(f, *name, 1, 10);
        bool adaptive = strcmp(*name, "exhaustive") != 0 && strcmp(*name, "random") != 0;
        assert_int_equal(strategy_uses_history(strategy), adaptive);
        assert_int_equal(strategy_most_in_flight(strategy) < UINT64_MAX, adaptive);
        strategy_free(strategy);
    }
    fixture_free(f);
}

static bool ask_alike(struct fixture *f, const char *name, uint64_t seed, uint64_t other_seed)
{
    struct strategy *one = create(f, name, seed, 20), *other = create(f, name, other_seed, 20);
    uint32_t point[MOST_PARAMETERS] = {0};
    bool alike = true;
    for (int i = 0; i < 20; i++) {
        assert_true(strategy_ask(one, f->point) && strategy_ask(other, point));
        alike = alike && memcmp(point, f->point, sizeof point) == 0;
        tell(one, f->point, false);
        tell(other, point, false);
    }
    strategy_free(one);
    strategy_free(other);
    return alike;
}

TEST(the_seed_decides_the_order)
{
    struct fixture *f = triangle();
    for (const char *const *name = strategy_names(); *name; name++) {
        assert_true(ask_alike(f, *name, 5, 5));
        assert_int_equal(ask_alike(f, *name, 5, 6), strcmp(*name, "exhaustive") == 0);
    }
    fixture_free(f);
}

static bool auto_is_exhaustive(struct fixture *f, uint64_t budget)
{
    struct strategy *strategy = create(f, "auto", 0, budget);
    bool exhaustive = strcmp(strategy_name(strategy), "exhaustive") == 0;
    strategy_free(strategy);
    return exhaustive;
}

TEST(auto_is_exhaustive_when_it_can_finish)
{
    struct fixture *f = triangle();
    assert_true(auto_is_exhaustive(f, 0));
    assert_true(auto_is_exhaustive(f, 90));
    assert_false(auto_is_exhaustive(f, 89));
    assert_null(strategy_create("psychic", &(struct strategy_setup){.space = f->space}));
    fixture_free(f);
    f = fixture_create(LIST("range(201)"), NONE);
    assert_false(auto_is_exhaustive(f, 0));
    assert_true(auto_is_exhaustive(f, 201));
    fixture_free(f);
    f = fixture_uncountable();
    assert_false(auto_is_exhaustive(f, 0));
    fixture_free(f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiny_spaces),
        cmocka_unit_test(a_budget_beyond_the_space_tries_each_point_once),
        cmocka_unit_test(nothing_but_failures),
        cmocka_unit_test(points_claimed_or_told_are_never_asked),
        cmocka_unit_test(values_of_every_kind),
        cmocka_unit_test(a_space_larger_than_the_model_is_finished),
        cmocka_unit_test(a_resumed_search_finishes_the_space),
        cmocka_unit_test(sources_may_change_while_results_are_lost_or_missing),
        cmocka_unit_test(only_adaptive_strategies_use_history_and_limit_flight),
        cmocka_unit_test(the_seed_decides_the_order),
        cmocka_unit_test(auto_is_exhaustive_when_it_can_finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
