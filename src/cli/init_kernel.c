/* lode init for a kernel's source, and the trial of a reference that a model writes. */
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/init.h"
#include "core/load/load.h"
#include "draft/kernel.h"
#include "draft/sabotage.h"

enum { MOST_QUESTIONS = 3, MOST_SABOTAGES = 6 };

static const char reference_mark[] =
    "/* Model-written, at the request of `lode init`. Read it before you rely on it. */\n";

struct trial_outcome {
    const char *status; /* a trial's; NULL if none could run */
    const char *message;
};

static int write_text(const char *path, const char *text, struct error *error)
{
    return file_replace(path, (struct bytes){text, strlen(text)}, error);
}

/* Finds the first failure among a run's trials. A confirmation may fail after the search has
 * passed. */
static void read_trials(struct arena *arena, const char *lines, struct trial_outcome *outcome)
{
    for (const char *line = lines; *line; line += *line == '\n') {
        struct error ignored;
        struct bytes text = {line, strcspn(line, "\n")};
        const struct json *trial = json_parse(arena, text, "a trial", &ignored);
        const struct json *status = json_member(trial, "status"),
                          *message = json_member(trial, "message");
        if (status && status->string && (!outcome->status || strcmp(outcome->status, "ok") == 0))
            *outcome = (struct trial_outcome){status->string,
                                              message && message->string ? message->string : ""};
        line += text.size;
    }
}

/* Has lode itself judge the text of a kernel by the reference, confined as in any run. */
static int tune_with_reference(struct init *init, struct kernel *kernel, const char *text,
                               const char *reference, struct trial_outcome *outcome,
                               struct error *error)
{
    struct draft *draft = &init->draft;
    const char *folder = scratch_add_folder(&draft->arena, init->scratch.path, error);
    if (!folder)
        return -1;
    const char *path = draft->path, *problem = arena_printf(&draft->arena, "%s/trial.json", folder);
    /* These names must not hide a file that the source includes. */
    const char *source = arena_printf(&draft->arena, "lode-kernel%s", strrchr(init->path, '.'));
    const char *judge = "lode-reference.c";
    draft->path = problem;
    kernel_write(kernel, (struct kernel_changes){judge, source, .is_probe = true});
    const char *run = draft_beside(draft, "trial.h5"), *lines = "";
    bool written = write_text(problem, text_string(&draft->text), error) == 0 &&
                   write_text(draft_beside(draft, source), text, error) == 0 &&
                   write_text(draft_beside(draft, judge), reference, error) == 0;
    draft->path = path;
    *outcome = (struct trial_outcome){0};
    const char *tune[] = {"tune", problem, "-o", run, "--profile", "off", "--quiet", NULL};
    int status = written ? init_run_lode(init, tune, &outcome->message, error) : -1;
    if (status < 0 ||
        init_run_lode(init, (const char *[]){"export", run, "--format", "jsonl", NULL}, &lines,
                      error) < 0)
        return -1;
    if (status == 0 || status == ERROR_NO_CONFIGURATION)
        read_trials(&draft->arena, lines, outcome);
    return 0;
}

static bool outcome_is(struct trial_outcome outcome, const char *status)
{
    return outcome.status && strcmp(outcome.status, status) == 0;
}

/* `*fault` stays NULL if the reference passes the kernel and fails a broken one. */
static int try_reference(struct init *init, struct kernel *kernel, const char *reference,
                         const char **fault, struct error *error)
{
    struct arena *arena = &init->draft.arena;
    const char *text = kernel_text(kernel);
    struct trial_outcome outcome;
    if (tune_with_reference(init, kernel, text, reference, &outcome, error) != 0)
        return -1;
    if (!outcome_is(outcome, "ok")) {
        *fault = arena_printf(arena, "%s: %.600s",
                              outcome_is(outcome, "wrong_result") ? "it disagrees with the kernel"
                                                                  : "the two could not be compared",
                              outcome.message);
        return 0;
    }
    const char *start = strstr(text, kernel_entry(kernel));
    for (size_t attempt = 0; start && attempt < MOST_SABOTAGES; attempt++) {
        struct sabotage broken = sabotage_source(arena, text, start, attempt);
        if (!broken.text)
            break;
        if (tune_with_reference(init, kernel, broken.text, reference, &outcome, error) != 0)
            return -1;
        if (outcome_is(outcome, "wrong_result")) {
            draft_find(&init->draft,
                       "The model's reference agrees with the kernel, and fails it when line %zu "
                       "is broken.",
                       broken.line);
            return 0;
        }
    }
    *fault = "it was not seen to fail a broken kernel";
    return 0;
}

