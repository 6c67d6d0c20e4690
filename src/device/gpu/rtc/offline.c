/* The compiler runs three times. It preprocesses the source, which trim.c then cuts down. It turns
 * that into assembly. Last, it assembles.
 *
 * Entries may be templates, static or in namespaces, so the source gets one variable for each that
 * holds its address. That instantiates it, and the assembly then shows the name under which it is
 * linked. */
#include "device/gpu/rtc/offline.h"

#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "core/problem/c_token.h"
#include "device/compile_inputs.h"
#include "device/device.h"
#include "device/gpu/rtc/trim.h"

#define NAME_HOLDER "lode_name_"

enum { LOG_LIMIT = 1 << 16, LARGEST_FILE = 1 << 29 };

struct job {
    struct arena *arena;
    const struct compile_request *request;
    struct compile_reply *reply;
    bool is_hip;
    const char *folder;
    ARRAY(const char *) command; /* the words that all three steps share */
    struct text log;
};

static const char *path_of(const struct job *job, const char *name)
{
    return arena_printf(job->arena, "%s/%s", job->folder, name);
}

static bool succeeded(struct job *job, int result, const struct error *error)
{
    if (result < 0) {
        job->reply->status = STATUS_INFRASTRUCTURE;
        text_add(&job->log, error->message);
    }
    return result == 0;
}

static bool save(struct job *job, const char *name, const char *text)
{
    struct error error;
    struct bytes content = {text, strlen(text)};
    return succeeded(job, file_replace(path_of(job, name), content, &error), &error);
}

/* Runs one step, whose own words end with NULL, and reads what it made. */
static bool run(struct job *job, const char *const *words, const char *input, struct text *made)
{
    size_t shared = job->command.count;
    while (*words)
        ARRAY_PUSH(job->command, *words++);
    const char *last[] = {path_of(job, input), "-o", path_of(job, COMPILE_UNIT ".out"), NULL};
    for (size_t i = 0; i < COUNT_OF(last); i++)
        ARRAY_PUSH(job->command, last[i]);
    struct error error;
    int status = process_capture(job->command.items, LOG_LIMIT, &job->log, &error);
    job->command.count = shared;
    const char *log = text_string(&job->log);
    if (status > 0)
        job->reply->status = WIFSIGNALED(status) || strstr(log, "No space left on device")
                                 ? STATUS_INFRASTRUCTURE
                             : strstr(log, rtc_vendor_of(job->request->device.backend)->over_limit)
                                 ? STATUS_RESOURCE_LIMIT
                                 : STATUS_COMPILE_ERROR;
    return succeeded(job, status, &error) &&
           succeeded(job, file_read(last[2], LARGEST_FILE, made, &error), &error);
}

static void add_options(struct job *job, struct rtc_options options)
{
    ARRAY_PUSH(job->command, offline_program(job->arena, job->request->device.backend));
    ARRAY_PUSH(job->command, "-w"); /* trimming leaves much unused */
    if (job->is_hip) {
        ARRAY_PUSH(job->command, "-O3");
        ARRAY_PUSH(job->command, "--cuda-device-only");
        ARRAY_PUSH(job->command, "-x");
        ARRAY_PUSH(job->command, "hip");
    }
    for (int i = 0; i < options.count; i++) {
        const char *option = options.items[i];
        /* nvcc takes "-arch=sm_90a" for two targets. */
        if (string_starts_with(option, "-arch=sm_"))
            option = arena_printf(job->arena, "-gencode=arch=compute_%s,code=sm_%s",
                                  strchr(option, '_') + 1, strchr(option, '_') + 1);
        if (strcmp(option, "--no-cache") != 0)
            ARRAY_PUSH(job->command, option);
    }
    ARRAY_PUSH(job->command,
               arena_printf(job->arena, "-I%s", path_of(job, COMPILE_UNIT ".include")));
}

