/* kernel.c            chooses the entry, and runs the rest in this order:
 * kernel_parameters.c macros and template parameters
 * kernel_arguments.c  the signature
 * kernel_structure.c  structures among the arguments
 * kernel_hidden.c     variables outside the kernel, and threads that work together
 * kernel_walk.c       the body's statements: guards, loops and accesses
 * kernel_evaluate.c   its integer expressions, as sums
 * kernel_call.c       the host's launch
 * kernel_launch.c     the block and the grid
 * kernel_counts.c     each buffer's count and each size's value
 * kernel_bound.c      an index's greatest value; printing sums
 * kernel_write.c      the problem file */
#pragma once

#include "core/problem/dtype.h"
#include "draft/kernel.h"
#include "draft/sum.h"

enum { AXES = 3, OPERAND_LIMIT = 64, NO_BUFFER = -1 };
enum { PROVISIONAL_SIZE = 1024 }; /* every size's value while bounds are compared */
/* Each is the first of three atoms, one for each axis. */
enum {
    THREAD_INDEX = 1,
    BLOCK_INDEX = 4,
    BLOCK_EXTENT = 7,
    GRID_EXTENT = 10,
    FIRST_FREE_ATOM = 13
};

enum atom_kind {
    ATOM_VARYING,   /* between threads or iterations; taken to be at least 0 */
    ATOM_LAUNCH,    /* an extent, until it is decided */
    ATOM_SIZE,      /* an integer argument, or a size that only the counts need */
    ATOM_PARAMETER, /* to be tuned */
    ATOM_FIXED,     /* printed as its value */
};

struct atom {
    enum atom_kind kind;
    const char *name;
    double value, most;           /* at present; a parameter's limit, or 0 */
    struct sum limit;             /* a varying one lies below this; 0 if nothing is known */
    bool is_tiled;                /* the limit is a quotient, exact only if it divides */
    struct sum dividend, divisor; /* if it is a quotient; else 0 */
    int loaded_from;              /* the buffer whose element it is, or NO_BUFFER */
    enum definition_kind origin;
    bool is_defined; /* by the source, so `origin` holds */
};

/* left < limit, where only the left varies. A list runs from the innermost guard outwards. */
struct fact {
    struct sum left, limit;
    const struct fact *next;
};

/* A variable's value: an integer, or an offset into a buffer. */
struct binding {
    const char *name;
    struct sum value;
    int buffer;
    const struct binding *next;
};

struct scope {
    const struct binding *bindings;
    const struct fact *facts;
    struct sum trips;  /* of the enclosing loops together */
    bool is_selective; /* some guard may leave elements out */
    bool in_loop;
};

struct use {
    int buffer;
    struct sum index;
    struct scope scope;
    bool writes;
    const struct use *next;
};

struct kernel_operand {
    const char *name;
    enum dtype type;
    int lanes; /* 4 for a float4 */
    bool is_buffer, is_const, is_local;
    bool is_shared; /* then it is no argument */
    bool is_symbol; /* a __constant__ variable, which the launch does not pass */
    bool is_boolean;
    struct span extents;                     /* as in `float a[n][m]` */
    const char *structure, *structure_value; /* as JSON; NULL for a number or a vector */
    bool has_integers, has_pointers;         /* among the structure's members */
    size_t members;                          /* of the structure, with those of inner ones */
    const char *unread_member;               /* the one for which it was refused; else NULL */
    bool is_read, is_written, is_partly_written, is_accumulated, escapes;
    size_t atom;         /* an integer scalar's */
    struct sum count;    /* 0 until it is known */
    struct sum fill_end; /* its values are indices below this; else 0 */
    const char *remark;
};

/* `size` must be a multiple of `divisor`. */
struct multiple {
    struct sum size, divisor;
    const struct multiple *next;
};

/* The first launch in the source. The spans are empty if there is none. */
struct kernel_call {
    struct span grid, block, arguments;
    bool takes_any_block; /* the function that launches is given it */
};

struct kernel {
    struct draft *draft;
    struct arena *arena;
    struct source *source;
    const struct item *function;
    struct span template_formals;

