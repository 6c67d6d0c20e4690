#include "base/stats.h"

#include <math.h>

#include "base/memory.h"
#include "base/random.h"
#include "unit.h"

TEST(the_median_ignores_outliers)
{
    assert_true(isnan(stats_median(NULL, 0)));
    assert_true(stats_median((double[]){1e9, 1, 2}, 3) == 2);
    assert_true(stats_median((double[]){4, 1, 1e9, 2}, 4) == 3);
}

TEST(intervals_are_those_of_the_sign_test)
{
    double ranks[100];
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        ranks[i] = (double)i + 1;
    const struct {
        size_t count;
        double low, high;
    } cases[] = {{1, 1, 1}, {5, 1, 5}, {10, 2, 9}, {20, 6, 15}, {100, 40, 61}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct interval interval = stats_median_interval(ranks, cases[i].count, 0.95);
        assert_true(interval.low == cases[i].low && interval.high == cases[i].high);
    }
}

TEST(intervals_cover_the_median_of_skewed_samples)
{
    struct random random = {1};
    int covered = 0;
    for (int repeat = 0; repeat < 2000; repeat++) {
        double samples[31];
        for (size_t i = 0; i < COUNT_OF(samples); i++)
            samples[i] = exp(random_normal(&random));
        struct interval interval = stats_median_interval(samples, COUNT_OF(samples), 0.95);
        covered += interval.low <= 1 && interval.high >= 1;
    }
    assert_in_range(covered, 1900, 1980);
}

TEST(pairing_cancels_drift)
{
    const double slow[] = {2, 4, 8, 16}, fast[] = {1, 2, 4, 8};
    struct interval ratio = stats_paired_ratio(slow, fast, COUNT_OF(slow), 0.95);
    assert_true(ratio.low == 2 && ratio.estimate == 2 && ratio.high == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_median_ignores_outliers),
        cmocka_unit_test(intervals_are_those_of_the_sign_test),
        cmocka_unit_test(intervals_cover_the_median_of_skewed_samples),
        cmocka_unit_test(pairing_cancels_drift),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
