#include "worker/repository/repository_inputs.h"

#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/map.h"
#include "base/secret/secret.h"
#include "core/problem/c_token.h"
#include "core/protocol/trace_protocol.h"
#include "worker/node/child_environment.h"

static const char *const toolchain_variables[] = {"LOADEDMODULES",
                                                  "CC",
                                                  "CXX",
                                                  "FC",
                                                  "CUDACXX",
                                                  "HIPCXX",
                                                  "CPPFLAGS",
                                                  "CFLAGS",
                                                  "CXXFLAGS",
                                                  "FFLAGS",
                                                  "CUDAFLAGS",
                                                  "LDFLAGS",
                                                  "CPATH",
                                                  "C_INCLUDE_PATH",
                                                  "CPLUS_INCLUDE_PATH",
                                                  "LIBRARY_PATH",
                                                  "CMAKE_PREFIX_PATH",
                                                  "PKG_CONFIG_PATH",
                                                  "PYTHONPATH",
                                                  "VIRTUAL_ENV",
                                                  "CONDA_PREFIX",
                                                  "LD_PRELOAD",
                                                  "OMP_NUM_THREADS",
                                                  "OMP_SCHEDULE",
                                                  "OMP_PROC_BIND",
                                                  "OMP_PLACES"};

/* These differ from one job or node to the next, and do not change what is measured. */
static const char passing_variables[] =
    "PATH LD_LIBRARY_PATH HOME PWD OLDPWD TMPDIR USER LOGNAME "
    "HOST* SHELL TERM SLURM* PMI* *_VISIBLE_DEVICES *JOBID *JOB_ID";
static const char passing_files[] = "/etc/* /run/* /var/cache/* /var/lib/sss/* /var/run/* "
                                    "/var/spool/*";

/* What ends a word in the shell, or comes before a path in one, as in --data=PATH. */
static const char gaps[] = " \t\r\n\"'=:,;&|<>()`";

/* A path with a link in it, by which a command may have come to a file or a folder. */
struct alias {
    const char *path;
    const struct alias *next; /* of the same real path */
};

/* Gathers the inputs of one variant on one class of device. */
struct gathering {
    struct input_reports *reports;
    const struct variant *variant;
    struct digest compilation;
    double began;                         /* when the worker did, in Unix time */
    ARRAY(const char *) folder_variables; /* those that the commands use, and that name a folder */
    struct map real_paths;                /* to the place of a path's first alias */
    ARRAY(const struct alias *) aliases;
    struct arena arena;
};

static void add(struct gathering *self, const char *path, uint64_t version)
{
    input_reports_add_one(
        self->reports,
        (struct reported_input){self->compilation, self->variant->language, path, version});
}

/* A job may stage its data in a folder of its own. So it is the files in a variable's folder that
 * count, wherever that is. */
static void add_used_variables(struct gathering *self, const char *script)
{
    for (const char *name; (name = script_next_variable(&self->arena, &script));) {
        const char *value = getenv(name);
        if (!*name || string_matches_any(name, passing_variables, false) || secret_is_name(name))
            continue;
        if (self->variant->repository->confined && value && *value == '/' && file_is_folder(value))
            ARRAY_PUSH(self->folder_variables, name);
        else
            add(self, arena_printf(&self->arena, "$%s", name), 0);
    }
}

/* Python opens only the compiled copy of a module, as long as that is up to date. */
static const char *module_source(struct arena *arena, const char *path)
{
    const char *cache = strstr(path, "/__pycache__/");
    if (!cache || !string_ends_with(path, ".pyc"))
        return NULL;
    const char *name = path_basename(path);
    return arena_printf(arena, "%.*s/%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."),
                        name);
}

/* Commands may write in /dev/shm, so only what was there before them is an input. */
static bool is_own_output(const struct gathering *self, const char *path)
{
    if (!path_below(path, "/dev/shm"))
        return false;
    struct file_age age = file_age(path);
    return !age.version || age.written >= self->began;
}

static void add_path(struct gathering *self, const char *path, uint64_t version, bool is_program)
{
    for (size_t i = 0; i < self->folder_variables.count; i++) {
        const char *name = self->folder_variables.items[i], *rest = path_below(path, getenv(name));
        if (rest) {
            add(self, arena_printf(&self->arena, "$%s%s", name, rest), version);
            return;
        }
    }
    add(self, path, version);
    if (version && (is_program || strstr(path_basename(path), ".so")))
        add(self,
            arena_printf(&self->arena, "$%s:%s", is_program ? "PATH" : "LD_LIBRARY_PATH", path),
            version);
}