    size_t atom_count, operand_count;
    struct atom atoms[ATOM_LIMIT];
    struct kernel_operand operands[OPERAND_LIMIT];
    const struct use *uses;
    const struct fact *coverage; /* every guard and loop that involves a block's index */
    const struct multiple *multiples;
    bool reads[FIRST_FREE_ATOM], strides[AXES];
    int depth;
    long steps; /* bound the time that a pathological file takes */

    struct kernel_call call;
    int axes;
    struct sum block[AXES], grid[AXES], shared_bytes;
    const char *launch_remark;
    bool hides_launch; /* helpers or thread groups use it, so the body does not tell all */
    bool is_cooperative;
    bool has_guessed_value, has_guessed_shape;
};

/* ATOM_UNKNOWN once there is no room. */
size_t kernel_add_atom(struct kernel *kernel, enum atom_kind kind, const char *name, double value);
size_t kernel_find_atom(const struct kernel *kernel, const char *name);
/* False if the file is too intricate to go deeper; else the caller decrements `depth` later. */
bool kernel_descend(struct kernel *kernel);
/* Whether some buffer's count depends on the atom. */
bool kernel_counts_have(const struct kernel *kernel, size_t atom);

void kernel_read_parameters(struct kernel *kernel);
/* Whether the parameter replaces a definition, which may lie under an #if. */
bool atom_is_redefined(const struct atom *atom);
void kernel_report_parameters(struct kernel *kernel);
/* With the parameters' names as template arguments, or their present values. */
const char *kernel_instance(struct kernel *kernel, bool at_present);

int kernel_read_arguments(struct kernel *kernel, struct scope *scope, struct error *error);
/* False if the words name no type that lode has. */
bool kernel_read_type(struct kernel *kernel, struct span words, struct kernel_operand *operand);
/* False unless they name a structure whose members all have such types. */
bool kernel_read_structure(struct kernel *kernel, struct span words,
                           struct kernel_operand *operand);
/* As JSON, for a value that is passed whole. */
const char *kernel_type_text(struct kernel *kernel, const struct kernel_operand *operand);
/* The product of extents such as `[4][N]`; 1 for none, and 0 if one is not known. */
struct sum kernel_array_count(struct kernel *kernel, struct span extents,
                              const struct scope *scope);
void kernel_read_variables(struct kernel *kernel, struct scope *scope);
void kernel_read_cooperation(struct kernel *kernel);
int kernel_decide_counts(struct kernel *kernel, struct error *error);
void kernel_decide_sizes(struct kernel *kernel);

void kernel_walk(struct kernel *kernel, struct span statements, struct scope *scope);

struct sum kernel_evaluate(struct kernel *kernel, struct span expression,
                           const struct scope *scope);
void scope_bind(struct kernel *kernel, struct scope *scope, const char *name, struct sum value,
                int buffer);
const struct binding *scope_find(const struct kernel *kernel, const struct scope *scope,
                                 size_t word);

void kernel_find_call(struct kernel *kernel);
/* One axis of a number or a dim3 in host code. */
struct sum kernel_evaluate_on_host(struct kernel *kernel, struct span span, int axis,
                                   const struct scope *scope);
/* In terms of the sizes and the decided block; 0 if it cannot be told. */
struct sum kernel_called_grid(struct kernel *kernel, int axis);
void kernel_decide_launch(struct kernel *kernel);

bool kernel_has_kind(const struct kernel *kernel, struct sum sum, enum atom_kind kind);
struct sum kernel_varying_part(struct kernel *kernel, struct sum sum);
/* The greatest value; it still varies if that cannot be told. */
struct sum kernel_bound(struct kernel *kernel, struct sum index, const struct fact *facts);
/* Gives the sum with the launch's extents in place of their atoms. */
struct sum kernel_settle(struct kernel *kernel, struct sum sum);
double kernel_value(const struct kernel *kernel, struct sum sum);
/* As an expression; with `at_present`, one that names no parameter. */
const char *kernel_print(struct kernel *kernel, struct sum sum, bool at_present);
