/* What the readers of native, T1 and repository files share. Private to this folder. */
#pragma once

#include "base/json.h"
#include "base/json_writer.h"
#include "base/map.h"
#include "core/load/load.h"
#include "core/problem/limits.h"
#include "core/problem/workload.h"

/* Where a file lies. The two differ once ".." has followed a symbolic link. */
struct location {
    const char *path;   /* absolute and lexically normal: its name in the snapshot */
    const char *origin; /* what to open */
};

struct loader {
    struct problem *problem;
    struct arena *arena; /* the problem's */
    struct arena scratch;
    struct error *error;
    enum problem_depth depth;
    bool frozen;              /* the snapshot stands in for the file system */
    bool derived_gets_openmp; /* false for a model's variant that release 0.1.0 stored */
    struct map files[2];      /* paths to places in the snapshot, for text and for data */
    const char **origins;     /* of the snapshot's files */
    ARRAY(const char *) notes;
    struct expr_meter outer_budget;
    size_t text_bytes, expression_bytes, parameter_values; /* so far, for their limits */
};

/* loader.c: typed reading. Each that fails leaves "FILE:LINE: KEY: CAUSE" in the loader's error. */

/* Puts the node's place before the error's message. */
struct error *loader_locate(struct loader *loader, const struct json *node);
#define loader_context(loader, node) error_failure(loader_locate((loader), (node)))
#define loader_fail(loader, node, ...)                                                             \
    (error_format((loader)->error, ERROR_INPUT, __VA_ARGS__), loader_context((loader), (node)))
#define loader_note(loader, ...)                                                                   \
    ARRAY_PUSH((loader)->notes, arena_printf((loader)->arena, __VA_ARGS__))

struct words {
    const char *const *items;
    size_t count;
};
#define WORDS(array) ((struct words){(array), COUNT_OF(array)})

/* The items of a list. Any other value is a list of one, and NULL an empty one. */
struct nodes {
    const struct json *items;
    size_t count;
};
struct nodes loader_list(const struct json *node);
/* NULL if the member is absent or null. */
const struct json *loader_optional(const struct json *object, const char *key);
const struct json *loader_required(struct loader *loader, const struct json *object,
                                   const char *key);

/* Fails if the list or object, which may be NULL, has more than `most` of `what`. */
int loader_limit(struct loader *loader, const struct json *node, size_t most, const char *what);

/* These take a NULL node as a failure already reported, so that they can wrap loader_required. */
int loader_kind(struct loader *loader, const struct json *node, enum json_kind kind);
/* An object with no other keys than these. */
int loader_keys(struct loader *loader, const struct json *node, struct words keys);
/* Not empty; the problem owns the copy. */
const char *loader_string(struct loader *loader, const struct json *node);
/* Reads a list of strings, or one string, or none if the node is NULL. */
int loader_strings(struct loader *loader, const struct json *node, const char ***strings,
                   size_t *count);
/* The index of the word, in any letter case; else -1. */
int loader_choice(struct loader *loader, const struct json *node, struct words choices);
/* A string's content, or a number or boolean as Python writes it. */
const char *loader_expr_text(struct loader *loader, const struct json *node);
/* `node` is what an error is blamed on. */
const struct expr *loader_compile(struct loader *loader, const struct json *node, const char *text,
                                  struct expr_scope scope);
const struct expr *loader_expr(struct loader *loader, const struct json *node,
                               struct expr_scope scope);
/* A finite number, or an expression that uses no names and gives one. */
int loader_number(struct loader *loader, const struct json *node, struct value *number);
/* Fails with "unknown WHAT 'WORD'", and the nearest known word or else all of them. */
int loader_unknown(struct loader *loader, const struct json *node, const char *what,
                   const char *word, struct words known);

/* loader_space.c: names, parameters and their scopes. */

struct expr_scope loader_size_scope(struct loader *loader);
struct expr_scope loader_fill_scope(struct loader *loader);
struct expr_scope loader_variant_scope(struct loader *loader, const struct variant *variant);
/* A C identifier that no device limit has. */
int loader_check_name(struct loader *loader, const struct json *node, const char *name);
/* Appends to the variant's parameters, which have room. */
int loader_add_parameter(struct loader *loader, struct variant *variant, const struct json *node,
                         const char *name, const struct json *values);
/* The parameter's value that the node stands for; NULL if there is none. */
const struct value *loader_find_value(struct loader *loader, const struct parameter *parameter,
                                      const struct json *node);

