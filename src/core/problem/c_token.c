#include "core/problem/c_token.h"

#include <ctype.h>
#include <string.h>

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

size_t c_name_length(const char *text)
{
    size_t length = 0;
    while (!isdigit((unsigned char)*text) && in_name(text[length]))
        length++;
    return length;
}

bool c_mentions(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; length && (at = strstr(at, name)); at++)
        if ((at == text || !in_name(at[-1])) && !in_name(at[length]))
            return true;
    return false;
}

static size_t splice_length(const char *at)
{
    if (at[0] != '\\')
        return 0;
    return at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

static const char *skip_space(const char *at, bool *starts_line)
{
    for (;;) {
        if (splice_length(at)) {
            at += splice_length(at);
        } else if (isspace((unsigned char)*at)) {
            *starts_line |= *at++ == '\n';
        } else if (at[0] == '/' && at[1] == '/') {
            while (*at && *at != '\n')
                at += splice_length(at) ? splice_length(at) : 1;
        } else if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && (at[0] != '*' || at[1] != '/');)
                at++;
            at += *at ? 2 : 0;
        } else {
            return at;
        }
    }
}

/* Gives 0 for a quote that is not closed on its line, as in "#error can't". */
static size_t quoted_length(const char *at)
{
    for (size_t length = 1; at[length] && at[length] != '\n'; length++) {
        if (at[length] == at[0])
            return length + 1;
        length += at[length] == '\\' && at[length + 1];
    }
    return 0;
}

static struct c_token scan(const char *at, bool starts_line)
{
    at = skip_space(at, &starts_line);
    struct c_token token = {C_MARK, {at, 1}, starts_line};
    if (!*at) {
        token = (struct c_token){C_END, {at, 0}, true};
    } else if (c_name_length(at)) {
        token.kind = C_NAME;
        token.text.size = c_name_length(at);
    } else if (isdigit((unsigned char)*at)) {
        token.kind = C_NUMBER;
        while (in_name(at[token.text.size]) || at[token.text.size] == '.' ||
               (at[token.text.size] == '\'' && in_name(at[token.text.size + 1])))
            token.text.size++;
    } else if ((*at == '"' || *at == '\'') && quoted_length(at)) {
        token.kind = C_STRING;
        token.text.size = quoted_length(at);
    }
    return token;
}

struct c_token c_token_first(const char *text)
{
    return scan(text, true);
}

struct c_token c_token_next(struct c_token token)
{
    return scan(token.text.data + token.text.size, false);
}

bool c_token_is(struct c_token token, const char *text)
{
    return token.text.size == strlen(text) && memcmp(token.text.data, text, token.text.size) == 0;
}

bool c_uses(const char *text, const char *name)
{
    struct c_token token = c_token_first(text);
    while (token.kind != C_END && !c_token_is(token, name))
        token = c_token_next(token);
    return token.kind != C_END;
}
