/* A problem in memory: its sizes, its arguments, a reference, and the variants to tune.
 *
 * src/core/load fills these structures, which still hold expressions. workload.h evaluates the
 * arguments at one size, and program.h evaluates a variant at one configuration.
 *
 * A problem carries a snapshot of its file, its sources and their headers. Workers and later jobs
 * load the problem from that snapshot, so editing a source changes no running job. Data files are
 * too large for that: they stay where they are, and are known by their digest. */
#pragma once

#include "core/device/device_info.h"
#include "core/expr/expr.h"
#include "core/problem/dtype.h"
#include "core/problem/record.h"
#include "core/problem/tensor_map.h"
#include "core/problem/vendor.h"

struct snapshot_file {
    const char *path;     /* absolute */
    bool is_data;         /* then only the digest is kept */
    struct bytes content; /* UTF-8, followed by a NUL */
    struct digest digest;
};

/* files[0] is the problem file. */
struct snapshot {
    size_t count;
    struct snapshot_file *files;
};

void snapshot_wire(struct wire *wire, struct snapshot *snapshot);
/* The digest that a snapshot would now keep for this data file. Errors are ERROR_INPUT. */
int snapshot_digest_data(const char *path, struct digest *digest, struct error *error);
/* The same for a small file. A large one is known by its size and time, since every job would
 * otherwise read all of it. All zeros if it is no regular file, or cannot be read. */
struct digest snapshot_identify_file(const char *path);

enum access { ACCESS_IN, ACCESS_OUT, ACCESS_INOUT, ACCESS_SCRATCH, ACCESS_COUNT };
enum cache_policy { CACHE_AUTO, CACHE_COLD, CACHE_WARM, CACHE_POLICY_COUNT };
extern const char *const access_names[ACCESS_COUNT];
extern const char *const cache_policy_names[CACHE_POLICY_COUNT];

enum fill_kind {
    FILL_DEFAULT,
    FILL_UNIFORM,
    FILL_NORMAL,
    FILL_EXPRESSION,
    FILL_FILE,
    FILL_GENERATOR
};

/* Its expressions see the sizes; that of FILL_EXPRESSION sees `i` in the slot after them. */
struct fill {
    enum fill_kind kind;
    const struct expr *first, *second; /* low and high; mean and deviation; or the expression */
    const struct snapshot_file *file;
    const struct captured_kernel *captured; /* if the file lists captured launches; else NULL */
    uint32_t argument;                      /* then the index of the buffer that it fills */
    const struct variant *generator;        /* a Python function; else NULL */
    const char *dataset;                    /* in an HDF5 file; else NULL */
    const struct record_type
        *record; /* if the file holds these, of which `member` is wanted; else NULL */
    const struct record_member *member;
};

/* An element passes if |actual - expected| <= absolute + relative * |expected|. */
struct tolerance {
    bool given; /* else the checker derives one from the type and the data */
    double absolute, relative;
};

struct argument {
    const char *name;
    enum dtype type;
    const struct expr *value; /* a scalar's; else NULL */
    const struct expr *count; /* a buffer's; else NULL */
    enum access access;
    struct fill fill;
    const struct fill *expected; /* if the reference is given as data; else NULL */
    struct tolerance tolerance;
    const char *type_text;      /* the file's, where `type` is only that of its parts; else NULL */
    struct record_type *record; /* NULL if it is plain */
    bool is_member;             /* of a record; such arguments come last */
    bool is_local;              /* OpenCL's local memory; `formula` then gives its count */
    const char *formula;        /* if not NULL, `value` is a stand-in, and variants evaluate this */
};

static inline const char *argument_type_text(const struct argument *argument)
{
    return argument->type_text ? argument->type_text : dtype_names[argument->type];
}

/* An argument's formula, as one variant has compiled it. */
struct value_form {
    uint32_t index;
    const struct argument *argument;
    const struct expr *expr;
};

/* A constant-memory variable that is filled from an input buffer. */
struct symbol {
    const char *name;
    uint32_t argument;
};

