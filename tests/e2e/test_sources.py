"""Sources as applications have them: host code, fixed values, their own flags, C++ and Fortran."""

import json
import os
import shutil

import pytest
from mock_gpus import needs_nvrtc
from support import affine_problem

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
needs_fortran = pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
QUICK = ("--strategy", "exhaustive")
ONE_SIZE = {"size_constraints": ["n == 1009"]}

LOOP = "for (int i = 0; i < n; i++) y[i] = SCALE * x[i] + 1.0f;"
HEAD = "void affine(int n, const float *x, float *y)"


def statuses(lode, name):
    return {trial["config"][name]: trial["status"] for trial in lode.searched()}


@pytest.mark.parametrize(
    "source, header, keys",
    [
        (f"#define SCALE \\\n  (1 + 6) // seven\n{HEAD} {{ {LOOP} }}", "", {}),
        (
            f'#include "fixed.h"\n{HEAD} {{ {LOOP} }}',
            "#ifndef FIXED_H\n#define FIXED_H\nstatic const int other = 1, SCALE = 7;\n#endif\n",
            {},
        ),
        (f"enum {{ SCALE = 7, NEXT }};\n{HEAD} {{ {LOOP} }}", "", {}),
        (
            f"static int one(void) {{ const int SCALE = 1; return SCALE; }}\n"
            f"{HEAD} {{ const int SCALE = one() * 7; n *= one(); {LOOP} }}",
            "",
            {},
        ),
        (f"#if 1\n#define SCALE 7\n#endif\n{HEAD} {{ {LOOP} }}", "", {"redefine": ["SCALE"]}),
        (f"{HEAD} {{ {LOOP.replace('SCALE', 'S')} }}", "", {"options": ["-DS=${SCALE}"]}),
    ],
    ids=["macro", "header", "enumerator", "local", "conditional", "option"],
)
def test_a_parameter_replaces_what_the_source_fixes(lode, source, header, keys):
    lode.write("fixed.h", header)
    lode.write_problem(affine_problem(parameters={"SCALE": [3, 7]}, **keys), source)
    assert "overrides the parameter" not in lode.tune(*QUICK).stderr
    assert statuses(lode, "SCALE") == {3: "ok", 7: "wrong_result"}
    exported = lode("export", "run.h5", "--format", "source").stdout
    assert "-DS=3" in exported or "7" not in exported.split("*/", 1)[1]


