"""What lode init reads from sources as people write them, and what it leaves to be settled."""

import json
import shutil

import pytest
from mock_gpus import needs_nvrtc
from repositories import commit
from support import read_commented

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"
QUICK = ["--budget", "2", "--profile", "off"]


def draft(lode, name, text, status=0):
    """Gives the names that the unsettled items are about, and the draft."""
    lode.write(name, text)
    result = json.loads(lode("init", name, "--json", status=status).stdout)
    problem = read_commented(lode.folder / result["problem"])
    assert problem.get("unsettled", []) == result["unsettled"]
    return {item.split(":")[0] for item in result["unsettled"]}, problem


def test_a_guess_stops_check_and_tune_until_it_is_settled(lode):
    text = "void k(float *a, int n, int step) { for (int i = 0; i < n - step; i++) a[i] *= 2; }"
    names, problem = draft(lode, "k.c", text, status=2)
    assert names == {"step"}
    for job in (lode("check", "k.json", status=2), lode.tune(problem="k.json", status=2)):
        assert "- step: its value" in job.stderr and "lode capture" in job.stderr
    lode.write("k.json", problem | {"unsettled": []})
    lode("check", "k.json")


@pytest.mark.parametrize(
    ("text", "wanted", "variant"),
    [
        (
            GROUPS + "__global__ void k(float *y, int rows) {"
            " auto warp = cg::tiled_partition<32>(cg::this_thread_block());"
            " y[(blockIdx.x * 4 + warp.meta_group_rank()) * 32 + warp.thread_rank()] = 1; }\n"
            "void go(float *y, int rows) { dim3 b; b.x = 128; k<<<rows / 4, b>>>(y, rows); }",
            {"grid", "y"},
            {"block": [128], "grid": ["ceil(rows / 4)"]},
        ),
        (
            "__device__ int me() { return threadIdx.x; }\n"
            "__global__ void k(int n, float *y) { if (me() < n) y[0] = 1; }",
            {"block", "grid"},
            {"block": [256]},
        ),
        (
            "__constant__ float w[4], unused[2];\n__device__ int level;\n"
            f"__global__ void k(int n, float *y) {{ {INDEX} if (i < n) y[i] = w[i & 3] * level; }}",
            {"w", "level"},
            {"symbols": {"w": "w"}, "arguments": ["n", "y"]},
        ),
        (
            GROUPS + f"__global__ void k(int n, float *y) {{ {INDEX}"
            " cg::this_grid().sync(); if (i < n) y[i] = 1; }",
            {"grid", "block"},
            {"cooperative": True},
        ),
        (
            "struct P { float a; int n, m[2]; };\n"
            f"__global__ void k(P p, uint3 v, int n, float *y) {{ {INDEX}"
            " if (i < n) y[i] = p.a; }",
            {"p", "v"},
            {},
        ),
        (
            "__global__ void k(float *y, int cols) {"
            " y += (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x * cols + blockIdx.x * cols;"
            " for (int c = threadIdx.x; c < cols; c += 256) y[c] = 1; }",
            {"grid", "block"},
            {},
        ),
        (
            f"__global__ void k(int n, float *y) {{ {INDEX} for (; i < n; i += 1024) y[i] += 1; }}",
            {"grid"},
            {},
        ),
    ],
    ids=["groups", "helper", "variables", "grid sync", "structure", "grid extents", "fixed step"],
)
def test_what_a_kernel_hides_is_unsettled(lode, text, wanted, variant):
    names, problem = draft(lode, "k.cu", text, status=2)
    assert names == wanted
    assert variant.items() <= problem["variants"][0].items()
    lode.write("k.json", problem | {"unsettled": None})
    lode("space", "k.json")
    assert "?" not in json.dumps(problem)


