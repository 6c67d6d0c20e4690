#include "analysis/best/best.h"
#include "analysis/compare/regression.h"
#include "core/results/paired.h"
#include "run_fixture.h"

static struct arena arena;

static void confirm(struct run *run, int64_t block, double *samples, size_t count,
                    double replicates)
{
    struct outcome *outcome = &add_trial(run, 0, 1, block, stats_median(samples, count))->outcome;
    outcome->samples_ms = samples;
    outcome->sample_count = count;
    counters_put(&run->arena, &outcome->counters, COUNTER_REPLICATES, replicates);
}

static struct run *begin_run(void)
{
    struct run *run = run_create();
    add_setting_rows(run);
    add_trial(run, add_study(run, "plain", 1, 1), 0, 1, 1);
    return run;
}

TEST(the_finalist_that_wins_most_rounds_wins)
{
    struct run *run = begin_run();
    confirm(run, 1, (double[]){10, 10, 16, 20, 20}, 5, NAN);
    confirm(run, 2, (double[]){11, 11, 11, 22, 22}, 5, NAN);
    struct best best = best_list_of(&arena, run).items[0];
    assert_ptr_equal(best.winner, best.baseline);

    confirm(run, 3, (double[]){9, 9, 17, 18, 18}, 5, NAN);
    best = best_list_of(&arena, run).items[0];
    assert_true(best.winner->outcome.time_ms == 17);
    assert_true(best.speedup.estimate > 1.1);
    run_free(run);
    arena_free(&arena);
}

static enum change_kind change(double *old, double *new, size_t count, double replicates)
{
    struct run *before = begin_run(), *after = begin_run();
    confirm(before, 1, old, count, replicates);
    confirm(after, 1, new, count, replicates);
    enum change_kind kind = regressions_find(&arena, before, after, 0.02).items[0].kind;
    run_free(before);
    run_free(after);
    arena_free(&arena);
    return kind;
}

TEST(a_stray_sample_hides_no_regression)
{
    double old[] = {101, 102, 103, 104, 101, 106, 107};
    assert_int_equal(change(old, (double[]){201, 202, 203, 204, 101, 206, 207}, 7, NAN),
                     CHANGE_SLOWER);
    assert_int_equal(change(old, (double[]){131, 132, 133, 134, 101, 136, 137}, 7, NAN),
                     CHANGE_SLOWER);
}

TEST(a_change_like_that_between_replicates_is_no_regression_but_a_doubling_is)
{
    double old[] = {100, 110, 95, 105, 90, 100, 120, 98}, near[8], doubled[8];
    for (size_t i = 0; i < 8; i++) {
        near[i] = 1.2 * old[i];
        doubled[i] = 2 * old[i];
    }
    assert_int_equal(change(old, near, 8, 8), CHANGE_UNCERTAIN);
    assert_int_equal(change(old, doubled, 8, 8), CHANGE_SLOWER);
}

static struct run *steady_run(double *samples, double spread)
{
    struct run *run = begin_run();
    confirm(run, 1, samples, 4, 4);
    counters_put(&run->arena, &run->trials.items[1].outcome.counters, COUNTER_JOB_SPREAD, spread);
    return run;
}

TEST(steady_replicates_do_not_hide_the_spread_between_jobs)
{
    for (int spread = 0; spread <= 6; spread += 6) {
        struct run *before = steady_run((double[]){100, 100.1, 100.2, 100.3}, spread),
                   *after = steady_run((double[]){110, 110.1, 110.2, 110.3}, spread);
        assert_int_equal(best_list_of(&arena, before).items[0].time_ms.high > 110, spread > 0);
        assert_int_equal(regressions_find(&arena, before, after, 0.02).items[0].kind,
                         spread ? CHANGE_UNCERTAIN : CHANGE_SLOWER);
        run_free(before);
        run_free(after);
    }
    arena_free(&arena);
}

enum edit { SAME_CODE, OTHER_SOURCE, OTHER_HEADER, OTHER_CONFIG };

static enum change_kind change_on_a_guest(double *new, enum edit edit)
{
    struct run *before = steady_run((double[]){100, 100.1, 100.2, 100.3}, 6),
               *after = steady_run(new, 6);
    if (edit == OTHER_SOURCE)
        after->studies.items[0].identity = digest_named("edited");
    if (edit == OTHER_HEADER)
        run_add_input(after, &(struct input_row){.path = "/a.h", .digest = digest_named("a")});
    struct setting block = {string_intern("BLOCK"), value_integer(2)};
    for (size_t i = 0; i < 2 && edit == OTHER_CONFIG; i++)
        before->trials.items[i].config = (struct config){1, &block};
    enum change_kind kind = regressions_find(&arena, before, after, 0.02).items[0].kind;
    run_free(before);
    run_free(after);
    arena_free(&arena);
    return kind;
}

TEST(other_guests_that_slow_the_same_code_are_no_regression)
{
    double calm[] = {160, 161, 162, 163}, noisy[] = {220, 300, 310, 350};
    for (enum edit edit = SAME_CODE; edit <= OTHER_CONFIG; edit++) {
        enum change_kind expected = edit == SAME_CODE ? CHANGE_UNCERTAIN : CHANGE_SLOWER;
        assert_int_equal(change_on_a_guest(calm, edit), expected);
        assert_int_equal(change_on_a_guest(noisy, edit), expected);
    }
    assert_int_equal(change_on_a_guest((double[]){200, 201, 202, 203}, SAME_CODE), CHANGE_SLOWER);
}

TEST(unsteady_replicates_widen_the_spread_between_jobs)
{
    struct run *run = steady_run((double[]){50, 100, 100, 200}, 6);
    assert_int_equal((int)(100 * outcome_job_spread(&run->trials.items[1].outcome)), 56);
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_finalist_that_wins_most_rounds_wins),
        cmocka_unit_test(a_stray_sample_hides_no_regression),
        cmocka_unit_test(a_change_like_that_between_replicates_is_no_regression_but_a_doubling_is),
        cmocka_unit_test(other_guests_that_slow_the_same_code_are_no_regression),
        cmocka_unit_test(unsteady_replicates_widen_the_spread_between_jobs),
        cmocka_unit_test(steady_replicates_do_not_hide_the_spread_between_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
