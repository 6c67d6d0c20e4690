/* Literals and identifiers that mean the same to every C and C++ compiler. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "analysis/export/header_problem.h"

static const char *finish(struct arena *arena, struct text *text)
{
    const char *kept = arena_string(arena, text_string(text));
    text_free(text);
    return kept;
}

const char *header_string(struct arena *arena, const char *string)
{
    struct text out = {0};
    text_add(&out, "\"");
    for (const char *at = string; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool delimits = byte == '*' && (at[1] == '/' || (at > string && at[-1] == '/'));
        if (byte < ' ' || byte > '~' || delimits)
            text_printf(&out, "\\%03o", byte);
        else
            text_printf(&out, strchr("\"\\?", byte) ? "\\%c" : "%c", byte);
    }
    text_add(&out, "\"");
    return finish(arena, &out);
}

const char *header_integer(struct arena *arena, int64_t integer)
{
    return integer == INT64_MIN ? "INT64_MIN" : arena_printf(arena, "%" PRId64, integer);
}

const char *header_value(struct arena *arena, const struct header_field *field,
                         struct config config)
{
    const struct value *found = config_find(config, field->name);
    if (!found)
        return field->kind == VALUE_STRING ? "\"\"" : "0";
    struct value value = found->kind == VALUE_BOOLEAN ? value_integer(found->integer) : *found;
    if (field->kind == VALUE_INTEGER)
        return header_integer(arena, value.integer);
    double real = value_number(value);
    if (field->kind == VALUE_REAL && !isfinite(real))
        return isnan(real) ? "NAN" : real > 0 ? "HUGE_VAL" : "-HUGE_VAL";
    struct text text = {0};
    value_print(&text, field->kind == VALUE_REAL ? value_real(real) : value);
    const char *printed = finish(arena, &text);
    return field->kind == VALUE_REAL ? printed : header_string(arena, printed);
}

const char *header_capitals(struct arena *arena, const char *identifier)
{
    char *capitals = arena_string(arena, identifier);
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return capitals;
}

const char *header_identifier(struct arena *arena, struct map *taken, const char *stem,
                              const char *name)
{
    struct text text = {0};
    text_add(&text, stem);
    /* Never two underscores together, which C++ reserves. */
    for (bool gap = true; *name; name++) {
        bool kept = (unsigned char)*name < 128 && isalnum((unsigned char)*name);
        if (kept)
            text_printf(&text, gap ? "_%c" : "%c", *name);
        gap = !kept;
    }
    if (text.size == strlen(stem))
        text_add(&text, "_0");
    const char *base = finish(arena, &text), *identifier = base;
    for (int copy = 2;; copy++) {
        bool added;
        map_entry(taken, header_capitals(arena, identifier), strlen(identifier), &added);
        if (added)
            return identifier;
        identifier = arena_printf(arena, "%s_%d", base, copy);
    }
}

void header_write_integers(struct text *out, const int64_t *integers, size_t count)
{
    struct arena arena = {0};
    for (size_t i = 0; i < count; i++)
        text_printf(out, "%s%s,", i % 24 ? " " : "\n        ", header_integer(&arena, integers[i]));
    arena_free(&arena);
}
