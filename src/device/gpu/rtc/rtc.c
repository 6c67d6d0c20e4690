/* Compiles CUDA and HIP to machine code with NVRTC or hipRTC, which need no GPU and no driver.
 * cuda.c and hip.c load each library and spell its options. dialects.c lets each take the other's
 * language. */
#include "device/gpu/rtc/rtc.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>

#include "base/file.h"
#include "base/process.h"
#include "core/problem/compiler_program.h"
#include "device/device.h"
#include "device/gpu/rtc/vendor.h"

const struct rtc_vendor *rtc_vendor_of(enum backend backend)
{
    return backend == BACKEND_HIP ? &hiprtc_vendor : &nvrtc_vendor;
}

static const struct rtc *rtc_load(enum backend backend, struct error *error)
{
    static struct rtc loaded[BACKEND_COUNT];
    struct rtc *rtc = &loaded[backend];
    struct arena arena = {0};
    if (!rtc->title && rtc_vendor_of(backend)->load(&arena, rtc, error) != 0) {
        error_context(error, "%s", rtc_vendor_of(backend)->absence);
        rtc = NULL;
    }
    arena_free(&arena);
    return rtc;
}

/* Whether the program lies in the `bin` of an installation that also holds the library. */
static bool are_installed_together(const char *program, const char *library)
{
    char real_program[PATH_MAX], real_library[PATH_MAX];
    if (!realpath(program, real_program) || !realpath(library, real_library))
        return false;
    real_program[path_folder_length(real_program)] = '\0';
    return string_ends_with(real_program, "/bin") &&
           strncmp(real_program, real_library, strlen(real_program) - strlen("bin")) == 0;
}

/* Gives "12.4" for nvcc's "release 12.4, V12.4.131", or for "HIP version: 12.4.4"; else NULL. */
static const char *release_of(struct arena *arena, const char *program, enum backend backend)
{
    struct text printed = {0};
    struct error named_when_compiling;
    process_capture((const char *[]){program, "--version", NULL}, PATH_MAX, &printed,
                    &named_when_compiling);
    const char *label = backend == BACKEND_HIP ? "HIP version: " : "release ";
    const char *start = strstr(text_string(&printed), label), *release = NULL;
    if (start) {
        char *end;
        long major = strtol(start + strlen(label), &end, 10);
        release = arena_printf(arena, "%ld.%ld", major, *end ? strtol(end + 1, NULL, 10) : 0);
    }
    text_free(&printed);
    return release;
}

const char *rtc_version(enum backend backend, struct error *error)
{
    const struct rtc *rtc = rtc_load(backend, error);
    if (!rtc)
        return NULL;
    struct arena arena = {0};
    const char *program = offline_program(&arena, backend), *title = rtc->title;
    const char *release = program && !are_installed_together(program, rtc->library)
                              ? release_of(&arena, program, backend)
                              : NULL;
    if (release && strcmp(release, strchr(title, ' ') + 1) != 0)
        title = string_intern(arena_printf(&arena, "%s and %s %s", title,
                                           backends[backend].offline_compiler, release));
    arena_free(&arena);
    return title;
}

int rtc_release(enum backend backend)
{
    struct error absent;
    const struct rtc *rtc = rtc_load(backend, &absent);
    return rtc ? rtc->release : 0;
}

const char *rtc_library_path(void *library)
{
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void rtc_add_folders(struct arena *arena, const struct rtc *rtc,
                     const struct compile_request *request, struct rtc_options *options)
{
    rtc_add_option(options, "-I.");
    for (size_t i = 0; i < request->folder_count; i++)
        rtc_add_option(options, arena_printf(arena, "-I%s", request->folders[i]));
    if (rtc->headers)
        rtc_add_option(options, arena_printf(arena, "-I%s", rtc->headers));
}

static rtc_result create_program(struct arena *arena, const struct rtc *rtc,
                                 const struct compile_request *request, rtc_program *program)
{
    const struct rtc_vendor *vendor = rtc_vendor_of(request->device.backend);
    const struct rtc_header *lists[] = {rtc_common_headers, vendor->headers};
    ARRAY(const char *) names = {0}, texts = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct rtc_header *header = lists[i]; header->name; header++) {
            ARRAY_PUSH(names, header->name);
            ARRAY_PUSH(texts, *header->text ? header->text : "\n"); /* hipRTC refuses "" */
        }
    }
    rtc_result result =
        rtc->create(program, arena_printf(arena, "%s%s", vendor->prelude, request->text),
                    COMPILE_UNIT ".cu", (int)names.count, texts.items, names.items);
    free(names.items);
    free(texts.items);
    return result;
}

