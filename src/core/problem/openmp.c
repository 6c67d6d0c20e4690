#include "core/problem/openmp.h"

#include <string.h>

#include "base/environment.h"
#include "core/problem/c_token.h"

/* A directive may also be the operand of _Pragma, or the argument of a macro that makes one. */
static bool has_c_directive(const char *text)
{
    for (struct c_token token = c_token_first(text); token.kind != C_END;
         token = c_token_next(token)) {
        if (!c_token_is(token, "pragma") && !c_token_is(token, "("))
            continue;
        struct c_token word = c_token_next(token);
        if (string_starts_with(word.text.data, "\"omp ") ||
            (c_token_is(word, "omp") && c_token_next(word).kind == C_NAME))
            return true;
    }
    return false;
}

bool openmp_is_in(const struct variant *variant)
{
    enum language language = variant->language;
    bool found = false;
    for (size_t i = 0; i <= variant->header_count && !found; i++) {
        const char *text = variant_file(variant, i)->content.data;
        if (language == LANGUAGE_FORTRAN)
            found = strcasestr(text, "!$omp");
        else if (language == LANGUAGE_C || language == LANGUAGE_CPP)
            found = strstr(text, "omp") && has_c_directive(text);
    }
    return found;
}

static bool is_choice(const char *option)
{
    return string_matches_any(option, "-[fq]*openmp* -mp -mp=*", false);
}

bool openmp_is_chosen(const struct variant *variant)
{
    bool found = false;
    for (size_t i = 0; i < variant->option_count; i++)
        found |= is_choice(variant->options[i]);
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const struct parameter *parameter = &variant->parameters[i];
        for (size_t v = 0; v < parameter->count; v++)
            found |= parameter->values[v].kind == VALUE_STRING &&
                     is_choice(parameter->values[v].string) &&
                     variant_options_use(variant, parameter->name);
    }
    return found;
}

bool openmp_is_enabled(const char *const *options, size_t count)
{
    bool is_enabled = false;
    for (size_t i = 0; i < count; i++)
        if (string_matches_any(options[i], "-fopenmp -fopenmp=* -fiopenmp -qopenmp -mp -mp=*",
                               false))
            is_enabled = true;
        else if (string_matches_any(options[i], "-[fq]no-openmp", false))
            is_enabled = false;
    return is_enabled;
}

int32_t openmp_thread_limit(void)
{
    static const char *const variables[] = {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT"};
    int32_t least = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = environment_text(variables[i]);
        long limit = value ? strtol(value, NULL, 10) : 0;
        if (limit > 0 && limit <= INT32_MAX && (!least || limit < least))
            least = (int32_t)limit;
    }
    return least;
}
