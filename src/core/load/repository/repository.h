/* A problem that is a git repository with its own commands; see docs/reference/repositories.md.
 *
 * The snapshot holds the commit's name and, as a patch, what was uncommitted. The commit's content
 * stays in the repository, which every node must see. */
#pragma once

#include "base/json_writer.h"
#include "core/load/repository/metric.h"
#include "core/load/repository/result.h"

/* The files of the snapshot. Only a derived problem has the last two. */
enum {
    REPOSITORY_FILE_TREE = 1,
    REPOSITORY_FILE_UNCOMMITTED,
    REPOSITORY_FILE_PATCH,
    REPOSITORY_FILE_VARIANT,
    REPOSITORY_FILE_COUNT
};

enum repository_device { REPOSITORY_AUTO, REPOSITORY_GPU, REPOSITORY_CPU };

/* The user's files as they stood at loading. */
struct repository_tree {
    const char *root;       /* the top of the user's checkout; absolute */
    const char *git_folder; /* what to clone; absolute */
    const char *folder;     /* where commands run, from the root: empty, or ending in a slash */
    const char *commit;
    const char *content;      /* git's name for the tree of all the files but the problem's own */
    struct bytes uncommitted; /* a patch to the commit; may be empty */
    const char *untracked; /* the files of that patch that git does not track, one in each line */
    const char *variables; /* see loader_named_variables */
};

/* In `uncommitted`, this line comes before the changes to files that may hold secrets. Workers get
 * them, but a run does not keep them. `git apply` passes over the line. */
#define REPOSITORY_NOT_STORED "lode does not store what follows\n"

struct repository {
    struct repository_tree tree;          /* all zeros at PROBLEM_SPACES */
    const char *build, *test, *benchmark; /* for sh; the first two may be NULL */
    struct repository_metric metric;
    struct repository_result result;
    enum repository_device device;
    size_t editable_count, run_time_count;
    const char **editable; /* patterns, from tree.folder */
    const char **run_time; /* the parameters that a build does not see; interned */
    uint32_t samples;      /* runs of the benchmark in a search trial, at most */
    uint32_t rounds;       /* and for each finalist */
    bool incremental;      /* a tree may be built again with other parameters */
    bool confined, has_network;
};

/* Names the file that this process will write, so that no repository that is loaded later takes
 * it, or its journal, for a source. */
void repository_leave_out(const char *run_path);

/* Returns the snapshot as a run keeps it. Its digests stay those of the whole files. */
struct snapshot repository_snapshot_to_store(struct arena *arena, struct snapshot snapshot);
bool repository_is_untracked(const struct repository_tree *tree, const char *path);

bool repository_builds_with(const struct repository *repository, const char *parameter);
/* Equal for the configurations of a variant that can share a build. */
struct digest repository_build_identity(const struct variant *variant, struct config config);

/* A problem whose one variant is the repository with `patch`, which becomes its `source`. The patch
 * is for `git apply` at the root, after the uncommitted changes; it replaces that of `problem`, if
 * that is a derived problem itself. Neither its paths nor its fit are checked here: one that does
 * not apply is a compile_error. The space is the file's, and `start` gives the defaults. */
struct problem *repository_derived_problem_create(const struct problem *problem, const char *name,
                                                  struct bytes patch, struct config start,
                                                  struct error *error);
/* Empty for the file's own variant. */
struct bytes repository_patch(const struct variant *variant);
/* The members `parameters` and `constraints` of an open object. */
void repository_describe_space(struct json_writer *json, const struct variant *parent);
