"""Kernel Tuner's calls, through the Python package."""

import json
import shutil

import numpy
import pytest
from mock_gpus import install_emulated_gpus, install_working_gpu
from packages import in_folder, package  # noqa: F401
from support import find_cuda_tool

from lode.accuracy import AccuracyObserver, TunablePrecision
from lode.file_utils import store_output_file
from lode.kernelbuilder import PythonKernel
from lode.observers import BenchmarkObserver
from lode.observers.ncu import NCUObserver

N = 1000
A = numpy.linspace(1, 2, N, dtype="float32")
ARGUMENTS = [numpy.zeros_like(A), A, numpy.int32(N)]
ANSWER = [2 * A, None, None]

# It says that it took `cost` ms.
HOST = """
extern "C" float twice(float *c, const float *a, int n) {
    for (int i = 0; i < n; i++) c[i] = 2 * a[i];
    return cost;
}"""
GRID = {
    "opencl": """
__kernel void twice(__global float *c, __global float *a, int n) {
    #pragma unroll loop_unroll_factor
    for (int k = 0; k < tile; k++) {
        int i = get_global_id(0) * tile + k;
        if (i < n) c[i] = 2 * a[i];
    }
}""",
    "cuda": """
__constant__ float factor[1];
template <typename T, int TILE> __global__ void twice(T *c, T *a, int n) {
    extern __shared__ T staged[];
    #pragma unroll loop_unroll_factor
    for (int k = 0; k < TILE; k++) {
        int i = (blockIdx.x * block_size_x + threadIdx.x) * TILE + k;
        staged[threadIdx.x] = i < n ? a[i] : 0;
        if (i < n) c[i] = factor[0] * staged[threadIdx.x];
    }
}""",
}


def tune(parameters, source=HOST, arguments=ARGUMENTS, **options):
    return package.tune_kernel("twice", source, N, arguments, parameters, **options)


def test_results_metrics_objective_and_printing(lode, capsys):
    metrics = {"rate": lambda p: 8 / p["time"], "double": "2 * rate"}
    results, env = tune(
        {"cost": [4, 1, 2, 3], "label": ["a"]},
        restrictions=["cost != 3", lambda p: p["label"] == "a", lambda cost: cost > 0],
        answer=ANSWER,
        metrics=metrics,
        iterations=40,
        objective="double",
        objective_higher_is_better=False,
    )
    assert [(r["cost"], r["time"], r["double"]) for r in results] == [
        (4, 4, 4),
        (1, 1, 16),
        (2, 2, 8),
    ]
    assert results[0]["times"] == [4] * 40 and env["best_config"] is results[0]
    assert "cost=1, label=a, time=1.000ms, rate=8.000, double=16.000\n" in capsys.readouterr().out
    assert not ARGUMENTS[0].any()
    json.dumps([results, env])
    store_output_file("t4", results, {"cost": [], "label": []})
    lode("import", "t4.json", "-o", "t4.h5")
    assert package.open("t4.h5").best[0]["config"]["cost"] == 1