static rtc_result read_binary(struct arena *arena, const struct rtc *rtc, rtc_program program,
                              struct binary *binary)
{
    size_t size = 0;
    rtc_result result = rtc->code_size(program, &size);
    char *code = arena_new(arena, size + 1, 1);
    if (result == RTC_SUCCESS && size)
        result = rtc->code(program, code);
    binary->code = (struct bytes){code, size};
    for (size_t i = 0; i < binary->name_count && result == RTC_SUCCESS; i++) {
        const char *lowered = "";
        result = rtc->lowered_name(program, binary->names[i], &lowered);
        binary->names[i] = arena_string(arena, lowered);
    }
    return result;
}

static const char *read_log(struct arena *arena, const struct rtc *rtc, rtc_program program)
{
    size_t size = 0;
    rtc->log_size(program, &size);
    char *log = arena_new(arena, size + 1, 1);
    if (size)
        rtc->log(program, log);
    return log;
}

static enum status failure_status(const struct rtc_vendor *vendor, rtc_result result,
                                  const char *log)
{
    if (result == RTC_OUT_OF_MEMORY || result == RTC_BUILTIN_FAILURE)
        return STATUS_INFRASTRUCTURE;
    return strstr(log, vendor->over_limit) ? STATUS_RESOURCE_LIMIT : STATUS_COMPILE_ERROR;
}

struct rtc_options rtc_options_for(struct arena *arena, const struct compile_request *request)
{
    struct error absent;
    const struct rtc *rtc = rtc_load(request->device.backend, &absent);
    if (!rtc)
        return (struct rtc_options){0};
    size_t room = request->option_count + request->folder_count + RTC_ADDED_OPTIONS;
    struct rtc_options options = {.items = arena_new(arena, room, sizeof *options.items)};
    rtc_vendor_of(request->device.backend)->add_options(arena, rtc, request, &options);
    return options;
}

void rtc_compile(struct arena *arena, const struct compile_request *request,
                 struct compile_reply *reply)
{
    struct error error;
    rtc_program program = NULL;
    const struct rtc_vendor *vendor = rtc_vendor_of(request->device.backend);
    const struct rtc *rtc = rtc_load(request->device.backend, &error);
    if (!rtc || create_program(arena, rtc, request, &program) != RTC_SUCCESS) {
        reply->status = STATUS_INFRASTRUCTURE;
        reply->log = rtc ? arena_printf(arena, "%s cannot create a program", rtc->title)
                         : arena_string(arena, error.message);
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
        rtc->add_name(program, binary->names[i]);
    }
    struct rtc_options options = rtc_options_for(arena, request);
    rtc_result result = rtc->compile(program, options.count, options.items);
    reply->log = read_log(arena, rtc, program);
    if (result == RTC_SUCCESS)
        result = read_binary(arena, rtc, program, binary);
    if (result != RTC_SUCCESS) {
        reply->status = failure_status(vendor, result, reply->log);
        reply->log = *reply->log ? reply->log : arena_string(arena, rtc->error_string(result));
    } else if (binary->code.size == 0) {
        reply->status = STATUS_COMPILE_ERROR;
        reply->log = "the options name a virtual architecture; give -arch=sm_NN, or none";
    } else if (vendor->measure) {
        vendor->measure(request, reply);
    }
    rtc->destroy(&program);
}
