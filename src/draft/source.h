/* A source file's outline: its tokens, functions and named constants. No preprocessor runs. A
 * #define is passed over if an #ifdef surely leaves it out; of the rest, the first counts. */
#pragma once

#include "base/map.h"
#include "core/device/device_info.h"
#include "core/problem/c_token.h"

enum { SOURCE_BYTE_LIMIT = 1 << 20, SOURCE_DEPTH_LIMIT = 64 };

/* The tokens from `from` up to `to`, which is not among them. */
struct span {
    size_t from, to;
};

struct word {
    struct c_token token; /* an operator such as += is one */
    size_t partner;       /* an opening bracket's closing one; else the word itself */
};

enum definition_kind {
    DEFINED_GUARDED,  /* under #ifndef */
    DEFINED_PLAINLY,  /* by a bare #define */
    DEFINED_CONSTANT, /* `const int NAME = 1;`, alone in its declaration */
    DEFINED_OTHERWISE,
    DEFINED_TEMPLATE,
    DEFINED_NOWHERE,
};

struct definition {
    const char *name;
    enum definition_kind kind;
    struct span whole, formals, body; /* only a function-like macro has formals */
    bool is_used;                     /* by the entry, or by what it uses */
};

/* A function or a declaration, at file scope. */
struct item {
    const char *name; /* a function's or a prototype's; else NULL */
    struct span whole, formals, body;
    bool is_used;
};

struct source {
    struct arena *arena;
    const char *path, *text;
    const char *saved; /* the file's own text, where `text` adds headers or is an outline */
    const char *missing_header; /* the first that was not found, as it is named; else NULL */
    size_t text_size, own_size; /* the headers beside the file follow its own text */
    enum language language;
    bool lacks_header;        /* one was not read, so any name may be defined there */
    ARRAY(struct word) words; /* the code, then each directive; a C_END follows each of those */
    size_t code_count;
    ARRAY(struct item) items;
    ARRAY(struct span) directives;
    ARRAY(struct definition) definitions;
    struct map definition_places;
};

/* Errors are ERROR_INPUT. The source needs source_close either way. */
int source_open(struct source *source, struct arena *arena, const char *path, struct error *error);
void source_close(struct source *source);
/* Appends a text file as UTF-8 with Unix line ends. */
int source_read_text(const char *path, struct text *out, struct error *error);

/* Whether the word is among `choices`, which spaces separate. */
bool word_is(const struct source *source, size_t at, const char *choices);
bool word_is_name(const struct source *source, size_t at);
const char *word_text(const struct source *source, size_t at);
bool word_is_own(const struct source *source, size_t at); /* and not a header's */
size_t word_line(const struct source *source, size_t at);
/* The next word outside the brackets that this one may open. */
size_t word_skip(const struct source *source, size_t at);
struct span word_inside(const struct source *source, size_t bracket);

/* These give span.to if there is none. The first two do not look inside brackets. */
size_t span_find(const struct source *source, struct span span, const char *choices);
size_t span_find_last(const struct source *source, struct span span, const char *choices);
size_t span_search(const struct source *source, struct span span, const char *choices);
bool span_has(const struct source *source, struct span span, const char *choices);
/* Takes what comes before the next separator from `rest`. */
struct span span_split(const struct source *source, struct span *rest, const char *separator);
/* False unless it is one integer literal, perhaps in parentheses. */
bool span_integer(const struct source *source, struct span span, int64_t *integer);

/* NULL if there is none. Valid until the next source_define. */
struct definition *source_definition(const struct source *source, size_t name);
void source_define(struct source *source, struct definition definition);
/* Gives C declarations of the bind(c) subroutines and the whole-number constants. */
const char *source_outline_fortran(struct arena *arena, const char *text);
/* Gives an OpenCL kernel for each entry, and the constants; NULL if lode could not launch one. */
const char *source_outline_wgsl(struct arena *arena, const char *text, struct error *error);
/* Fills in the items and definitions; source_open does. */
void source_outline(struct source *source);