/* snapshot.c */

/* A derived problem keeps its version of a header under that header's path with this ending. */
#define EDITED_HEADER_ENDING ".lode-edited"

/* The result borrows the path and the content. */
struct snapshot_file snapshot_text_file(const char *path, struct bytes content);

void loader_open_snapshot(struct loader *loader, struct snapshot snapshot);
int loader_read_problem(struct loader *loader, const char *path);
struct location loader_location(struct loader *loader, const struct snapshot_file *file);
struct location location_folder(struct arena *arena, struct location file);
struct location location_join(struct arena *arena, struct location folder, const char *name);
/* `name` is relative to the problem file. */
struct location loader_resolve(struct loader *loader, const char *name);
bool loader_has_text(struct loader *loader, struct location location);
/* Keeps what was learnt outside the problem's files, as a file of the snapshot, and gives that
 * file. Nothing is added to a frozen snapshot, or if `text` is NULL; the result may then be NULL.
 */
const struct snapshot_file *loader_remember(struct loader *loader, const char *path,
                                            const char *text);
/* Takes the file into the snapshot, once. The error says no more than the path and the cause. */
const struct snapshot_file *loader_take(struct loader *loader, struct location location,
                                        bool is_data);
/* Adds a file that lode has written, unless the snapshot has one of that path. */
int loader_add_text(struct loader *loader, const char *path, struct bytes content);
/* Takes the file that a node names into the snapshot, and blames the node for an error. */
const struct snapshot_file *loader_file(struct loader *loader, const struct json *node,
                                        bool is_data);

/* loader_variant.c and loader_headers.c: what follows from a variant's sources. */

/* Either node may be NULL. */
int loader_options(struct loader *loader, struct variant *variant, const struct json *options,
                   const struct json *folders);
/* Sets the variant's headers, and hashes how they were found. */
int loader_find_headers(struct loader *loader, struct variant *variant, struct hasher *hasher);
/* Sets the variant's edits, by the `redefine` and `launch_bounds` of its node, and hashes them. */
int loader_find_edits(struct loader *loader, struct variant *variant, const struct json *node,
                      struct hasher *hasher);
/* Adds the options and folders that compile_commands.json has for the node's source. */
int loader_compile_commands(struct loader *loader, struct variant *variant,
                            const struct json *node);
/* Reads the source and its headers, and derives the rest. All else must have been set. */
int loader_finish_variant(struct loader *loader, struct variant *variant,
                          const struct json *source);

/* outside.c */

/* Extends the variant's build_identity by what its compiler reads outside the snapshot. */
int loader_cover_outside(struct loader *loader, struct variant *variant);
/* A digest of the values of the variables that the problem names in full; empty if none is set. */
const char *loader_named_variables(struct loader *loader);
/* Returns the list's digest, since a list may hold a secret; or an empty string for an empty list.
 */
const char *loader_digest_list(struct arena *arena, const char *list);

/* source_defaults.c: adds to the variant's defaults the values that its source has under #ifndef.
 */
void loader_take_source_defaults(struct loader *loader, struct variant *variant);

/* python_imports.c */

/* The path ends in a NUL. A result other than 0 ends the search. */
typedef int import_visitor(void *context, struct bytes path);
/* Reports every file that one of the source's imports could name. */
int python_find_imports(const char *source, import_visitor *visit, void *context);
/* Reports the absolute paths of the modules that the variant imports from outside the snapshot. */
void python_find_outside(const struct variant *variant, import_visitor *visit, void *context);
/* Report the files that Fortran's `include` lines name, and the .mod files of its `use` lines. */
int fortran_find_includes(const char *source, import_visitor *visit, void *context);
int fortran_find_modules(const char *source, import_visitor *visit, void *context);
/* A variant's list of outside things ends with lines that start so, if it has a compiler there. */
#define OUTSIDE_COMPILER "compiler "

/* load.c */

/* Tries the argument at every size. */
int loader_check_argument(struct loader *loader, const struct json *node,
                          const struct argument *argument);

/* task.c */

/* Returns the file that defines a task, if `path` is its folder; else `path`. */
const char *task_file_of(struct arena *arena, const char *path);
/* `root` is NULL if the file is no JSON. */
bool loader_names_task(const struct snapshot_file *file, const struct json *root);
int task_read(struct loader *loader, const struct json *root);

/* native_scratch.c */

