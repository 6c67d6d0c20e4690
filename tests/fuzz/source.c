/* What is read of users' sources without a compiler, and what their build tools write. */
#include <string.h>

#include "analysis/explain/source_lines.h"
#include "base/secret/secret.h"
#include "core/load/load.h"
#include "core/load/private.h"
#include "core/problem/device_code.h"
#include "core/problem/includes.h"
#include "core/problem/wgsl_workgroup.h"
#include "device/compile_inputs.h"
#include "device/gpu/rtc/trim.h"
#include "fuzz.h"
#include "llm/rewrite/excerpt.h"

static const char on_a_grid[] = "\"block\": [\"BLOCK\"], \"grid\": 1";

static const char *problem_text(struct arena *arena, const char *source, const char *more)
{
    return arena_printf(arena,
                        "{\"lode\": 1, \"arguments\": [{\"name\": \"y\", \"type\": \"float32\", "
                        "\"count\": 4, \"access\": \"out\"}], \"variants\": [{\"source\": \"%s\", "
                        "\"entry\": \"k\", \"parameters\": {\"BLOCK\": [32, 64]}, %s}]}",
                        source, more);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

/* The source, then a NUL and a model's code for it. */
static bool run_cuda(struct arena *arena, struct bytes input)
{
    const char *text = input_take_string(arena, &input), *code = input_string(arena, input);
    struct error error;
    struct text out = {0};
    trim_source(&out, text, "k", "/p");
    REQUIRE(count_lines(text_string(&out)) == count_lines(text));
    secret_redact(arena, text);
    if (includes_check(code, (struct include_rules){text, true, 1, "\n"}, &error) < 0)
        refused(&error);
    const char *more = arena_printf(
        arena, "%s, \"redefine\": \"BLOCK\", \"launch_bounds\": [\"BLOCK\", 2]", on_a_grid);
    struct problem *problem =
        load_problem(arena, problem_text(arena, "kernel.cu", more), text, &error);
    if (problem) {
        const struct variant *variant = problem->variants;
        struct device_code used = device_code_of(arena, variant);
        device_code_uses(used, "table");
        device_code_declares_constant(used, "table");
        excerpt_print(&out, variant, 400);
        excerpt_print_names(&out, variant, "table cell", 400);
        excerpt_splice(arena, variant, code,
                       arena_new(arena, variant->header_count + 1, sizeof(const char *)));
    }
    text_free(&out);
    return use_problem(arena, problem, &error);
}

static void seed_cuda(struct corpus *corpus)
{
    CORPUS_ADD_PARTS(
        corpus,
        "# 1 \"/p/kernel.cu\"\n#include \"tiles.h\"\n#ifdef A\n#define BLOCK 32 // a\n#else\n"
        "constexpr int BLOCK = 64;\n#endif\ntypedef float real;\nenum { PAD = 1, WIDE };\n"
        "__constant__ int table[2] = {1, 2};\nnamespace a {\n"
        "template <class T> struct cell : base { T at; cell() : at{0} {} };\n"
        "__device__ auto operator+(cell<int> c) -> int { return table[PAD]; } }\n"
        "__global__ void __launch_bounds__(8) k(real *y) { y[0] = +a::cell<int>() * BLOCK; }\n"
        "void k() {\n auto f = [] { return R\"(})\"; }; const char *password = \"hunter2hunter2\"; "
        "}\n",
        "#include <../a.h>\n__device__ int g() { return 1; }\n__global__ void k(real *y) { g(); }");
    corpus_add_string(corpus, "const int BLOCK = 1;\nextern \"C\" __global__ void k(float *y) {}");
}

static bool run_wgsl(struct arena *arena, struct bytes input)
{
    const char *text = input_string(arena, input);
    struct wgsl_module module = wgsl_read(arena, text);
    wgsl_mark_used(&module, "k");
    for (size_t i = 0; i < module.count; i++) {
        const struct wgsl_declaration *next = &module.declarations[i];
        REQUIRE(text <= next->start && next->start <= next->end && next->end <= strchr(text, 0));
        REQUIRE(!next->is_resource || wgsl_argument_of(&module, next, 2, true) <= 2);
    }
    struct text bytes = {0};
    wgsl_print_workgroup_bytes(&bytes, &module);
    wgsl_print_zeroing(&bytes, text);
    text_free(&bytes);
    struct error error;
    return use_problem(
        arena, load_problem(arena, problem_text(arena, "kernel.wgsl", on_a_grid), text, &error),
        &error);
}

static void seed_wgsl(struct corpus *corpus)
{
    corpus_add_string(
        corpus, "enable f16; /* a /* b */ */\n@id(1) override BLOCK: u32 = 8;\n"
                "alias Row = array<vec4<f16>, 2 * (BLOCK >> 1)>;\nstruct Tile { @size(64) a: Row, "
                "b: mat3x2f }\nvar<workgroup> tile: array<Tile, 2>;\n"
                "@group(0) @binding(0) var<storage, read_write> y: array<atomic<u32>>;\n"
                "@compute @workgroup_size(BLOCK, 1,) fn k() { _ = tile[arrayLength(&y)]; }\n");
    REQUIRE(corpus_add_files(corpus, "kernels/{acceptance,gemv_q4}/*.wgsl") > 0);
}

static int count_import(void *count, struct bytes path)
{
    REQUIRE(path.size && strlen(path.data) == path.size && !strchr(path.data, '\n'));
    ++*(size_t *)count;
    return 0;
}

static bool run_imports(struct arena *arena, struct bytes input)
{
    const char *text = input_string(arena, input);
    size_t count = 0;
    python_find_imports(text, count_import, &count);
    fortran_find_includes(text, count_import, &count);
    fortran_find_modules(text, count_import, &count);
    return count > 0;
}

static void seed_imports(struct corpus *corpus)
{
    corpus_add_string(corpus, "import a.b as c, d # e\r\n  from ..f.g import (h,\n i)\n");
    corpus_add_string(corpus, "!$ use omp_lib; USE, non_intrinsic :: &\n a\n include 'b.inc'\n");
}

/* compile_commands.json, then a NUL and a file of options. Neither may name another folder. */
static bool run_commands(struct arena *arena, struct bytes input)
{
    if (memchr(input.data, '/', input.size) || memmem(input.data, input.size, "..", 2) ||
        memmem(input.data, input.size, "\\u", 2))
        return false;
    const char *database = input_take_string(arena, &input);
    const char *text = problem_text(arena, "k.c", "\"compile_commands\": \"commands.json\"");
    static const char source[] = "void k(float *y) {}";
    scratch_write(arena, "built/commands.json", (struct bytes){database, strlen(database)});
    scratch_write(arena, "built/options", input);
    scratch_write(arena, "built/k.c", (struct bytes){source, strlen(source)});
    const char *path = scratch_write(arena, "built/p.json", (struct bytes){text, strlen(text)});
    struct error error;
    return use_problem(arena, problem_load(path, PROBLEM_WHOLE, &error), &error);
}

static void seed_commands(struct corpus *corpus)
{
    CORPUS_ADD_PARTS(corpus,
                     "[{\"file\": \"a.c\"}, {\"directory\": \".\", \"file\": \"k.c\", \"command\": "
                     "\"ccache cc -DBLOCK=8 -D 'A=\\\"a b\\\"' -I. -O2 -include k.c @options\"}]",
                     "-std=c11 -U B\\ C \"-fno-math-errno\"\r\n");
    corpus_add_string(corpus,
                      "[{\"file\": \"k.c\", \"arguments\": [\"nvcc\", \"--use_fast_math\", "
                      "\"-Xcompiler\", \"-O3\", \"--options-file=options\", \"-isystem\"]}]");
}

static bool run_dependencies(struct arena *arena, struct bytes input)
{
    struct compile_reply reply = {0};
    compile_inputs_read(arena, scratch_write(arena, "rules.d", input), &reply);
    for (size_t i = 0; i < reply.input_count; i++)
        REQUIRE(*reply.inputs[i].path == '/');
    return reply.input_count > 0;
}

static void seed_dependencies(struct corpus *corpus)
{
    corpus_add_string(corpus, "k.o: k.c /none/a\\ b.h \\\n /none/$$c\\#.h\r\n/none/d.h:\n");
}

/* What nvdisasm prints. */
static bool run_listing(struct arena *arena, struct bytes input)
{
    struct snapshot_file source = {"/p/k.cu", .content = {"a;\n  b;\r\n", 9}};
    struct source_lines lines = {.variant = &(struct variant){.source = &source}};
    source_lines_add(arena, &lines, input_string(arena, input), (const char *[]){"k"}, 1);
    struct text out = {0}, members = {0};
    struct json_writer json = {.out = &members};
    json_begin_object(&json, NULL);
    source_lines_write(&out, &json, &lines, NULL);
    bool taken = out.size > 0;
    text_free(&out);
    text_free(&members);
    return taken;
}

static void seed_listing(struct corpus *corpus)
{
    corpus_add_string(corpus, "\t.section\t.text.k,\"ax\",@progbits\n"
                              "\t//## File \"/cuda/a.h\", line 9 inlined at \"k.cu\", line 2\n"
                              "\t//## File \"k.cu\", line 2\n"
                              "        /*0010*/  { @!P0 LDG.E.U8 R1, desc[UR4][R2.64] ;\n"
                              "        /*0020*/  BAR.SYNC 0x0 ;\n$k$division:\n/*0030*/ STL;\n");
}

const struct harness source_harnesses[] = {{"cuda", run_cuda, seed_cuda},
                                           {"wgsl", run_wgsl, seed_wgsl},
                                           {"imports", run_imports, seed_imports},
                                           {"commands", run_commands, seed_commands},
                                           {"dependencies", run_dependencies, seed_dependencies},
                                           {"listing", run_listing, seed_listing},
                                           {0}};
