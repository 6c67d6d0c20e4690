/* A launch that was saved from a running application: its shape, the bytes of its parameters, the
 * device memory that it reached, and its module's variables.
 *
 * The memory is a list of segments in one data file. Each segment belongs to one of the problem's
 * buffers, so that replay checks and times it like any other. Replay puts the buffers at new
 * addresses, and rewrites the pointers that led into them.
 *
 * The injected library compiles captured.c too, so it uses only src/base. */
#pragma once

#include "base/wire.h"

struct launch_shape {
    uint32_t grid[3], block[3], shared_bytes;
};

struct parameter_place {
    uint32_t offset, size; /* in the parameters' bytes */
};

struct segment {
    uint64_t address, size; /* in the application */
    uint64_t before, after; /* offsets in the data file; `after` is 0 if nothing changed */
    uint32_t argument;      /* the buffer that holds it */
    uint64_t offset;        /* within that buffer */
    bool holds_pointers;
};

/* A __constant__ or __device__ variable. */
struct captured_variable {
    const char *name;     /* as linked */
    struct bytes content; /* empty if it is large, or the driver did not give it */
    bool is_constant;     /* it is __constant__ */
};

/* What one byte of the parameters says about a launch's kind. */
enum {
    ROLE_EXACT = 'x',   /* it must be equal */
    ROLE_FREE = '-',    /* it is a real number, padding, or the rest of a pointer */
    ROLE_POINTER = 'p', /* a pointer starts here */
    ROLE_REAL = 'r',    /* of a variable: it seems to be a real number */
};

/* What a kernel's signature says of a parameter. */
enum parameter_class {
    CLASS_INTEGER = 'i',
    CLASS_REAL = 'r',
    CLASS_STRUCTURE = 's',      /* by value, or of a type that is not known */
    CLASS_REAL_POINTER = 'R',   /* to floating-point numbers */
    CLASS_PLAIN_POINTER = 'P',  /* to integers, or void */
    CLASS_OBJECT_POINTER = 'S', /* to structures or pointers */
};

struct captured_launch {
    struct launch_shape shape;
    bool is_cooperative;
    struct bytes values; /* of the parameters */
    const char *roles;   /* one for each byte of `values` */
    size_t parameter_count, segment_count, variable_count;
    struct parameter_place *parameters;
    struct segment *segments; /* by rising address */
    struct captured_variable *variables;
};

/* What a captured problem has in place of fills. The size named `launch` indexes the launches. */
struct captured_kernel {
    const char *symbol; /* as linked in the application */
    uint64_t code_hash; /* of the application's machine code for it */
    size_t launch_count;
    struct captured_launch *launches;
    const struct snapshot_file **files; /* the data of each launch */
};

#define CAPTURED_LAUNCH_SIZE "launch"

void captured_launch_wire(struct wire *wire, struct captured_launch *launch);
bool launch_shapes_equal(const struct launch_shape *a, const struct launch_shape *b);

/* Whether a launch with these parameters is of the saved one's kind. It is if its shape and its
 * integers are the same, and its pointers are null, aligned and equal to each other alike. */
bool captured_launch_is_like(const struct captured_launch *saved, const struct launch_shape *shape,
                             struct bytes values);

/* Frees in `roles` each member of a structure that is another real number in `values` than in the
 * saved launch. `classes` has a parameter_class for each parameter. */
void captured_free_changing_reals(const struct captured_launch *saved, const char *classes,
                                  const char *values, char *roles);

/* The segment that holds the address, or else ends at it; NULL if there is none. */
const struct segment *captured_segment_at(const struct captured_launch *launch, uint64_t address);
/* In bytes; 0 if the launch has nothing in that buffer. */
uint64_t captured_argument_size(const struct captured_launch *launch, size_t argument);

/* Whether a parameter that `lode capture` proposes only steers the compiler. */
static inline bool captured_steers_compiler(const char *parameter)
{
    return string_matches_any(parameter, "LODE_MIN_BLOCKS LODE_REGISTERS LODE_OPTION", false);
}

/* The eight bytes at that place, which need not be aligned. */
static inline uint64_t word_at(const char *bytes)
{
    uint64_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}
