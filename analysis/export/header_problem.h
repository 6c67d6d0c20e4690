/* What the files that write one problem's part of a header share. */
#pragma once

#include "analysis/export/header.h"
#include "base/map.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* A parameter of any of the problem's variants. */
struct header_field {
    const char *name, *member, *macro;
    enum value_kind kind; /* that holds all its values */
};

struct header_problem {
    struct arena *arena;
    struct text *out;
    const struct shipped_problem *problem;
    bool unverified;          /* it holds what has not passed the battery too */
    const char *prefix;       /* in capitals */
    const char *name, *macro; /* identifiers, with the prefix */
    ARRAY(struct header_field) fields;
    const char **arguments, **size_macros; /* by size */
};

/* header_text.c */

const char *header_integer(struct arena *arena, int64_t integer);
/* 0 or "" if the configuration lacks the field. */
const char *header_value(struct arena *arena, const struct header_field *field,
                         struct config config);
const char *header_capitals(struct arena *arena, const char *identifier);
/* The stem and the name's letters and digits, numbered if `taken` has that in any case. */
const char *header_identifier(struct arena *arena, struct map *taken, const char *stem,
                              const char *name);

/* header_select.c */

void header_write_select(const struct header_problem *job);

/* header_macros.c */

/* Tells whether the place has a configuration of its own, and not only those of other places. */
bool header_has_leader(const struct shipped_problem *problem, size_t index);
/* Returns the place's candidate. A portable case's is the best of those that run most widely. */
size_t header_leader_of(const struct shipped_problem *problem, size_t index);
void header_write_macros(const struct header_problem *job, struct map *macros);