/* These let nvcc take HIP, and hipcc take CUDA. */
static bool save_headers(struct job *job)
{
    bool saved = !job->is_hip || save(job, COMPILE_UNIT ".include/cuda_runtime.h", "");
    for (const struct rtc_header *header = rtc_vendor_of(job->request->device.backend)->headers;
         saved && header->name; header++)
        if (job->is_hip != string_starts_with(header->name, "hip/"))
            saved = save(job, arena_printf(job->arena, COMPILE_UNIT ".include/%s", header->name),
                         header->text);
    return saved;
}

static bool save_source(struct job *job)
{
    const struct compile_request *request = job->request;
    struct text text = {0};
    if (job->is_hip)
        text_printf(&text, "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n%s",
                    request->language == LANGUAGE_CUDA ? hiprtc_prelude : "");
    text_add(&text, "extern \"C\" __host__ __device__ __attribute__((noreturn)) void " TRIMMED_CALL
                    "();\n");
    text_add(&text, request->text);
    text_add(&text, "\n#line 1 \"<entry in the problem file>\"\nextern \"C\" {");
    for (size_t i = 0; i < request->entry_count + request->symbol_count; i++)
        text_printf(&text, " __device__ __attribute__((used)) auto " NAME_HOLDER "%zu = &%s;", i,
                    i < request->entry_count ? request->entries[i]
                                             : request->symbols[i - request->entry_count]);
    text_add(&text, " }\n");
    bool saved = save(job, COMPILE_UNIT ".cu", text.data);
    text_free(&text);
    return saved;
}

/* The line markers name every file that the preprocessor read. */
static void note_inputs(struct job *job, const char *text)
{
    struct map seen = {0};
    for (const char *line = text; (line = strstr(line, "\n# 1 \"/"));) {
        line = strchr(line, '/');
        bool is_new;
        const char *path = map_entry(&seen, line, strcspn(line, "\"\n"), &is_new)->key;
        if (is_new)
            compile_inputs_add(job->arena, arena_string(job->arena, path), job->reply);
    }
    map_free(&seen);
}

static bool preprocess(struct job *job, bool trim)
{
    const char *words[] = {"-E", NULL};
    struct text whole = {0}, trimmed = {0};
    bool done =
        save_headers(job) && save_source(job) && run(job, words, COMPILE_UNIT ".cu", &whole);
    note_inputs(job, text_string(&whole));
    compile_inputs_add(job->arena, job->command.items[0], job->reply);
    const char *wanted = strstr(text_string(&whole), NAME_HOLDER "0");
    const char *own_folder = getenv("LODE_SOURCES");
    if (done && trim && wanted && own_folder)
        trim_source(&trimmed, whole.data, wanted, own_folder);
    done =
        done && save(job, COMPILE_UNIT ".cup", trimmed.size ? trimmed.data : text_string(&whole));
    text_free(&whole);
    text_free(&trimmed);
    return done;
}

/* PTX has "lode_name_0 = NAME;" or "= generic(NAME);", and AMD's "lode_name_0: .quad NAME". The
 * variable is then taken out of PTX, so that the binary holds only what was asked for. */
static const char *take_name(struct job *job, char *assembly, size_t index)
{
    const char *label = arena_printf(
        job->arena, job->is_hip ? "\n" NAME_HOLDER "%zu:" : " " NAME_HOLDER "%zu =", index);
    char *at = strstr(assembly, label);
    if (!at)
        return NULL;
    struct c_token name = c_token_first(at + strlen(label));
    while (name.kind == C_MARK || c_token_is(name, "quad") || c_token_is(name, "generic"))
        name = c_token_next(name);
    const char *linked =
        arena_substring(job->arena, name.text.data, strcspn(name.text.data, ");+\n"));
    while (!job->is_hip && at > assembly && at[-1] != '\n')
        at--;
    if (!job->is_hip)
        memset(at, ' ', strcspn(at, "\n"));
    return linked;
}