/* One launch. A NULL block or grid dimension is 1, and NULL shared_bytes is 0. */
struct step {
    const char *entry; /* may be qualified, and a template-id that names parameters */
    const struct expr *block[3], *grid[3], *shared_bytes;
    bool cooperative;
    size_t argument_count;
    uint32_t *arguments;                 /* indices into the problem's, in the entry's order */
    struct tensor_map_form *tensor_maps; /* one for each argument; NULL if there is none */
};

/* NULL if that one of the step's arguments is passed as it is. */
static inline const struct tensor_map_form *step_tensor_map(const struct step *step, size_t place)
{
    return step->tensor_maps && step->tensor_maps[place].rank ? &step->tensor_maps[place] : NULL;
}

struct parameter {
    const char *name; /* interned */
    size_t count;
    struct value *values; /* distinct, in the file's order */
};

/* A variant, or a reference, which has no parameters. Its expressions use variant_slots. */
struct variant {
    const char *name;
    enum language language;
    const struct snapshot_file *source;
    size_t header_count, folder_count, option_count, symbol_count, step_count;
    const struct snapshot_file **headers; /* all that the source may include */
    const char **folders;                 /* to search for them; absolute */
    const char **options;                 /* for the compiler; no -I among them */
    struct symbol *symbols;
    struct step *steps;
    size_t scratch_count;
    struct argument
        *scratch; /* its own buffers, which steps number after the problem's arguments */
    size_t architecture_count;
    const char **architectures;          /* where it runs; everywhere if there are none */
    const struct snapshot_file *outside; /* lists what else the compiler reads; may be NULL */
    bool has_own_command;                /* its options begin with those of compile_commands.json */
    bool kernel_tuner_dialect;
    enum toolchain toolchain;
    size_t value_count;
    struct value_form *values;
    size_t edit_count;
    struct source_edit *edits;           /* by file, then by place; see edits.h */
    const struct expr *launch_bounds[2]; /* threads, and blocks; either may be NULL */
    const struct variant
        *ancestor; /* of a derived problem: the file's variant whose options it has */

    /* NULL for a kernel. Else it has no steps, and counts as C, since it runs host code. */
    const struct repository *repository;

    size_t parameter_count, constraint_count;
    struct parameter *parameters;
    const struct expr **constraints;
    struct config defaults; /* may name only some parameters, or none */
    size_t listed_count;    /* If this is not 0, the space has only these configurations. */
    struct config *listed;

    /* The identity covers all that decides a configuration's result: source, headers, options and
     * launches. It leaves out names, paths, constraints and the parameters' ranges. */
    struct digest identity;

    /* The loader finds these once, so that program_resolve need not read the sources. */
    struct digest build_identity; /* of the language, headers and options */
    const bool *launch_only;      /* for each parameter, whether it needs no macro; may be NULL */
    bool defines_block[3], defines_grid[3]; /* Kernel Tuner's block_size_x, grid_size_x, ... */
};

/* A class holds all that the coordinator must know about one kind of problem. */
struct problem_class {
    bool (*runs_on)(const struct variant *variant, enum backend backend);
    const char *no_device; /* explains why a variant runs nowhere; NULL to name its language */
    bool prefers_gpus;     /* A CPU is used only if no GPU will do. */
    const char *protocol;  /* names the way of timing, in stored results */
    /* A problem that reports its own metric is measured on a workload that lode does not see, in
     * caches that lode does not control. This is NULL if lode does the measuring. */
    const struct measure *(*own_metric)(const struct variant *variant, struct digest *workload);
    bool profiles_cpus, profiles_unasked;
    bool rebuilds; /* Timing a configuration again builds it again, since no cache holds it. */
    /* It may read what lode cannot see, so an earlier job's confirmation does not hold. */
    bool confirms_in_each_job;
    bool sets_own_rounds;  /* Only --time cuts its confirmation short. */
    int trials_to_confirm; /* A confirmation costs about this many trials, besides its launches. */
    double most_believable_gain; /* A model's variant that gains more is taken to skip its work. */
};

/* The kernels' protocol changes when their times stop being comparable with stored ones. */
#define TIMING_PROTOCOL "adaptive/1"
extern const struct problem_class kernel_class, task_class;

/* Gives the source for index 0, and the headers from 1 to header_count. */
static inline const struct snapshot_file *variant_file(const struct variant *variant, size_t index)
{
    return index ? variant->headers[index - 1] : variant->source;
}