/* The file also counts under each alias of it or of a folder above it. */
static void add_file(struct gathering *self, const char *path, uint64_t version, bool is_program)
{
    const char *source = module_source(&self->arena, path);
    path = source ? source : path;
    if (string_matches_any(path, passing_files, false) || is_own_output(self, path) ||
        path_below(path, self->variant->repository->tree.git_folder))
        return;
    add_path(self, path, version, is_program);
    for (const char *rest = path; *rest;) {
        rest = strchrnul(rest + 1, '/');
        const struct map_entry *real = map_find(&self->real_paths, path, (size_t)(rest - path));
        for (const struct alias *at = real ? self->aliases.items[real->value] : NULL; at;
             at = at->next)
            add_path(self, arena_printf(&self->arena, "%s%s", at->path, rest), version, false);
    }
}

static void add_alias(struct gathering *self, const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real) || strcmp(real, path) == 0)
        return;
    bool is_new;
    struct map_entry *entry = map_entry(&self->real_paths, real, strlen(real), &is_new);
    if (is_new) {
        entry->value = self->aliases.count;
        ARRAY_PUSH(self->aliases, NULL);
    }
    struct alias *alias = arena_new(&self->arena, 1, sizeof *alias);
    *alias = (struct alias){path, self->aliases.items[entry->value]};
    self->aliases.items[entry->value] = alias;
}

/* Takes either the trace's names or its files. */
static void add_traced(struct gathering *self, const struct text *trace, bool takes_names)
{
    for (size_t at = 0; at < trace->size; at += strlen(trace->data + at) + 1) {
        const char *entry = trace->data + at;
        char *path = NULL;
        uint64_t version = *entry ? strtoull(entry + 1, &path, 16) : 0;
        if (!path || *path != '/' || (*entry == TRACE_NAME) != takes_names)
            continue;
        if (takes_names)
            add_alias(self, path);
        else
            add_file(self, path, version, *entry == TRACE_RUN);
    }
}

/* A statically linked program leaves no trace, but is usually told what to read. */
static void add_named_files(struct gathering *self, const char *script)
{
    for (const char *at = script; at && *at; at += strcspn(at, gaps)) {
        bool is_output = memchr(at, '>', strspn(at, gaps));
        at += strspn(at, gaps);
        const char *word = arena_substring(&self->arena, at, strcspn(at, gaps));
        if (is_output || string_matches_any(word, "/proc/* /sys/* /dev/*", false))
            continue;
        if (*word == '/')
            add_file(self, word, file_version(word), false);
        else if (string_starts_with(word, "~/"))
            add(self, arena_printf(&self->arena, "$HOME%s", word + 1), 0);
        else if (*word == '$' && word[1 + c_name_length(word + 1)] == '/')
            add(self, word, 0);
    }
}

static void gather(struct gathering *self, const struct contender *contender)
{
    const struct repository *repository = self->variant->repository;
    const char *scripts[] = {repository->build, repository->test, repository->benchmark};
    for (size_t i = 0; i < COUNT_OF(toolchain_variables); i++)
        add(self, arena_printf(&self->arena, "$%s", toolchain_variables[i]), 0);
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        add_used_variables(self, scripts[i]);
        /* Commands that are not confined may have written such a file themselves. */
        if (repository->confined)
            add_named_files(self, scripts[i]);
    }
    add_traced(self, &contender->checkout->trace, true);
    add_traced(self, &contender->trace, true);
    add_traced(self, &contender->checkout->trace, false);
    add_traced(self, &contender->trace, false);
}

void repository_inputs_add(struct input_reports *reports, const struct repository_task *work)
{
    for (size_t i = 0; i < work->task.count && work->task.kind != TASK_BUILD; i++) {
        struct checkout *checkout = work->contenders[i].checkout;
        const struct problem *problem =
            work->pool->settings->problems[work->task.candidates[i].problem];
        struct gathering gathering = {
            .reports = reports,
            .began = work->pool->began,
            .variant = checkout->variant,
            .compilation = variant_compilation(problem, checkout->variant, checkout->device)};
        gather(&gathering, &work->contenders[i]);
        text_free(&checkout->trace);
        free(gathering.folder_variables.items);
        free(gathering.aliases.items);
        map_free(&gathering.real_paths);
        arena_free(&gathering.arena);
    }
}
