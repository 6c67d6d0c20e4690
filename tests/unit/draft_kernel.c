#include <string.h>

#include "draft/kernel.h"
#include "draft/project.h"
#include "unit.h"

/* `wanted` lists pieces of the draft, with ' for " and with | between them. */
static void expect_draft(const char *name, const char *entry, const char *wanted)
{
    struct draft draft = {.path = "problem.json"};
    struct source source;
    struct error error;
    const char *path = arena_printf(&draft.arena, "%s/init/%s", LODE_TEST_CASES, name);
    assert_int_equal(source_open(&source, &draft.arena, path, &error), 0);
    struct kernel *kernel = kernel_read(&draft, &source, entry, &error);
    assert_non_null(kernel);
    kernel_write(kernel, (struct kernel_changes){0});
    for (char *at = draft.text.data; (at = strchr(at, '"'));)
        *at = '\'';
    for (char *rest = arena_string(&draft.arena, wanted); rest;) {
        const char *piece = strsep(&rest, "|");
        if (!strstr(draft.text.data, piece))
            fail_msg("no %s in\n%s", piece, draft.text.data);
    }
    source_close(&source);
    draft_free(&draft);
}

TEST(counts_follow_the_indices)
{
    expect_draft("matmul.cu", NULL,
                 "'M * K', 'access': 'in'|'N * K', 'access': 'in'|'M * N', 'access': 'out'");
    expect_draft("gemv.c", NULL,
                 "'m * k', 'access': 'in'|'k', 'access': 'in'|'m', 'access': 'out'");
    expect_draft("transpose.cl", NULL, "'width * height', 'access': 'out'");
    expect_draft("several.cu", "jacobi", "'float64', 'count': 'nx * ny', 'access': 'inout'");
    expect_draft("several.cu", "smooth",
                 "'n + 6', 'access': 'in'|'block': ['CHUNK']|'redefine': ['CHUNK']");
    expect_draft("several.cu", "histogram", "'fill': [0, 256]|256, 'access': 'inout', 'fill': 0");
    expect_draft("several.cu", "row_scale", "'rows * cols', 'access': 'in'|'grid': ['rows']");
    expect_draft("several.cu", "copy4", "'4 * n', 'access': 'out'|There is no reference");
}

TEST(launches_follow_the_guards_and_tiles)
{
    expect_draft(
        "matmul.cu", NULL,
        "['ceil(N / TILE_WIDTH)', 'ceil(M / TILE_WIDTH)']|{'TILE_WIDTH': 16}|'block': [16, 16]");
    expect_draft("several.cu", "unguarded",
                 "['BLOCK_SIZE', 'BLOCK_SIZE']|'inner % 32 == 0'|'rows % BLOCK_SIZE == 0'");
    expect_draft("several.cu", "partial_sums",
                 "'ceil(n / 256)', 'access': 'out'|'block': [256]|'shared_bytes': 1024");
    expect_draft("several.cu", "dot", "'dot<float, T_THREADS>'|'dot<float, 256>'|'count': 1,");
    expect_draft("../../../kernels/stencil/naive.cu", NULL,
                 "'ny', 'nz']|'nx * ny * nz', 'access': 'out'");
    expect_draft("../../../kernels/transpose/naive.cu", NULL,
                 "['ceil(rows * columns / BLOCK)']|'rows * columns', 'access': 'in'");
}

TEST(a_brace_that_each_branch_opens_counts_once)
{
    expect_draft("branches.cu", NULL, "'count': 'n', 'access': 'out'|['ceil(n / BLOCK)']");
}

TEST(what_a_shader_does_not_show_is_unsettled)
{
    expect_draft("hidden.wgsl", NULL,
                 "'width: the source gives it no value|'grid: no bounds check|'x: its count is a "
                 "guess|'block': ['width']");
}

TEST(a_workgroup_size_with_no_value_is_guessed_as_a_block)
{
    expect_draft("preprocessed.wgsl", NULL, "'defaults': {'WG_SIZE': 256}");
}

static void expect_metric(const char *output, double wanted, const char *unit)
{
    struct draft draft = {0};
    struct project project = {.draft = &draft};
    struct error error;
    double value = 0;
    assert_true(project_guess_metric(&project, output));
    assert_int_equal(metric_find(&project.metric, output, &value, &error), 0);
    assert_true(value == wanted);
    assert_string_equal(project.metric.measure.unit, unit);
    draft_free(&draft);
}

TEST(metrics_are_found_by_their_units)
{
    expect_metric("n = 512\nTime (ms) = 3.25\n", 3.25, "ms");
    expect_metric("Performance= 35.5 GFlop/s, Time= 3.7 msec, Size= 131072000 Ops\n", 35.5,
                  "GFLOP/s");
    expect_metric("run 1 took 2.5e-3 s\nrun 2 took 1.5e-3 s\n", 1.5e-3, "s");
    expect_metric("step 1: 0 ms\nstep 2: 0 ms\nin all 4 ms\n", 4, "ms");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_follow_the_indices),
        cmocka_unit_test(launches_follow_the_guards_and_tiles),
        cmocka_unit_test(a_brace_that_each_branch_opens_counts_once),
        cmocka_unit_test(what_a_shader_does_not_show_is_unsettled),
        cmocka_unit_test(a_workgroup_size_with_no_value_is_guessed_as_a_block),
        cmocka_unit_test(metrics_are_found_by_their_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
