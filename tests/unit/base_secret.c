#include "base/secret/secret.h"
#include "unit.h"

TEST(secrets_are_hidden_in_the_forms_that_settings_and_scripts_have)
{
    const char *const cases[][2] = {
        {"[db]\npassword = MadeUp77aa\r\n", "[db]\npassword = [hidden]\r\n"},
        {"api_key = 3f9a1c77aa0b4e8d", "api_key = [hidden]"},
        {"token = 3f9a1c77aa0b4e8d92\n", "token = [hidden]\n"},
        {"password: MadeUpWords", "password: [hidden]"},
        {"curl -s -u 'me:made-up' localhost", "curl -s -u 'me:[hidden]' localhost"},
        {"https://me:made-up@localhost/", "https://me:[hidden]@localhost/"},
        {"https://localhost/t/me-3f9a1c77-aa0b-4e8d/x", "https://localhost/t/[hidden]/x"}};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(secret_redact(&arena, cases[i][0]), cases[i][1]);
    arena_free(&arena);
}

TEST(code_is_left_alone)
{
    const char *const cases[] = {
        "password = args.password2\n",   "password = read_password2()\n",
        "password = given_password\n",   "eos_token = gpt2_end_of_text\n",
        "int token = tokens_b2_t0;\n",   "curl -u me:$PASSWORD localhost",
        "docker run -u 1000:1000 image", "https://localhost/t/cuda-12-4-is-slow-on-h100/123"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (secret_is_in(cases[i]))
            fail_msg("'%s' was taken for a secret", cases[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_hidden_in_the_forms_that_settings_and_scripts_have),
        cmocka_unit_test(code_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