static void write_prompt(struct init_prompt *prompt, struct init *init, struct kernel *kernel)
{
    text_printf(&prompt->text, "Write a reference for the kernel `%s`, in this source:\n",
                kernel_entry(kernel));
    init_add_block(prompt, kernel_text(kernel));
    text_add(&prompt->text, "This problem file gives its arguments and how it is launched:\n");
    kernel_write(kernel, (struct kernel_changes){0});
    init_add_block(prompt, text_string(&init->draft.text));
    text_printf(
        &prompt->text,
        "The reference is a whole C11 file with its includes and no main. In simple serial loops, "
        "it leaves in the buffers what one whole launch does, at any size. It sums in double, "
        "sees none of the kernel's macros, and defines:\n\n    %s\n",
        kernel_reference_prototype(kernel));
}

static int obtain_reference(struct init *init, struct kernel *kernel,
                            struct kernel_changes *changes, struct error *error)
{
    struct draft *draft = &init->draft;
    const char *name =
        arena_printf(&draft->arena, "%s.reference.c", draft_stem(draft, draft->path));
    if (!init->allow_host_code)
        return error_set(
            error, ERROR_INPUT,
            "a model's reference is C, which runs on this host; that needs --allow-host-code");
    if (!kernel_reference_prototype(kernel))
        return error_set(
            error, ERROR_INPUT,
            "a model's reference is C, and takes only numbers that C has, and arrays of them");
    int result = init_require_free(init, draft_beside(draft, name), error);
    struct init_prompt prompt = {0};
    write_prompt(&prompt, init, kernel);
    const char *fault = "", *code = NULL;
    for (int asked = 0; asked < MOST_QUESTIONS && fault && result == 0; asked++) {
        result = init_ask(init, &prompt, &code, error);
        fault = code ? NULL : "the reply has no code block";
        code = arena_printf(&draft->arena, "%s%s", reference_mark, code ? code : "");
        if (!fault &&
            !init_may_run(init, "The model wrote this reference, which is to run here:", code)) {
            fault = "it was not run; --yes allows that";
            break;
        }
        if (!fault)
            result = try_reference(init, kernel, code, &fault, error);
        text_add(&prompt.text, "\nThis attempt failed, for the reason after it. Write it again.\n");
        init_add_block(&prompt, code);
        init_add_output(&prompt, fault ? fault : "");
    }
    init_prompt_free(&prompt);
    if (fault) {
        draft_doubt(draft, "The model's reference is left out, as %s", fault);
    } else {
        changes->reference = name;
        ARRAY_PUSH(draft->files, (struct draft_file){draft_beside(draft, name), code,
                                                     "a model-written reference"});
    }
    return result;
}

/* The kernel may take its flags from a compile_commands.json, which does not list the copy that
 * is its reference. So a first draft is loaded, to learn them. Gives them as JSON strings. */
static const char *find_application_flags(struct init *init, struct kernel *kernel)
{
    struct draft *draft = &init->draft;
    const char *path = draft->path, *flags = "";
    struct error ignored; /* the check of the real draft reports it */
    draft->path = arena_printf(&draft->arena, "%s/flags.json", init->scratch.path);
    kernel_write(kernel, (struct kernel_changes){.has_no_reference = true});
    struct problem *problem = write_text(draft->path, text_string(&draft->text), &ignored) == 0
                                  ? problem_load_draft(draft->path, &ignored)
                                  : NULL;
    draft->path = path;
    const struct variant *variant = problem ? problem->variants : NULL;
    for (size_t i = 0; variant && i < variant->option_count + variant->folder_count; i++) {
        const char *flag =
            i < variant->option_count
                ? variant->options[i]
                : arena_printf(&draft->arena, "-I%s",
                               draft_relative(draft, variant->folders[i - variant->option_count]));
        if (strcmp(flag, "-I.") != 0)
            flags = arena_printf(&draft->arena, "%s%s%s", flags, *flags ? ", " : "",
                                 draft_quote(draft, flag));
    }
    problem_free(problem);
    return flags;
}

int init_draft_kernel(struct init *init, struct error *error)
{
    struct source source;
    struct kernel_changes changes = {0};
    struct kernel *kernel = source_open(&source, &init->draft.arena, init->path, error) == 0
                                ? kernel_read(&init->draft, &source, init->entry, error)
                                : NULL;
    int result = kernel ? 0 : -1;
    if (kernel && model_is_named(&init->model.settings))
        result = obtain_reference(init, kernel, &changes, error);
    if (result == 0) {
        changes.reference_options = find_application_flags(init, kernel);
        kernel_report_reference(kernel, changes);
        kernel_write(kernel, changes);
    }
    source_close(&source);
    return result;
}