def test_the_usual_idioms_need_no_guess(lode):
    needs_nvrtc(lode)
    lode.write("inner/op.cuh", "enum class op { MAX, SUM };\nenum { FIRST, SECOND };\n")
    lode.write("ops.cuh", '#include "inner/op.cuh"\n')
    names, problem = draft(
        lode,
        "k.h",
        '#include "ops.cuh"\n#ifdef WG\n#define TILE WG\n#elif defined(WG0)\n#define TILE WG0\n'
        "#else\n#define TILE 16\n#endif\nnamespace a {\n"
        "__global__ void k(int in, float *y, const float *x = nullptr) {"
        " constexpr int UNROLL = 2; int i = blockIdx.x * TILE + threadIdx.x;"
        " if (i < in) y[i] = x ? x[i] * int(op::SUM) : SECOND + 0 * UNROLL; } }",
    )
    variant = problem["variants"][0]
    assert not names and "options" not in variant and variant["entry"] == "a::k"
    assert variant["defaults"] == {"TILE": 16, "UNROLL": 2} and variant["block"] == ["TILE"]
    assert list(problem["sizes"][0]) == ["in_size"]


@pytest.mark.parametrize(
    ("formal", "argument"),
    [("struct P p", {"value": 1}), ("P p", {"value": 1}), ("float **p", {"count": 4})],
)
def test_numbers_do_not_pass_for_a_structure_or_for_pointers(lode, formal, argument):
    lode.write("k.cpp", f"struct P {{ float a; int n, m; }};\nvoid k({formal}, float *y) {{}}")
    arguments = [
        {"name": "p", "type": "float32"} | argument,
        {"name": "y", "type": "float32", "count": 4, "access": "out"},
    ]
    variants = [{"source": "k.cpp", "entry": "k"}]
    lode.write("k.json", {"lode": 1, "arguments": arguments, "variants": variants})
    assert f"is `{formal.split()[0]}" in lode("check", "k.json", status=2).stderr


NESTED = (
    "struct A { double x; char c; };\nstruct B { char n; struct A a[%d]; float w; };\n"
    "void k(int n, const struct B *b, float *y)"
    " { for (int i = 0; i < n; i++) y[i] = b[i].a[1].x + b[i].w; }"
)


def test_a_structure_may_hold_an_array_of_structures(lode):
    _, problem = draft(lode, "k.c", NESTED % 2, status=2)
    assert list(problem["arguments"][1]["type"]) == ["n", "a_0", "a_1", "w"]
    lode.write("k.json", problem | {"unsettled": [], "sizes": [{"n": 99}]})
    lode("check", "k.json")
    lode.write("wide.c", NESTED % 200)
    assert "the member `a`" in lode("init", "wide.c", status=2).stderr


def test_only_the_kernels_own_knobs_are_parameters(lode):
    text = (
        "#include <cublas_v2.h>\n#ifndef HOST_TILE\n#define HOST_TILE 8\n#endif\n"
        "__device__ float step(float x) { return x + RAND_MAX + CUBLAS_OP_T; }\n"
        "void step(int count) { if (count > HOST_TILE) exit(EXIT_FAILURE); }\n"
        "template <bool negate = false, bool prefetch = true>\n"
        f"__global__ void k(int n, int mode, float *y) {{ {INDEX}"
        " if (i < n) y[i] = negate ? mode : step(prefetch); }"
    )
    variant = draft(lode, "k.cu", text, status=2)[1]["variants"][0]
    assert set(variant["parameters"]) == {"T_prefetch", "BLOCK"}
    assert variant["entry"] == "k<0, T_prefetch>" and "options" not in variant


def test_a_guessed_count_multiplies_few_sizes(lode):
    sizes = ", ".join(f"int s{i}" for i in range(10))
    text = f"void put(float *); void k(float *y, {sizes}) {{ put(y); }}"
    lode.write("k.c", text)
    lode("init", "k.c", "--entry", "k", status=2)
    assert read_commented(lode.folder / "k.json")["arguments"][0]["count"] == "s0 * s1 * s2 * s3"


def test_the_launch_gives_what_the_kernel_hides(lode):
    text = (
        GROUPS + "__global__ void k(float *y, int rows) {"
        " auto warp = cg::tiled_partition<32>(cg::this_thread_block());"
        " y[blockIdx.x * warp.meta_group_size() + warp.meta_group_rank()] = 1; }\n"
        "void other() { int threads = 7; }\n"
        "void go(float *y, int m, int threads) { int blocks = div_up(32 * m, threads);"
        " k<<<blocks, threads>>>(y, m); }"
    )
    names, problem = draft(lode, "k.cu", text, status=2)
    variant = problem["variants"][0]
    assert names == {"grid", "y"} and variant["defaults"] == {"BLOCK": 256}
    assert variant["grid"] == ["ceil(32 * rows / BLOCK)"]


