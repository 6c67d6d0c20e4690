/* Reads the declarations at the top level of a WGSL source, and writes parameters into one. The
 * reader accepts any text, and leaves it to the compiler to say what is wrong. */
#pragma once

#include "core/problem/c_token.h"
#include "core/problem/problem.h"

struct wgsl_declaration {
    const char *name;
    const char *start, *end;       /* in the source; the start is that of its keyword */
    const char *name_end, *equals; /* the latter is NULL if it is given no value */
    bool is_constant;              /* it is a `const`, an `override` or an `alias` */
    bool is_resource, is_uniform, is_writable, is_workgroup;
    long group, binding;           /* -1 unless given as a number */
    const char *workgroup_size[3]; /* an entry's expressions; NULL for those left out */
    bool is_measured;              /* the source may ask for its arrayLength */
    bool is_used;                  /* see wgsl_mark_used */
};

struct wgsl_module {
    size_t count;
    struct wgsl_declaration *declarations;
};

/* WGSL's tokens are like C's, but its comments nest, and a backslash continues none of them. */
struct c_token wgsl_token_first(const char *at);
struct c_token wgsl_token_next(struct c_token token);

struct wgsl_module wgsl_read(struct arena *arena, const char *text);
/* Gives NULL if nothing has that name. */
struct wgsl_declaration *wgsl_find(const struct wgsl_module *module, const char *name);
/* Sets `is_used` on the entry and on all that it refers to, and clears it on the rest. */
void wgsl_mark_used(struct wgsl_module *module, const char *entry);
/* Says which of a launch's buffers a resource is bound to. It gives `buffer_count` for the scalars,
 * and -1 for nothing. The scalars follow the buffers, unless a used storage buffer has that
 * binding; they then take the binding of the first used uniform, and the buffers make way. */
long wgsl_argument_of(const struct wgsl_module *module, const struct wgsl_declaration *resource,
                      long buffer_count, bool has_scalars);
/* Prints the variant's source with its parameters. One that the source declares gets its value
 * there. The others are declared at the end, since WGSL's directives must come first and its
 * declarations hold in any order. Every line keeps its number. */
void wgsl_print_program(struct text *out, const struct variant *variant, struct config config);
