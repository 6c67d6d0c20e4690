/* Finds the names that `#include MACRO` may stand for. Conditionals are ignored, so each definition
 * of a macro is tried in turn. */
#pragma once

#include "base/map.h"
#include "core/problem/problem.h"

struct macro_definition {
    const char *text; /* as it follows "#define" */
    size_t earlier;   /* 1 + the index of another of that name; else 0 */
};

struct computed_include {
    const char *operand;
    const void *from;
};

struct computed_includes {
    const struct variant *variant; /* its options and parameters define macros too */
    struct arena arena;
    struct map macros;      /* from a name to 1 + the index of its latest definition */
    struct map definitions; /* their texts */
    ARRAY(struct macro_definition) defined;
    ARRAY(struct computed_include) list;
};

typedef void computed_visitor(void *context, const void *from, const char *name);

/* Notes the text's macros and computed includes. `from` is passed on to the visitor. */
void computed_includes_read(struct computed_includes *includes, const char *text, const void *from);
/* Reports each name that each include may stand for. */
void computed_includes_visit(struct computed_includes *includes, computed_visitor *visit,
                             void *context);
void computed_includes_free(struct computed_includes *includes);