/* Returns NULL if the variant has no header with that path. */
const struct snapshot_file *variant_header_at(const struct variant *variant, const char *path);

struct problem {
    const struct problem_class *class;
    const char *name;
    const char *path; /* as the user gave it, for messages */
    struct snapshot snapshot;
    size_t size_count, size_constraint_count, argument_count, variant_count, note_count;
    struct config *sizes; /* at least one, perhaps empty; all have the same names, in one order */
    const struct expr **size_constraints;
    struct argument *arguments;
    const struct variant *reference;  /* NULL if it is given as data, or there is none */
    const struct vendor_form *vendor; /* NULL if not declared */
    const struct expr *flops, *bytes; /* NULL if not declared */
    enum cache_policy cache_policy;
    struct variant *variants;
    const struct captured_kernel *capture; /* NULL unless `lode capture` wrote it; see captured.h */
    const struct repository *repository;   /* NULL unless it has that form; see repository.h */
    uint64_t budget;                       /* a T1 file's; 0 if none */
    const struct json *task; /* describes a suite's task, as core/load/task.c reads it; else NULL */
    const char **notes;      /* how the file was understood, for the user */
    /* What its children get besides the usual: patterns of variables' names, and paths. */
    size_t variable_count, readable_count;
    const char **variables, **readable;
    struct arena arena;
};

void problem_free(struct problem *problem);

/* False if results can only be compared with the baseline's. */
bool problem_has_reference(const struct problem *problem);

/* Host code can make system calls. A threaded variant may use all the cores of a CPU. */
bool variant_is_host_code(const struct variant *variant);
bool variant_is_threaded(const struct variant *variant);
/* An export that needs such an option cannot be written. */
bool variant_has_secret_option(const struct variant *variant);
/* Tells whether the reference runs the variant's own entry from the variant's own files. */
bool variant_is_own_reference(const struct problem *problem, const struct variant *variant);

/* Whether the variant's `architectures` allow this one, as in "sm_90" or "gfx942:xnack-". */
bool variant_suits(const struct variant *variant, const char *architecture);
/* As in "sm_90, gfx9*". */
const char *variant_architectures_text(struct arena *arena, const struct variant *variant);

/* Names the compiling of the variant and of the problem's reference for one class of device. All
 * sizes share it. A run keeps the files that the compilers read under this name. */
struct digest variant_compilation(const struct problem *problem, const struct variant *variant,
                                  const struct device_info *device);

enum { SOURCE_DIGEST_LENGTH = 16 };
/* The start of its identity, by which results from outside lode tell which source they are of. */
const char *variant_source_digest(struct arena *arena, const struct variant *variant);

/* Whether an option holds ${NAME}. */
bool variant_options_use(const struct variant *variant, const char *name);

/* NULL if it has none of that name. */
const struct variant *problem_variant(const struct problem *problem, const char *name);

/* The names by which expressions know the device's limits. */
enum { LIMIT_NAME_COUNT = 4 };
extern const char *const limit_names[LIMIT_NAME_COUNT];

/* The slots of a variant's expressions: the size's values, the device's limits, then the
 * parameters, from `first_parameter` on. */
struct variant_slots {
    struct value *values;
    size_t first_parameter, count;
};

/* `config` may be empty, for a caller that fills the parameters' slots itself. */
struct variant_slots variant_slots(struct arena *arena, const struct variant *variant,
                                   struct config size, const struct device_limits *limits,
                                   struct config config);

/* The launch that a size of a captured problem names; SIZE_MAX if it names none. */
size_t captured_launch_index(const struct captured_kernel *kernel, struct config size);

/* Whether one of the arguments that the variant passes depends on this slot. */
bool variant_values_use(const struct variant *variant, size_t slot);
/* The number of arguments that the file lists, which leaves out members. */
size_t problem_listed_count(const struct problem *problem);
/* Returns what one of a step's `arguments` stands for. */
const struct argument *variant_argument(const struct problem *problem,
                                        const struct variant *variant, uint32_t index);
bool argument_is_output(const struct argument *argument);
/* Gives -1 if no argument has that name. */
int argument_index(const struct problem *problem, const char *name);
/* NULL if there is none. */
const struct parameter *variant_parameter(const struct variant *variant, const char *name);
