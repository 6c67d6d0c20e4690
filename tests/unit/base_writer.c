#include "base/json_writer.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "unit.h"

TEST(commas_fall_only_between_values)
{
    struct text out = {0};
    struct json_writer json = {.out = &out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "empty");
    json_end_array(&json);
    json_begin_array(&json, "a\"b");
    json_put_integer(&json, NULL, INT64_MIN);
    json_put_real(&json, NULL, 2);
    json_put_real(&json, NULL, NAN);
    json_put_real(&json, NULL, -INFINITY);
    json_end_array(&json);
    json_put_boolean(&json, "flag", true);
    json_end_object(&json);
    assert_string_equal(
        text_string(&out),
        "{\"empty\": [], \"a\\\"b\": [-9223372036854775808, 2.0, null, null], \"flag\": true}");
    text_free(&out);
}

#define REPLACED "\xef\xbf\xbd"

TEST(any_bytes_make_a_valid_string)
{
    const char *const cases[][2] = {
        {"\\\n\t\r\x01", "\"\\\\\\n\\t\\u000d\\u0001\""},
        {"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\""},
        {"cut\xe2\x82", "\"cut" REPLACED REPLACED "\""},
        {"\xc0\xaf", "\"" REPLACED REPLACED "\""},                           /* overlong */
        {"\xed\xa0\x80", "\"" REPLACED REPLACED REPLACED "\""},              /* a surrogate */
        {"\xf4\x90\x80\x80", "\"" REPLACED REPLACED REPLACED REPLACED "\""}, /* past the end */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text out = {0};
        json_put_string(&(struct json_writer){.out = &out}, NULL, cases[i][0]);
        assert_string_equal(text_string(&out), cases[i][1]);
        text_free(&out);
    }
}

TEST(reals_read_back_exactly)
{
    struct random random = {1};
    struct text out = {0};
    for (int i = 0; i < 10000; i++) {
        double real = ldexp(random_normal(&random), (int)random_below(&random, 2000) - 1000);
        text_resize(&out, 0);
        json_put_real(&(struct json_writer){.out = &out}, NULL, real);
        assert_true(strtod(text_string(&out), NULL) == real);
    }
    text_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_fall_only_between_values),
        cmocka_unit_test(any_bytes_make_a_valid_string),
        cmocka_unit_test(reals_read_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