def test_an_empty_value_leaves_a_header_as_written(lode):
    lode.write("fixed.h", "static const int SCALE = 1 + // one\n  2;\n")
    problem = affine_problem(parameters={"SCALE": ["", 7]})
    lode.write_problem(problem, f'#include "fixed.h"\n{HEAD} {{ {LOOP} }}')
    lode.tune(*QUICK)
    assert statuses(lode, "SCALE") == {"": "ok", 7: "wrong_result"}


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"redefine": ["Q"]}, "'Q' is not a parameter"),
        ({"redefine": ["P"]}, "no source or header has '#define P VALUE'"),
        ({"options": ["-DX=${Q}"]}, "needs a parameter named 'Q'"),
        ({"compiler": "nvcc"}, "only cuda and hip have a choice of compilers"),
        ({"launch_bounds": [64]}, "only cuda and hip have launch bounds"),
        ({"compile_commands": "none.json"}, "none.json"),
        ({"compile_commands": "problem.json"}, "a list of commands"),
        ({"compile_commands": "empty.json"}, "no command was found that compiles"),
    ],
)
def test_a_mistake_is_named(lode, keys, message):
    lode.write("empty.json", [])
    lode.write_problem(affine_problem(**keys))
    assert message in lode("check", "problem.json", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_flags_come_from_compile_commands(lode, encoding):
    lode.write("my include/one.h", "#define ONE 1.0f\n")
    lode.write("build/flags.rsp", '-I"../my include"\n')
    command = "ccache cc '-DSCALE=(1 + 2)' -D P=9 @flags.rsp -Werror -MD -o k.o -c ../kernel.c"
    entries = [
        {"directory": str(lode.folder), "file": "old/kernel.c", "arguments": ["cc", "-DSCALE=7"]},
        {"directory": str(lode.folder / "build"), "file": "../kernel.c", "command": command},
    ]
    database = lode.folder / "build" / "compile_commands.json"
    database.write_text(json.dumps(entries, indent=1).replace("\n", "\r\n"), encoding=encoding)
    source = f'#include "one.h"\n{HEAD} {{ (void)P; {LOOP.replace("1.0f", "ONE")} }}'
    lode.write_problem(affine_problem(parameters={"P": 1}), source)
    assert "build/compile_commands.json" in lode.tune(*QUICK).stderr
    assert lode.best()["verified"]
    database.unlink()
    assert "options   -DSCALE=(1 + 2)\n" in lode("export", "run.h5", "--format", "source").stdout


PARALLEL = {
    "directive": "#  pragma omp parallel for\n",
    "header": '#include "parallel.h"\nPARALLEL',
    "comment": "/* #pragma omp parallel for */",
}


@pytest.mark.parametrize(
    ("way", "options", "command", "exported"),
    [
        ("directive", None, None, "-fopenmp"),
        ("header", ["-O2"], None, "-O2 -fopenmp"),
        ("comment", None, None, "none"),
        ("directive", ["-fno-openmp"], None, "-fno-openmp"),
        ("directive", None, "cc -O2", "-O2 -fno-openmp"),
        ("directive", None, "icx -qopenmp", "-fopenmp"),
    ],
)
def test_c_gets_openmp_unless_it_is_told_otherwise(lode, way, options, command, exported):
    lode.write("parallel.h", '#define PARALLEL _Pragma("omp parallel for")\n')
    if command:
        entry = {"directory": ".", "file": "kernel.c", "command": f"{command} -c kernel.c"}
        lode.write("compile_commands.json", [entry])
    problem = affine_problem(parameters={"SCALE": [3]}, options=options)
    lode.write_problem(problem | ONE_SIZE, f"{HEAD} {{\n{PARALLEL[way]} {LOOP} }}")
    lode.tune()
    assert f"options   {exported}\n" in lode("export", "run.h5", "--format", "source").stdout


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_race_in_c_is_caught_with_no_option(lode):
    source = f"""int usleep(unsigned);
    {HEAD} {{
        volatile float shared;
        #pragma omp parallel for
        for (int i = 0; i < n; i++) {{
            shared = x[i];
            usleep(50); /* so that the other thread runs, however busy the cores are */
            y[i] = 3 * shared + 1;
        }}
    }}"""
    lode.write_problem(affine_problem(parameters={}), source)
    assert "wrong_result" in lode.tune(status=3).stdout


CPP = """
#include <algorithm>
namespace app {
template <int Scale, class T> static void affine(int n, const T *x, T *y)
{
    static const T one = std::min(n, 1);
    static_assert(_OPENMP, "");
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = Scale * x[i] + one;
}
}
"""

FORTRAN = """
module kernels
  use iso_c_binding
  integer, parameter :: SCALE = 7 ! isn't right
contains
  subroutine Affine(n, x, y) &
      bind(c, name="app_affine")
    integer(c_int), value :: n
    real(c_float) :: x(n), y(n)
    !$omp parallel do
    do i = 1, n
      y(i) = SCALE * x(i) + ONE + 0 * _OPENMP
    end do
  end subroutine
end module
"""


@pytest.mark.parametrize(
    "name, entry, source",
    [
        pytest.param("kernel.cpp", "app::affine<SCALE>", CPP, id="cpp"),
        pytest.param("kernel.f90", "affine", FORTRAN, id="fortran", marks=needs_fortran),
    ],
)
def test_cpp_and_fortran_are_tuned_with_openmp(lode, name, entry, source):
    parameters = {"SCALE": [3, 7], "ONE": 1}
    lode.write_problem(
        affine_problem(language="c", source=name, entry=entry, parameters=parameters), source
    )
    problem = json.loads((lode.folder / "problem.json").read_text())
    del problem["variants"][0]["language"]
    lode.write("problem.json", problem)
    lode.tune(*QUICK)
    assert statuses(lode, "SCALE") == {3: "ok", 7: "wrong_result"}
    assert lode.best()["verified"]


APPLICATION = """
#include <type_traits>
#include <utility>
constexpr int SCALE = 7;
struct Host {
    Host(int n) : first{n}, second(n) { if (n) second = 0; }
    int first, second;
};
template <class T> struct Term {
    __device__ Term(T x) : value{x} { if (SCALE) { value *= SCALE; } }
    __device__ T operator()() const { return value + 1; }
    T value;
};
namespace app { namespace {
template <class T, int Block>
static __global__ void __launch_bounds__(32) affine(int n, const T *x, T *y)
{
    static_assert(std::is_same<T, float>::value || !TRIMMED, "an unwanted instantiation");
    for (int i = blockIdx.x * Block + threadIdx.x; i < n; i += gridDim.x * Block)
        y[i] = Term<T>(x[i])();
}
template <class T, int Block> void affine(T *y) { affine<T, Block><<<1, Block>>>(1, y, y); }
} }
__global__ void other(float *y) { static_assert(!TRIMMED, "an unwanted kernel"); }
int main() { app::affine<double, 32><<<1, 32>>>(Host(1).first, nullptr, nullptr); }
"""


def write_application(lode, source=APPLICATION, **keys):
    keys = {
        "entry": "app::(anonymous namespace)::affine<float, BLOCK>",
        "parameters": {"BLOCK": 64, "SCALE": 3, "TRIMMED": 1, "CAP": 0},
        "launch_bounds": ["BLOCK", 2],
        "options": ["-maxrregcount=${CAP}"],
        "block": ["BLOCK"],
    } | keys
    lode.write_problem(affine_problem("cuda", **keys), source)


def check(lode, **keywords):
    needs_nvrtc(lode)
    return lode("check", "problem.json", "--compile-only", "--arch", "sm_90", **keywords)


@needs_nvcc
def test_only_the_wanted_kernel_of_an_application_is_compiled(lode):
    write_application(lode)
    assert "with nvcc for sm_90" in check(lode).stdout
    write_application(lode, compiler="nvrtc")
    result = check(lode, status=2)
    assert "type_traits" in result.stdout + result.stderr


@needs_nvcc
def test_a_file_that_cannot_be_trimmed_is_compiled_whole(lode):
    source = """__global__ void hidden(int n, const float *x, float *y) { *y = P; }
        struct Twice { __device__ float of(float x); };
        float Twice::of(float x) { return 2 * x; }
        __global__ void plain(int n, const float *x, float *y) { *y = Twice().of(*x); }"""
    problem = affine_problem("cuda", entry="plain", parameters={"P": 1})
    lode.write_problem(problem, "#include <type_traits>\n" + source)
    assert "with nvcc" in check(lode).stdout


@pytest.mark.parametrize("compiler", ["nvrtc", pytest.param("nvcc", marks=needs_nvcc)])
def test_lodes_own_files_hide_none_of_the_sources(lode, compiler):
    lode.write("kernel.cu", f"__global__ {HEAD} {{ {LOOP} }}")
    lode.write("main.cu", '#include "kernel.cu"\n')
    keys = {"source": "main.cu", "compiler": compiler, "parameters": {"SCALE": 3}}
    problem = affine_problem("cuda", **keys)
    lode.write("problem.json", problem | {"reference": None})
    check(lode)


def test_an_error_outlasts_a_long_chain_of_includes(lode):
    for depth in range(150):
        lode.write(f"a_long_name_{depth}.h", f'#include "a_long_name_{depth + 1}.h"\n')
    lode.write("a_long_name_150.h", "#error at the bottom\n")
    problem = affine_problem(parameters={"SCALE": 3})
    lode.write_problem(problem, f'#include "a_long_name_0.h"\n{HEAD} {{ {LOOP} }}')
    result = lode("check", "problem.json", status=2)
    assert "at the bottom" in result.stdout + result.stderr


def test_a_source_may_join_files_that_the_application_links(lode):
    lode.write("uses.c", f"extern int SCALE;\n{HEAD} {{ {LOOP} }}")
    problem = affine_problem(parameters={"P": 1})
    lode.write_problem(problem, '#include "uses.c"\nint SCALE = 3 * P;\n')
    lode.tune(*QUICK)
    assert statuses(lode, "P") == {1: "ok"}


@pytest.mark.skipif(not shutil.which("hipcc"), reason="needs hipcc")
def test_hipcc_compiles_the_wanted_kernel(lode):
    write_application(lode)
    result = lode("check", "problem.json", "--compile-only", "--arch", "gfx90a")
    assert "with hipcc for gfx90a" in result.stdout and " registers (" in result.stdout


@pytest.mark.gpu
def test_an_application_is_tuned_through_nvcc(lode):
    parameters = {"BLOCK": [64, 128], "SCALE": [3, 7], "TRIMMED": 1, "CAP": [0, 32]}
    write_application(lode, parameters=parameters)
    lode.tune(*QUICK)
    found = {(trial["config"]["SCALE"], trial["status"]) for trial in lode.searched()}
    assert found == {(3, "ok"), (7, "wrong_result")}
    assert lode.best()["verified"]
