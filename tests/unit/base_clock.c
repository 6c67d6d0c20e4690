#include "base/clock.h"

#include "base/memory.h"
#include "unit.h"

struct duration_case {
    const char *text;
    double seconds;
};

TEST(durations_are_read_in_every_form)
{
    const struct duration_case cases[] = {{"500ms", 0.5}, {"90s", 90},      {"20m", 1200},
                                          {"2h", 7200},   {"1h30m", 5400},  {"1.5", 1.5},
                                          {"10:30", 630}, {"1:30:00", 5400}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds;
        assert_true(duration_parse(cases[i].text, &seconds));
        assert_true(seconds == cases[i].seconds);
    }
}

TEST(other_text_is_no_duration)
{
    const char *const cases[] = {"", "0", "-5s", "s", "5x", "1h30", "nan", "inf", "1:", "1:2:3:4"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds;
        if (duration_parse(cases[i], &seconds))
            fail_msg("'%s' was read as %g s", cases[i], seconds);
    }
}

TEST(durations_are_shown_in_a_fitting_unit)
{
    const struct duration_case cases[] = {{"12.30 us", 12.3e-6}, {"1.204 ms", 1.204e-3},
                                          {"41.0 s", 41},        {"3m05s", 185},
                                          {"1h00m", 3599.7},     {"2h10m", 7800}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(duration_format(cases[i].seconds).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_read_in_every_form),
        cmocka_unit_test(other_text_is_no_duration),
        cmocka_unit_test(durations_are_shown_in_a_fitting_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
