/* Reads a WGSL type, through the aliases and structures that its module declares. */
#pragma once

#include "core/problem/wgsl.h"

/* A scalar, a vector and a matrix are all plain. */
enum wgsl_kind { WGSL_UNKNOWN, WGSL_PLAIN, WGSL_ATOMIC, WGSL_ARRAY, WGSL_STRUCTURE };

struct wgsl_type {
    enum wgsl_kind kind;
    struct bytes text;       /* as it is written */
    enum dtype number;       /* what a plain or atomic type is made of; a bool counts as uint32 */
    unsigned rows, columns;  /* of a plain or atomic type */
    unsigned alignment;      /* at least 1; takes no notice of @align */
    struct bytes count;      /* an array's expression; empty if the buffer decides it */
    struct wgsl_type *inner; /* an array's element, or a structure's first member */

    /* These are set in the member of a structure. */
    struct bytes name;
    bool has_attributes;
    struct wgsl_type *next;
};

/* Gives the type of a `var`. What cannot be read, or is too deep or too large, is unknown. */
struct wgsl_type *wgsl_type_of(struct arena *arena, const struct wgsl_module *module,
                               const struct wgsl_declaration *variable);
/* Prints a WGSL expression for the type's bytes. It takes no notice of @size and @align, and counts
 * nothing for what is unknown, so it never gives too much. */
void wgsl_print_size(struct text *out, const struct wgsl_type *type);
