#include "worker/repository/repository_inputs.h"

#include <string.h>

#include "base/file.h"
#include "base/secret/secret.h"
#include "core/problem/c_token.h"
#include "worker/node/child_environment.h"
#include "worker/repository/commands_environment.h"

/* A failure may have stopped short of some files, so the first success is surveyed as well. */
enum progress { SURVEYED_NOTHING, SURVEYED_FAILURE, SURVEYED_SUCCESS };

struct survey {
    enum progress progress;
    struct text trace;
};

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
                                                  "OMP_NUM_THREADS"};

/* These differ from one job or node to the next, and do not change what is measured. */
static const char passing_variables[] =
    "PATH LD_LIBRARY_PATH HOME PWD OLDPWD TMPDIR USER LOGNAME "
    "HOST* SHELL TERM SLURM* PMI* *_VISIBLE_DEVICES *JOBID *JOB_ID";
static const char passing_files[] = "/etc/* /run/* /var/cache/* /var/lib/sss/* /var/run/* "
                                    "/var/spool/*";

/* What ends a word in the shell, or comes before a path in one, as in --data=PATH. */
static const char gaps[] = " \t\r\n\"'=:,;&|<>()`";

static struct survey *survey_of(struct repository_inputs *inputs,
                                const struct repository_task *work)
{
    if (!inputs->surveys) {
        inputs->survey_count = work->pool->settings->problem_count;
        inputs->surveys = memory_new(inputs->survey_count, sizeof *inputs->surveys);
    }
    return &inputs->surveys[work->task.problem];
}

static void start_survey(struct repository_inputs *inputs, const struct repository_task *work)
{
    const struct checkout *checkout = work->contenders->checkout;
    const struct repository *repository = checkout->variant->repository;
    struct arena arena = {0};
    const char *script = arena_printf(
        &arena, "(%s\n)\n(%s\n)", repository->test ? repository->test : ":", repository->benchmark);
    struct command_order order =
        checkout_order(&arena, checkout, script, 2 * work->pool->settings->timeout_s);
    order_set_parameters(&arena, &order, repository, work->task.candidates->config, false);
    order_trace(&arena, &order);
    shell_command_start(&inputs->command, &work->pool->children, order);
    arena_free(&arena);
}

bool repository_inputs_survey(struct repository_inputs *inputs, const struct repository_task *work)
{
    struct survey *survey = survey_of(inputs, work);
    enum status status = work->outcomes->status;
    enum progress reached = status == STATUS_OK ? SURVEYED_SUCCESS
                            : status == STATUS_WRONG_RESULT || status == STATUS_CRASH
                                ? SURVEYED_FAILURE
                                : SURVEYED_NOTHING;
    if (work->task.kind != TASK_TRIAL || reached <= survey->progress ||
        !work->contenders->checkout->variant->repository->confined)
        return true;
    if (inputs->command.started == 0)
        start_survey(inputs, work);
    if (!shell_command_advance(&inputs->command))
        return false;
    text_append(&survey->trace, text_string(&inputs->command.trace), inputs->command.trace.size);
    survey->progress = reached;
    repository_inputs_stop(inputs);
    return true;
}

void repository_inputs_stop(struct repository_inputs *inputs)
{
    shell_command_free(&inputs->command);
}