@pytest.mark.parametrize("language", ["opencl", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_grids_divisors_and_blocks_that_are_too_large(language):
    name, more = "twice", {}
    if language == "cuda":
        name = "twice<float, tile>"
        more = {
            "cmem_args": {"factor": numpy.float32([2])},
            "smem_args": {"size": "4*block_size_x"},
        }
    parameters = {"block_size_x": [32, 1 << 20], "tile": [3], "loop_unroll_factor": [0]}
    call = name, GRID[language], N, ARGUMENTS
    divisors = ["block_size_x", lambda p: p["tile"]]
    (result,), _ = package.tune_kernel(*call, parameters, divisors, answer=ANSWER, **more)
    assert result["block_size_x"] == 32 and result["time"] > 0
    chosen = {name: result[name] for name in parameters}
    half = package.run_kernel(*call, chosen, ["2 * block_size_x * tile"], **more)[0]
    assert (half[:576] == 2 * A[:576]).all() and not half[576:].any()


def test_counters_by_name_and_an_empty_array(lode, monkeypatch):
    install_working_gpu(lode)
    for name, value in lode.environment.items():
        monkeypatch.setenv(name, value)
    call = {"block_size_x": [32, 64]}, "__global__ void twice(float *none) {}", [A[:0]]
    results, _ = tune(*call, observers=[NCUObserver(["lts__unusual.sum"])])
    assert [result["lts__unusual.sum"] for result in results] == [32, 64]
    with pytest.raises(package.UnsupportedError, match=r"gives no 'dram__bytes\.sum'"):
        tune(*call, observers=[NCUObserver(["dram__bytes.sum"])])


def test_wrong_answers_and_compile_errors_raise():
    off = [2 * A + 0.01, None, None]
    with pytest.raises(RuntimeError, match="verification failed for: cost=1"):
        tune({"cost": [1]}, answer=off)
    assert tune({"cost": [1]}, answer=off, atol=0.02)[0][0]["time"] == 1
    with pytest.raises(package.CompileError, match=r"(?s)cost=oops.*oops"):
        tune({"cost": ["oops"]})


def test_verify_sees_the_outputs():
    def verify(answer, outputs, atol):
        assert outputs[1:] == [None, None] and atol == 0.5
        return abs(outputs[0].sum() - answer[0]) < atol

    assert tune({"cost": [1]}, answer=[3000, None, None], verify=verify, atol=0.5)[0]
    with pytest.raises(package.WrongResultError):
        tune({"cost": [1]}, answer=[2000, None, None], verify=verify, atol=0.5)


def test_a_crash_costs_one_configuration_and_inputs_may_be_written():
    source = "float twice(float *c, float *a, int n) { a[0]++; if (cost == 2) c[1L << 40] = 1; "
    with pytest.warns(package.LodeWarning, match="1 configurations crashed"):
        results, env = tune({"cost": [2, 1]}, source + "return a[0]; }")
    assert isinstance(results[0]["__error__"], package.util.RuntimeFailedConfig)
    assert env["best_config"]["times"] == [2] * 7 and A[0] == 1


def test_a_negative_time_is_a_failure_and_a_failure_is_never_the_best():
    with pytest.warns(package.LodeWarning, match="negative time"):
        (result,), env = tune({"cost": [-1]}, device=1)
    assert "__error__" in result and "best_config" not in env


def test_a_structure_by_value_and_arguments_of_the_wrong_type(lode, monkeypatch):
    install_emulated_gpus(lode)
    for name, value in lode.environment.items():
        monkeypatch.setenv(name, value)
    source = """struct S { char on; double by; };
        __global__ void fill(float *c, S s, int n) { c[n] = s.on * s.by; }"""
    structure = numpy.array((2, 1.25), numpy.dtype("i1, f8", align=True))[()]
    call = "fill", source, 1
    assert package.run_kernel(*call, [A, structure, numpy.int32(3)], {})[0][3] == 2.5
    with pytest.warns(package.LodeWarning) as caught:
        package.tune_kernel(*call, [numpy.ones(9), structure, numpy.int64(3)], {"k": [1]})
    first, _, last = (str(each.message) for each in caught)
    assert first == "argument 0 is float64, but fill takes float32"
    assert "parameter 3 of fill has 4 bytes" in last


def test_an_array_that_host_code_gets_twice_is_one():
    source = (
        "float scan(int *o, int *x) { for (int i = 1; i < 4; i++) o[i] += x[i - 1]; return 1; }"
    )
    x, sums = numpy.arange(5, dtype="int32"), numpy.int32([0, 1, 3, 6, 4])
    results = package.run_kernel("scan", source, 1, [x, x[:]], {})
    assert [each.tolist() for each in results] == [sums.tolist()] * 2
    assert package.tune_kernel("scan", source, 1, [x, x], {"k": [1]}, answer=[None, sums])[0]
    with pytest.raises(package.UnsupportedError, match="arguments 0 and 1 overlap in part"):
        package.run_kernel("scan", source, 1, [x[1:], x[:4]], {})


def test_host_code_gets_the_variables_that_it_asks_for_and_a_warning_about_files(monkeypatch):
    monkeypatch.setenv("SCALE", "5")
    source = """#include <stdio.h>
        #include <stdlib.h>
        float f(int *o) { o[0] = atoi(getenv("SCALE")); fopen("log", "w"); return 1; }"""
    with pytest.warns(package.LodeWarning, match="cannot write to yours"):
        assert package.run_kernel("f", source, 1, [numpy.int32([0])], {})[0] == [5]
    with pytest.raises(package.UnsupportedError, match="directives"):
        import lode.utils.directives  # noqa: F401


CUDA_HOST = """
__global__ void kernel(float *c, const float *a) { c[blockIdx.x] = 2 * a[blockIdx.x]; }
extern "C" float twice(float *c, float *a, int n) { kernel<<<n, 1>>>(c, a); return cost; }"""


@pytest.mark.skipif(not find_cuda_tool("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("has_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_host_code_that_calls_cuda_on_pinned_arrays(monkeypatch, has_gpu):
    monkeypatch.setattr("lode.kernel_tuner.job.is_pinned", lambda _: True)
    if has_gpu:
        assert tune({"cost": [3]}, CUDA_HOST, lang="C", answer=ANSWER)[0][0]["time"] == 3
        return
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.warns(package.LodeWarning, match="CUDA driver version|no CUDA-capable device"):
        assert "__error__" in tune({"cost": [3]}, CUDA_HOST, lang="C")[0][0]


@pytest.mark.skipif(not find_cuda_tool("nvcc"), reason="needs nvcc")
def test_an_architecture_that_nvcc_has_dropped_gives_way_to_its_oldest(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.warns(package.LodeWarning) as caught:
        tune({"cost": [3]}, CUDA_HOST, lang="C", compiler_options=["-arch=sm_20"])
    assert "this nvcc has no sm_20, so sm_" in str(caught[0].message)


@pytest.mark.opencl
def test_host_code_that_calls_opencl():
    source = """#include <CL/cl.h>
        float twice() { cl_uint n = 0; clGetPlatformIDs(0, 0, &n); return n ? cost : -1; }"""
    assert tune({"cost": [3]}, source, [], lang="C")[0][0]["time"] == 3


def test_the_cache_resumes_after_ctrl_c_and_a_kill_and_is_simulated(lode):
    def interrupt(result):
        if result["cost"] == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        tune({"cost": [1]}, cache="kept")
        tune({"cost": [1, 3]}, cache="kept", metrics={"stop": interrupt})
    assert caught.value.results[0]["time"] == 1
    path = lode.folder / "kept.json"
    assert list(json.loads(path.read_text())["cache"]) == ["1"]

    path.write_text(path.read_text().replace('"time": 1.0', '"time": 9.0')[:-3] + ',\n"2": {"co')
    assert [r["time"] for r in tune({"cost": [1, 2, 3]}, cache=path)[0]] == [9, 2, 3]
    assert list(json.loads(path.read_text())["cache"]) != ["1"]
    assert sorted(package.open(path).trials["time_ms"]) == [2, 3, 9]
    replayed, _ = tune(
        {"cost": [1, 2, 3]}, "__global__ void f();", cache=path, simulation_mode=True
    )
    assert [r["time"] for r in replayed] == [9, 2, 3]
    with pytest.raises(ValueError, match="tune_params_keys"):
        tune({"other": [1]}, cache=path)


@pytest.mark.parametrize("strategy", ["random_sample", "bayes_opt", "pso"])
def test_a_strategy_keeps_to_its_budget_and_the_restrictions(strategy):
    results, _ = tune(
        {"cost": [1], "x": range(50), "y": ["a", "b", (1, 2)]},
        restrictions=lambda p: p["x"] % 7 == 0,
        strategy=strategy,
        strategy_options={"max_fevals": 6},
    )
    assert len({(r["x"], r["y"]) for r in results}) == 6 and all(r["x"] % 7 == 0 for r in results)


def test_generated_sources_defines_and_headers(lode):
    lode.write("parts/part.h", "#define FACTOR 2")
    source = lambda p: '#include "part.h"\n' + HOST.replace("2 *", "FACTOR *") + f"// {p['k']}"  # noqa: E731
    options = {"lang": "C", "defines": {"cost": "k + 1"}, "compiler_options": ["-Iparts"]}
    assert [r["time"] for r in tune({"k": [1, 2]}, source, answer=ANSWER, **options)[0]] == [2, 3]
    lode.write("twice.c", HOST)
    kernel = PythonKernel(
        "twice", "twice.c", N, ARGUMENTS, {"cost": 1}, outputs=[True, False, False]
    )
    assert (kernel(ARGUMENTS[0], 2 * A, ARGUMENTS[2])[0] == 4 * A).all()


def test_tuned_precision_and_its_error():
    source = (
        "template <class T> void twice(T *c, T *a) { for (int i = 0; i < 9; i++) c[i] = 2*a[i]; }"
    )
    x = numpy.linspace(0.1, 0.2, 9)
    arguments = [TunablePrecision("real", 0 * x), TunablePrecision("real", x)]
    parameters, more = {"real": ["float", "double"]}, {"observers": [AccuracyObserver("max")]}
    call = "twice<real>", source, 9, arguments, parameters
    single, double = package.tune_kernel(*call, answer=[2 * x, None], **more)[0]
    assert 0 == double["error"] < single["error"] < 1e-7


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_a_fortran_function_returns_its_time(lode):
    lode.write(
        "twice.F90",
        """module kernels
contains
function twice(c, a, n) result(time)
  integer, value :: n
  real :: c(n), a(n), time
  c = 2 * a
  time = COST
end function
end module""",
    )
    results, _ = tune({"COST": [5]}, "twice.F90", answer=ANSWER, lang="C", compiler="gfortran")
    assert results[0]["time"] == 5


@pytest.mark.parametrize(
    "name, options",
    [
        ("texmem_args", {"texmem_args": {"tex": A}}),
        ("nvml_gr_clock", {"parameters": {"nvml_gr_clock": [1000]}}),
        ("BenchmarkObserver", {"observers": [BenchmarkObserver()]}),
        ("nsga2", {"strategy": "nsga2"}),
        ("Julia", {"lang": "Julia"}),
        ("scalar of complex64", {"arguments": [*ARGUMENTS, numpy.complex64(1)]}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(name, options):
    with pytest.raises(package.UnsupportedError, match=name):
        tune(**{"parameters": {"cost": [1]}} | options)
