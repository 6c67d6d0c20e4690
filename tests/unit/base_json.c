#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "base/json.h"
#include "unit.h"

static struct arena arena;
static struct error error;

static const struct json *parse(const char *text)
{
    return json_parse(&arena, (struct bytes){text, strlen(text)}, "f", &error);
}

TEST(numbers_keep_their_kind_and_digits)
{
    const struct json *list = parse("[1, 1.0, 9007199254740993, -9223372036854775808, 1e-7, NaN,"
                                    " -Infinity, 18446744073709551615]");
    assert_int_equal(list->count, 8);
    assert_int_equal(list->items[0].kind, JSON_INTEGER);
    assert_int_equal(list->items[1].kind, JSON_REAL);
    assert_true(list->items[2].integer == 9007199254740993);
    assert_true(list->items[3].integer == INT64_MIN);
    assert_true(list->items[4].real == 1e-7);
    assert_true(isnan(list->items[5].real));
    assert_true(list->items[6].real == -INFINITY);
    assert_int_equal(list->items[7].kind, JSON_REAL);
    assert_string_equal(list->items[7].string, "18446744073709551615");
}

TEST(comments_and_trailing_commas_keep_lines)
{
    const struct json *root =
        parse("\xef\xbb\xbf// \"one\r\n{/* two\r\n*/ \"a//\\\"\": \"/*x*/\",\r\n"
              "\"b\": [true,\nnull, {\"c\": 2,}, // c\n],\n} // end");
    assert_non_null(root);
    assert_string_equal(json_member(root, "a//\"")->string, "/*x*/");
    assert_int_equal(root->items[0].line, 3);
    assert_null(json_member(root, "B"));
    const struct json *c = json_member(&json_member(root, "b")->items[2], "c");
    assert_int_equal(c->line, 5);
    assert_true(json_number(c) == 2);
    struct text path = {0};
    json_path(&path, c);
    assert_string_equal(text_string(&path), "b[2].c");
    text_free(&path);
}

TEST(other_encodings_become_utf8)
{
    static const struct bytes inputs[] = {{"\xff\xfe\"\0\xe9\0\"\0", 8},
                                          {"\xfe\xff\0\"\0\xe9\0\"", 8},
                                          {" \0\"\0\xe9\0\"\0", 8},
                                          {"\"\xe9\"", 3},
                                          {"\"\xc3\xa9\"", 4}};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_string_equal(json_parse(&arena, inputs[i], "f", &error)->string, "\xc3\xa9");
    struct text text = {0};
    encoding_to_utf8(&text, (struct bytes){"\xff\xfe\x3d\xd8\x00\xde\x3d\xd8", 8});
    assert_string_equal(text_string(&text), "\xf0\x9f\x98\x80\xef\xbf\xbd");
    text_free(&text);
}

TEST(faults_are_named_with_their_line)
{
    static const char *const cases[][2] = {
        {"", "f:1: the text ends where a JSON value should be"},
        {"{}\nx", "f:2: expected the end of the text, not `x`"},
        {"{\"a\": 1\n\"b\": 2}", "f:2: expected ',' or '}', not `\"b\": 2}`"},
        {"{\"a\": 1,\n\"\\u0061\": 2}", "f:2: the key 'a' is given twice"},
        {"{'a': 1}", "f:1: expected a key in double quotes"},
        {"[,]", "f:1: expected a JSON value"},
        {"[True]", "f:1: expected a JSON value"},
        {"[010]", "f:1: expected a JSON value"},
        {"[1.]", "f:1: expected a JSON value"},
        {"[\"a\n\"]", "f:1: this string is not closed"},
        {"\"c:\\dir\"", "f:1: unknown escape"},
        {"\"\\", "f:1: unknown escape"},
        {"\"a\\u0000\"", "f:1: a string cannot hold a NUL"},
        {"\n\"\\ud800\"", "f:2: a \\u escape"},
        {"1\n/* open", "f:2: this comment is never closed"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(parse(cases[i][0]));
        assert_int_equal(error.kind, ERROR_INPUT);
        if (!string_starts_with(error.message, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], error.message);
    }
    assert_null(json_parse(&arena, (struct bytes){"[1]\0x", 5}, "f", &error));
}

TEST(nesting_is_limited)
{
    char text[2 * JSON_DEPTH_LIMIT + 3] = {0};
    for (size_t depth = JSON_DEPTH_LIMIT; depth <= JSON_DEPTH_LIMIT + 1; depth++) {
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        assert_int_equal(parse(text) != NULL, depth == JSON_DEPTH_LIMIT);
    }
}

TEST(wide_objects_are_read_and_checked)
{
    struct text text = {0};
    text_add(&text, "{");
    for (int i = 0; i < 100000; i++)
        text_printf(&text, "\"k%d\": %d,\n", i, i);
    const struct json *root = parse(arena_printf(&arena, "%s}", text.data));
    assert_int_equal(json_member(root, "k99999")->integer, 99999);
    assert_null(parse(arena_printf(&arena, "%s\"k7\": 0}", text.data)));
    assert_string_equal(error.message, "f:100001: the key 'k7' is given twice");
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_keep_their_kind_and_digits),
                                       cmocka_unit_test(comments_and_trailing_commas_keep_lines),
                                       cmocka_unit_test(other_encodings_become_utf8),
                                       cmocka_unit_test(faults_are_named_with_their_line),
                                       cmocka_unit_test(nesting_is_limited),
                                       cmocka_unit_test(wide_objects_are_read_and_checked)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