/* Gathers the inputs of one variant on one class of device. */
struct gathering {
    struct input_reports *reports;
    const struct variant *variant;
    struct digest compilation;
    bool is_traced;
    ARRAY(const char *) folder_variables; /* those that the commands use, and that name a folder */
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
        if (self->is_traced && value && *value == '/' && file_is_folder(value))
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

static void add_file(struct gathering *self, struct opened_file file, const char *path)
{
    const char *source = module_source(&self->arena, path);
    if (source) {
        path = source;
        file.version = file_version(source);
    }
    if (string_matches_any(path, passing_files, false) ||
        path_below(path, self->variant->repository->tree.git_folder))
        return;
    for (size_t i = 0; i < self->folder_variables.count; i++) {
        const char *name = self->folder_variables.items[i], *rest = path_below(path, getenv(name));
        if (rest) {
            add(self, arena_printf(&self->arena, "$%s%s", name, rest), file.version);
            return;
        }
    }
    add(self, path, file.version);
    if (file.version && (file.is_program || strstr(path_basename(path), ".so")))
        add(self,
            arena_printf(&self->arena, "$%s:%s", file.is_program ? "PATH" : "LD_LIBRARY_PATH",
                         path),
            file.version);
}

static void add_traced_files(struct gathering *self, const struct text *trace)
{
    struct opened_file file;
    for (size_t at = 0; at + sizeof file < trace->size;) {
        memcpy(&file, trace->data + at, sizeof file);
        const char *path = trace->data + at + sizeof file;
        add_file(self, file, path);
        at += sizeof file + strlen(path) + 1;
    }
}

/* Where ptrace is forbidden, this is all that can be known. */
static void add_named_files(struct gathering *self, const char *script)
{
    for (const char *at = script; at && *at; at += strcspn(at, gaps)) {
        bool is_output = memchr(at, '>', strspn(at, gaps));
        at += strspn(at, gaps);
        const char *word = arena_substring(&self->arena, at, strcspn(at, gaps));
        if (is_output || string_matches_any(word, "/proc/* /sys/* /dev/*", false))
            continue;
        if (*word == '/')
            add_file(self, (struct opened_file){.version = file_version(word)}, word);
        else if (string_starts_with(word, "~/"))
            add(self, arena_printf(&self->arena, "$HOME%s", word + 1), 0);
        else if (*word == '$' && word[1 + c_name_length(word + 1)] == '/')
            add(self, word, 0);
    }
}

/* What was not found may be by a job with other search paths. */
static void add_search_paths(struct gathering *self, const struct outcome *outcome)
{
    static const char *const signs[] = {": not found", ": command not found", "] Error 127",
                                        "while loading shared libraries"};
    for (size_t i = 0; i < COUNT_OF(signs) && outcome->status != STATUS_OK; i++)
        if (strstr(outcome->log, signs[i])) {
            add(self, "$PATH", 0);
            add(self, "$LD_LIBRARY_PATH", 0);
        }
}

static void gather(struct gathering *self, const struct text *of_build,
                   const struct text *of_survey)
{
    const struct repository *repository = self->variant->repository;
    const char *scripts[] = {repository->build, repository->test, repository->benchmark};
    for (size_t i = 0; i < COUNT_OF(toolchain_variables); i++)
        add(self, arena_printf(&self->arena, "$%s", toolchain_variables[i]), 0);
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        add_used_variables(self, scripts[i]);
        /* Commands that are not confined may have written such a file themselves. */
        if (!self->is_traced && repository->confined)
            add_named_files(self, scripts[i]);
    }
    add_traced_files(self, of_build);
    add_traced_files(self, of_survey);
}

void repository_inputs_add(struct repository_inputs *inputs, const struct repository_task *work)
{
    for (size_t i = 0; i < work->task.count; i++) {
        const struct checkout *checkout = work->contenders[i].checkout;
        if (!checkout->device)
            continue;
        const struct problem *problem =
            work->pool->settings->problems[work->task.candidates[i].problem];
        const struct text *of_survey = &survey_of(inputs, work)->trace;
        inputs->can_trace |= checkout->trace.size || of_survey->size; /* Each has the shell. */
        struct gathering gathering = {
            .is_traced = inputs->can_trace && problem->repository->confined,
            .reports = &inputs->reports,
            .variant = checkout->variant,
            .compilation = variant_compilation(problem, checkout->variant, checkout->device)};
        add_search_paths(&gathering, &work->outcomes[i]);
        gather(&gathering, &checkout->trace, of_survey);
        checkouts_note_trace(work->pool, checkout);
        free(gathering.folder_variables.items);
        arena_free(&gathering.arena);
    }
}

void repository_inputs_free(struct repository_inputs *inputs)
{
    repository_inputs_stop(inputs);
    for (size_t i = 0; i < inputs->survey_count; i++)
        text_free(&inputs->surveys[i].trace);
    free(inputs->surveys);
    input_reports_free(&inputs->reports);
}
