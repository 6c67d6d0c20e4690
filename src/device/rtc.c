/* Compiles CUDA to machine code with NVRTC, which needs neither a GPU nor its driver. */
#include "device/rtc.h"

#include <link.h>
#include <string.h>

#include <dlfcn.h>

#include "base/file.h"
#include "device/device.h"
#include "device/library.h"
#include "device/rtc_api.h"
#include "device/rtc_headers.h"

static struct {
#define X(name, vendor, result, parameters) result(*name) parameters;
    RTC_FUNCTIONS(X)
#undef X
    bool loaded;
    int release;         /* 1209 for 12.9 */
    const char *headers; /* the toolkit's; NULL if they were not found */
} rtc;

static const char *toolkit_root(void)
{
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *root = getenv(variables[i]);
        if (root && *root)
            return root;
    }
    return "/usr/local/cuda";
}

/* Those beside the library match its version, so they come first. */
static const char *find_headers(struct arena *arena, void *library)
{
    struct link_map *map;
    const char *path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
    const char *places[] = {
        arena_printf(arena, "%.*s/../include", (int)path_folder_length(path), path),
        arena_printf(arena, "%s/include", toolkit_root()), "/usr/include"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (file_is_regular(arena_printf(arena, "%s/cuda_fp16.h", places[i])))
            return string_intern(places[i]);
    return NULL;
}

static int rtc_load(struct error *error)
{
    if (rtc.loaded)
        return 0;
    static const char *const names[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12",
                                        "libnvrtc.so.11.2", NULL};
    static const struct library_symbol symbols[] = {
#define X(name, vendor, result, parameters) {#vendor, &rtc.name, false},
        RTC_FUNCTIONS(X)
#undef X
    };
    struct arena arena = {0};
    const char *folders[] = {arena_printf(&arena, "%s/lib64", toolkit_root()),
                             arena_printf(&arena, "%s/lib", toolkit_root()), NULL};
    void *library = library_open(names, folders, error);
    if (library && library_bind(library, symbols, COUNT_OF(symbols), error) == 0) {
        int major = 0, minor = 0;
        rtc.version(&major, &minor);
        rtc.release = 100 * major + minor;
        rtc.headers = find_headers(&arena, library);
        rtc.loaded = true;
    }
    arena_free(&arena);
    return rtc.loaded
               ? 0
               : error_context(error, "no CUDA compiler (load its module, or set CUDA_HOME)");
}

const char *rtc_version(enum backend backend, struct error *error)
{
    (void)backend;
    if (rtc_load(error) != 0)
        return NULL;
    struct text text = {0};
    text_printf(&text, "NVRTC %d.%d", rtc.release / 100, rtc.release % 100);
    const char *version = string_intern(text_string(&text));
    text_free(&text);
    return version;
}

static bool names_architecture(const char *option)
{
    return string_starts_with(option, "-arch") || string_starts_with(option, "--gpu-architecture");
}

static const char **build_options(struct arena *arena, const struct compile_request *request,
                                  int *count)
{
    const char **options =
        arena_new(arena, request->option_count + request->folder_count + 8, sizeof *options);
    bool has_architecture = false;
    *count = 0;
    for (size_t i = 0; i < request->option_count; i++) {
        const char *option = request->options[i];
        has_architecture |= names_architecture(option);
        /* nvcc's -O3 is for host code, and NVRTC refuses it. */
        if (strcmp(option, "-O2") != 0 && strcmp(option, "-O3") != 0)
            options[(*count)++] = option;
    }
    /* The code is for this very chip, so from Hopper on it may use the chip's own instructions. */
    const char *architecture = request->device.architecture;
    bool specific = strtol(architecture + strcspn(architecture, "0123456789"), NULL, 10) >= 90;
    if (!has_architecture)
        options[(*count)++] = arena_printf(arena, "-arch=%s%s", architecture,
                                           specific && rtc.release >= 1200 ? "a" : "");
    /* lode has its own cache; NVRTC's would start the driver in every compiler process. */
    if (rtc.release >= 1209)
        options[(*count)++] = "--no-cache";
    options[(*count)++] = "-I.";
    for (size_t i = 0; i < request->folder_count; i++)
        options[(*count)++] = arena_printf(arena, "-I%s", request->folders[i]);
    if (rtc.headers) {
        options[(*count)++] = arena_printf(arena, "-I%s", rtc.headers);
        options[(*count)++] = arena_printf(arena, "-I%s/cccl", rtc.headers);
    }
    return options;
}

static rtc_result read_binary(struct arena *arena, rtc_program program, struct binary *binary)
{
    size_t size = 0;
    rtc_result result = rtc.code_size(program, &size);
    char *code = arena_new(arena, size + 1, 1);
    if (result == RTC_SUCCESS && size)
        result = rtc.code(program, code);
    binary->code = (struct bytes){code, size};
    for (size_t i = 0; i < binary->name_count && result == RTC_SUCCESS; i++) {
        const char *lowered = "";
        result = rtc.lowered_name(program, binary->names[i], &lowered);
        binary->names[i] = arena_string(arena, lowered);
    }
    return result;
}

static const char *read_log(struct arena *arena, rtc_program program)
{
    size_t size = 0;
    rtc.log_size(program, &size);
    char *log = arena_new(arena, size + 1, 1);
    if (size)
        rtc.log(program, log);
    return log;
}

static enum status failure_status(rtc_result result, const char *log)
{
    if (result == RTC_OUT_OF_MEMORY || result == RTC_BUILTIN_FAILURE)
        return STATUS_INFRASTRUCTURE;
    return strstr(log, "uses too much") ? STATUS_RESOURCE_LIMIT : STATUS_COMPILE_ERROR;
}

static void rtc_compile(struct arena *arena, const struct compile_request *request,
                        struct compile_reply *reply)
{
    struct error error;
    rtc_program program = NULL;
    int loaded = rtc_load(&error);
    if (loaded != 0 || rtc.create(&program, request->text, "kernel.cu", RTC_HEADER_COUNT,
                                  rtc_header_texts, rtc_header_names) != RTC_SUCCESS) {
        reply->status = STATUS_INFRASTRUCTURE;
        reply->log = arena_string(arena, loaded ? error.message : "NVRTC cannot create a program");
        return;
    }
    struct binary *binary = &reply->binary;
    binary->name_count = request->entry_count + request->symbol_count;
    binary->names = arena_new(arena, binary->name_count, sizeof *binary->names);
    for (size_t i = 0; i < binary->name_count; i++) {
        binary->names[i] =
            i < request->entry_count
                ? request->entries[i]
                : arena_printf(arena, "&%s", request->symbols[i - request->entry_count]);
        rtc.add_name(program, binary->names[i]);
    }
    int option_count;
    const char **options = build_options(arena, request, &option_count);
    rtc_result result = rtc.compile(program, option_count, options);
    reply->log = read_log(arena, program);
    if (result == RTC_SUCCESS)
        result = read_binary(arena, program, binary);
    if (result != RTC_SUCCESS) {
        reply->status = failure_status(result, reply->log);
        reply->log = *reply->log ? reply->log : arena_string(arena, rtc.error_string(result));
    } else if (binary->code.size == 0) {
        reply->status = STATUS_COMPILE_ERROR;
        reply->log = "the options name a virtual architecture; give -arch=sm_NN, or none";
    }
    rtc.destroy(&program);
}

const struct compiler_class rtc_compiler = {rtc_compile};