int native_read_scratch(struct loader *loader, const struct json *node, struct variant *variant);
/* Returns the index by which a step passes the variant's buffer of that name; else -1. */
int native_scratch_index(const struct problem *problem, const struct variant *variant,
                         const struct json *name);
void scratch_describe(struct json_writer *json, const struct variant *variant);

/* derived_problem.c and variant_describe.c */

/* If the snapshot is a derived problem's, its variant replaces those that have been read. */
int derived_problem_read(struct loader *loader);
/* Leaves out the keys that `except`, which may be NULL, has. */
void step_describe(struct json_writer *json, const struct problem *problem,
                   const struct variant *variant, const struct step *step,
                   const struct json *except);
void launches_describe(struct json_writer *json, const struct problem *problem,
                       const struct variant *variant);
void symbols_describe(struct json_writer *json, const struct problem *problem,
                      const struct variant *variant);
void parameter_describe(struct json_writer *json, const struct parameter *parameter);

/* The readers of native, repository and T1 files. */

int native_read(struct loader *loader, const struct json *root);
int native_read_arguments(struct loader *loader, const struct json *root);
int native_read_variant(struct loader *loader, const struct json *node, bool is_reference,
                        struct variant *variant);
/* Leaves `tolerance` as it is if the object has none. */
int native_read_tolerance(struct loader *loader, const struct json *object,
                          struct tolerance *tolerance);
/* Reads the list of launches that `node` names, and makes it the fill of every argument. */
int captured_read(struct loader *loader, const struct json *node);
/* Settles the language of a Python source, and refuses the keys that do not apply to it. */
int native_read_python_keys(struct loader *loader, const struct json *node, bool is_reference,
                            struct variant *variant);
/* Reads a generator or a vendor's routine, which are written like a reference. NULL on failure. */
struct variant *native_read_function(struct loader *loader, const struct json *node);
int native_read_fill(struct loader *loader, const struct json *node, struct fill *fill);
/* Sets the argument's type, and its record if it has one. `elements` of that type make one of the
 * file's. */
int native_read_type(struct loader *loader, const struct json *node, bool by_value,
                     struct argument *argument, size_t *elements);
/* Adds an argument for each member, once all that the file lists have been read. */
int native_read_members(struct loader *loader, const struct json *node, struct argument *whole);
/* Sets a scalar's value, or its formula if that depends on a parameter. */
int native_read_value(struct loader *loader, const struct json *node, struct argument *argument);
/* Compiles the formulas of the arguments that the variant passes. A reference has no parameters,
 * and uses the defaults of `defaults_from`, which is otherwise NULL. */
int loader_compile_values(struct loader *loader, const struct json *node, struct variant *variant,
                          const struct variant *defaults_from);
/* Fails if the variant's language cannot take the argument. */
int loader_check_passed(struct loader *loader, const struct json *node,
                        const struct variant *variant, const struct argument *argument);
/* Compiles `factor` times the node's expression over the size. */
const struct expr *loader_multiple(struct loader *loader, const struct json *node, size_t factor);
int native_read_vendor(struct loader *loader, const struct json *node);
/* The index of the argument that the node names; else -1. */
int native_read_argument_name(struct loader *loader, const struct json *node);
/* Gives the index of its buffer; else -1. */
int native_read_tensor_map(struct loader *loader, const struct json *node,
                           const struct variant *variant, struct tensor_map_form *form);
void tensor_map_describe(struct json_writer *json, const struct tensor_map_form *form);
/* Parameters, constraints and defaults. */
int native_gather_parameters(struct loader *loader, const struct json *list,
                             struct variant *variant);
int native_read_configurations(struct loader *loader, const struct json *list,
                               struct variant *variant);
int native_read_space(struct loader *loader, const struct json *node, struct variant *variant);
int repository_read(struct loader *loader, const struct json *root);
int t1_read(struct loader *loader, const struct json *root);
/* Also sets the step's arguments and shared memory, and the variant's symbols. */
/* Once the source is read, drops or refuses the symbols that it does not declare. */
int t1_check_symbols(struct loader *loader, const struct json *kernel, struct variant *variant);
int t1_read_arguments(struct loader *loader, const struct json *kernel, struct variant *variant);
/* Compiles with ProblemSize spelled in the size's names. The parameters of `lists`, which may be
 * NULL, stand for all their values. */
const struct expr *t1_expr(struct loader *loader, const struct json *node,
                           const struct variant *lists, struct expr_scope scope);