def test_a_header_in_another_folder_is_explained(lode):
    lode.write("include/far.h", "#define TWO 2\n")
    text = '#include "far.h"\nvoid k(int n, float *y) { for (int i = 0; i < n; i++) y[i] *= TWO; }'
    lode.write("k.c", text)
    assert '"include"' in lode("init", "k.c", status=2).stdout
    problem = read_commented(lode.folder / "k.json")
    problem["reference"]["include"] = problem["variants"][0]["include"] = ["include"]
    lode.write("k.json", problem)
    lode("check", "k.json")


def test_the_reference_gets_the_applications_flags(lode):
    lode.write("include/factor.h", "#define FACTOR (2 * Scale)\n")
    command = "c++ -DScale=3 -Iinclude -c src/k.cpp"
    entry = {"directory": str(lode.folder), "file": "src/k.cpp", "command": command}
    lode.write("compile_commands.json", json.dumps([entry]))
    text = (
        '#include "factor.h"\nstruct P { float x, y; };\nconst int TILE = 8;\n'
        "void k(int n, const P *p, float *y) {\n#pragma GCC unroll 2\n"
        " for (int i = 0; i < n; i++) y[i] = FACTOR * p[i].x + 0 * TILE; }"
    )
    _, problem = draft(lode, "src/k.cpp", text)
    assert problem["arguments"][1]["type"] == {"x": "float32", "y": "float32"}
    lode.write("k.json", problem | {"sizes": [{"n": 999}]})
    lode.tune(*QUICK, problem="k.json")
    assert lode.best()["verified"]


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_fortran_is_drafted_from_its_declarations(lode):
    _, problem = draft(
        lode,
        "k.f90",
        "SUBROUTINE Scale(x, y, & ! the user's arrays\n  & n) BIND(C, name='scale_all')\n"
        "  use iso_c_binding\n  integer, parameter :: tile = 16\n  integer(c_int), value :: n\n"
        "  real(c_double), intent(in) :: x(0:n)\n  real(c_float), dimension(n, 2) :: y\n"
        "  integer :: i\n  do i = 1, n, tile\n"
        "    y(i:min(n, i + tile - 1), 2) = real(x(i:min(n, i + tile - 1)))\n  end do\n"
        "end subroutine\n",
    )
    x, y, _ = problem["arguments"]
    assert (x["type"], x["count"], x["access"]) == ("float64", "n + 1", "in")
    assert (y["type"], y["count"], y["access"]) == ("float32", "2 * n", "inout")
    assert problem["variants"][0]["defaults"] == {"tile": 16}


def test_a_repositorys_macros_and_headers_are_found(lode):
    lode.write(
        "project/sum.h",
        "#ifndef SUM_H\n#define SUM_H\n#ifndef TILE\n#define TILE 500\n#endif\n"
        "static int sum(void) { int s = 0; for (int i = 0; i < TILE; i++) s += 2; return s; }\n"
        "#endif\n",
    )
    lode.write(
        "project/bench.c",
        '#include <stdio.h>\n#include "sum.h"\n'
        'int main(void) { printf("copy (%4d MB/s)", sum()); }',
    )
    lode.write("project/Makefile", "bench: bench.c sum.h\n\tcc -o bench bench.c\n")
    commit(lode.folder / "project")
    lode("init", "project", "--yes")
    problem = read_commented(lode.folder / "lode.json")
    assert problem["defaults"] == {"TILE": 500} and problem["editable"] == ["sum.h"]
    # The figure at 125 is padded, and the one that lode init saw was not.
    lode.write("lode.json", problem | {"parameters": {"TILE": [125, 500]}, "rounds": 2})
    assert "2: 2 ok" in lode.tune(problem="lode.json").stdout
    assert lode.best()["value"] == 1000


def test_a_placeholder_for_the_metric_is_unsettled(lode):
    lode.write("project/bench.sh", "echo done\n")
    commit(lode.folder / "project")
    assert "- metric: it is a placeholder" in lode("init", "project", "--yes", status=2).stdout
