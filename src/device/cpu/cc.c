#include "device/cpu/cc.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "core/problem/compiler_program.h"
#include "device/compile_inputs.h"
#include "device/device.h"

#if defined(__x86_64__)
#define NATIVE "-march=native"
#else
#define NATIVE "-mcpu=native"
#endif

enum { LOG_LIMIT = 1 << 16, LARGEST_BINARY = 1 << 28 };

static const char *const endings[LANGUAGE_COUNT] = {
    [LANGUAGE_C] = "c", [LANGUAGE_CPP] = "cpp", [LANGUAGE_FORTRAN] = "F90"};

/* The predefined macros hold both the version and every feature that "native" turns on. */
int cc_identify(struct device_info *info, struct error *error)
{
    static const char version_macro[] = "#define __VERSION__ \"";
    const char *arguments[] = {
        host_compiler_program(LANGUAGE_C), NATIVE, "-E", "-dM", "-xc", "/dev/null", NULL};
    struct text macros = {0};
    int status = process_capture(arguments, 1 << 20, &macros, error);
    if (status > 0)
        error_format(error, ERROR_FAILED, "%s does not work: %s", arguments[0],
                     text_string(&macros));
    if (status == 0) {
        struct arena arena = {0};
        const char *version = strstr(text_string(&macros), version_macro);
        version = version ? version + strlen(version_macro) : "";
        info->compiler = string_intern(arena_printf(&arena, "%s %.*s", path_basename(arguments[0]),
                                                    (int)strcspn(version, "\"\n"), version));
        struct utsname system;
        uname(&system);
        info->architecture = string_intern(arena_printf(&arena, "%s-%08" PRIx32, system.machine,
                                                        checksum_of(text_bytes(&macros))));
        arena_free(&arena);
    }
    text_free(&macros);
    return status == 0 ? 0 : -1;
}

struct build {
    struct arena *arena;
    const struct compile_request *request;
    const char *folder; /* for the files of this build alone */
    ARRAY(const char *) words;
    struct text log;
    struct error error;
};

static const char *path_of(const struct build *build, const char *name)
{
    return arena_printf(build->arena, "%s/%s", build->folder, name);
}

static int save(struct build *build, const char *path, const char *text)
{
    return file_replace(path, (struct bytes){text, strlen(text)}, &build->error);
}

static void add_words(struct build *build, const char *const *words)
{
    while (*words)
        ARRAY_PUSH(build->words, *words++);
}

/* A C++ library that exports a template's static data can never be unloaded. */
static int prepare_cpp(struct build *build)
{
    const char *exports = path_of(build, COMPILE_UNIT ".exports");
    ARRAY_PUSH(build->words, arena_printf(build->arena, "-Wl,--version-script=%s", exports));
    return save(build, exports, "{ global: " C_TRAMPOLINE "*; local: *; };\n");
}

/* Configurations that compile side by side must not share modules. */
static int prepare_fortran(struct build *build)
{
    const char *source = path_of(build, COMPILE_UNIT ".callers.c"),
               *object = path_of(build, COMPILE_UNIT ".callers.o");
    const char *words[] = {
        host_compiler_program(LANGUAGE_C), "-O2", "-fPIC", "-c", source, "-o", object, NULL};
    add_words(build, (const char *[]){object, "-J", build->folder, NULL});
    if (strstr(path_basename(build->words.items[0]), "gfortran"))
        add_words(build, (const char *[]){"-cpp", "-ffree-line-length-none", NULL});
    return save(build, source, build->request->callers) < 0
               ? -1
               : process_capture(words, LOG_LIMIT, &build->log, &build->error);
}

/* Linkers older than binutils 2.35 cannot list their inputs. One refusal is remembered. */
static int run_words(struct build *build)
{
    static bool is_refused[LANGUAGE_COUNT];
    bool *refused = &is_refused[build->request->language];
    size_t last = build->words.count;
    ARRAY_PUSH(build->words, *refused ? NULL
                                      : arena_printf(build->arena, "-Wl,--dependency-file=%s",
                                                     path_of(build, COMPILE_UNIT ".linked")));
    ARRAY_PUSH(build->words, NULL);
    int status = process_capture(build->words.items, LOG_LIMIT, &build->log, &build->error);
    if (status <= 0 || *refused || !strstr(text_string(&build->log), "--dependency-file"))
        return status;
    build->words.items[last] = NULL;
    text_resize(&build->log, 0);
    status = process_capture(build->words.items, LOG_LIMIT, &build->log, &build->error);
    *refused = status == 0;
    return status;
}

static int run_compiler(struct build *build)
{
    const struct compile_request *request = build->request;
    enum language language = request->language;
    const char *source =
        path_of(build, arena_printf(build->arena, COMPILE_UNIT ".%s", endings[language]));
    /* With -z defs, a function that is declared but missing fails here and not at the launch.
     * With -s, the temporary file's name stays out of the binary, so equal code gives equal bytes.
     */
    add_words(build, (const char *[]){host_compiler_program(language), "-O3", NATIVE, "-shared",
                                      "-fPIC", NULL});
    add_words(build,
              (const char *[]){"-pipe", "-s", "-Wl,-z,defs,-Bsymbolic", "-I.", source, NULL});
    add_words(build, (const char *[]){"-o", path_of(build, COMPILE_UNIT ".so"), "-MD", "-MF",
                                      path_of(build, COMPILE_UNIT ".rules"), NULL});
    int status = save(build, source,
                      arena_printf(build->arena, "%s%s", request->text,
                                   language == LANGUAGE_FORTRAN ? "\n" : request->callers));
    if (status == 0 && language != LANGUAGE_C)
        status = language == LANGUAGE_CPP ? prepare_cpp(build) : prepare_fortran(build);
    for (size_t i = 0; i < request->folder_count; i++)
        add_words(build, (const char *[]){"-I", request->folders[i], NULL});
    for (size_t i = 0; i < request->option_count; i++)
        ARRAY_PUSH(build->words, request->options[i]);
    ARRAY_PUSH(build->words, "-lm");
    return status ? status : run_words(build);
}

static void cc_compile(struct arena *arena, const struct compile_request *request,
                       struct compile_reply *reply)
{
    struct build build = {.arena = arena, .request = request};
    struct text code = {0};
    build.folder = compile_folder(arena, &build.error);
    int status = build.folder ? run_compiler(&build) : -1;
    if (status == 0)
        status =
            file_read(path_of(&build, COMPILE_UNIT ".so"), LARGEST_BINARY, &code, &build.error);

    reply->log = arena_string(arena, status < 0 ? build.error.message : text_string(&build.log));
    if (status < 0 || (status > 0 && WIFSIGNALED(status)) ||
        (status > 0 && strstr(reply->log, "No space left on device")))
        reply->status = STATUS_INFRASTRUCTURE;
    else if (status > 0)
        reply->status = STATUS_COMPILE_ERROR;
    reply->binary.code = (struct bytes){arena_substring(arena, code.data, code.size), code.size};
    if (build.folder) {
        compile_inputs_read(arena, path_of(&build, COMPILE_UNIT ".rules"), reply);
        compile_inputs_read_linked(arena, path_of(&build, COMPILE_UNIT ".linked"), reply);
        folder_remove(build.folder);
    }
    compile_inputs_add(arena, compiler_file(arena, request->language, BACKEND_CPU), reply);
    free(build.words.items);
    text_free(&build.log);
    text_free(&code);
}

const struct compiler_class cc_compiler = {cc_compile};