static bool read_names(struct job *job, char *assembly)
{
    struct binary *binary = &job->reply->binary;
    binary->name_count = job->request->entry_count + job->request->symbol_count;
    binary->names = arena_new(job->arena, binary->name_count, sizeof *binary->names);
    for (size_t i = 0; i < binary->name_count; i++) {
        binary->names[i] = take_name(job, assembly, i);
        if (binary->names[i])
            continue;
        text_add(&job->log, "an entry is no kernel, or a symbol is not in device memory");
        job->reply->status = STATUS_COMPILE_ERROR;
        binary->name_count = 0;
        return false;
    }
    return true;
}

/* nvcc keeps every __device__ variable for the host's sake, and headers may define many tables.
 * `lode run` would have to copy each of them before every launch. */
static void drop_unused_variables(struct job *job, char *assembly)
{
    const struct binary *binary = &job->reply->binary;
    for (char *line = assembly; (line = strstr(line, "\n.global "));) {
        size_t length = strcspn(++line, "\n");
        const char *end = line + strcspn(line, "[=;\n"), *start;
        end -= end[-1] == ' ';
        for (start = end; start[-1] != ' ';)
            start--;
        const char *name = arena_substring(job->arena, start, (size_t)(end - start));
        bool is_used =
            line[length - 1] != ';' || strstr(assembly, name) < line || strstr(line + length, name);
        for (size_t i = 0; i < binary->name_count; i++)
            is_used |= strcmp(binary->names[i], name) == 0;
        if (!is_used)
            memset(line, ' ', length);
    }
}

static bool build_for_cuda(struct job *job, struct text *assembly, struct text *code)
{
    if (!run(job, (const char *[]){"-ptx", NULL}, COMPILE_UNIT ".cup", assembly) ||
        !read_names(job, assembly->data))
        return false;
    drop_unused_variables(job, assembly->data);
    if (!save(job, COMPILE_UNIT ".ptx", assembly->data))
        return false;
    const char *entries = "--entries=";
    for (size_t i = 0; i < job->request->entry_count; i++)
        entries =
            arena_printf(job->arena, "%s%s%s", entries, i ? "," : "", job->reply->binary.names[i]);
    return run(job, (const char *[]){"-cubin", entries, NULL}, COMPILE_UNIT ".ptx", code);
}

/* hipcc names its target only for plain HIP. So both steps start from the preprocessed source as if
 * it were that, without the headers that it already holds. */
static bool build_for_hip(struct job *job, struct text *assembly, struct text *code)
{
    return run(job, (const char *[]){"-S", "-nogpuinc", NULL}, COMPILE_UNIT ".cup", assembly) &&
           read_names(job, assembly->data) &&
           run(job, (const char *[]){"-c", "--no-gpu-bundle-output", "-nogpuinc", NULL},
               COMPILE_UNIT ".cup", code);
}

void offline_compile(struct arena *arena, const struct compile_request *request,
                     struct rtc_options options, bool trim, struct compile_reply *reply)
{
    struct error error;
    struct job job = {arena, request, reply, request->device.backend == BACKEND_HIP,
                      .folder = compile_folder(arena, &error)};
    *reply = (struct compile_reply){.status = job.folder ? STATUS_OK : STATUS_INFRASTRUCTURE};
    if (!job.folder) {
        reply->log = arena_string(arena, error.message);
        return;
    }
    struct text assembly = {0}, code = {0};
    add_options(&job, options);
    if (preprocess(&job, trim) &&
        (job.is_hip ? build_for_hip : build_for_cuda)(&job, &assembly, &code))
        reply->binary.code =
            (struct bytes){arena_substring(arena, code.data, code.size), code.size};
    reply->log = arena_string(arena, text_string(&job.log));
    folder_remove(job.folder);
    free(job.command.items);
    text_free(&job.log);
    text_free(&assembly);
    text_free(&code);
}
