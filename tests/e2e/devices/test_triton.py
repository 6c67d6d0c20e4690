"""Triton as a language. The real compiler runs throughout; the mock GPU stands in for launches."""

import json

import pytest
from mock_gpus import install_gpus, install_working_gpu
from pythons import needs_packages
from support import RANK, ROOT, RUN, affine_problem, affine_source, mpirun, statuses

KERNEL = """
import triton
import triton.language as tl


@triton.jit
def affine(n: tl.int32, x, y, P: tl.constexpr):
    # Isn't a directive, and // divides.
    i = tl.program_id(0) * P + tl.arange(0, P)
    tl.store(y + i, 3 * tl.load(x + i, mask=i < n) + 1, mask=i < n)
"""

# As people have it: with PyTorch, an autotuner, a heuristic, a neighbour, and a benchmark.
SCRIPT = """
from __future__ import annotations

import torch, triton
import triton.language as tl
from helpers.scale import triple

DEVICE = triton.runtime.driver.active.get_active_torch_device()
OFFSETS: Absent = {}
OFFSETS["one"] = 1
ONE = tl.constexpr(OFFSETS["one"])


@triton.autotune(configs=configs_for(DEVICE), key=["n"])
@triton.heuristics({"EVEN": lambda args: args["n"] % args["P"] == 0})
@triton.jit
def affine(n, x, y, P: tl.constexpr, EVEN: tl.constexpr, TYPE: tl.constexpr, bias=None):
    tl.static_assert(not EVEN and bias is None)
    i = tl.program_id(0) * P + tl.arange(0, P)
    tl.store(y + i, triple(tl.load(x + i, mask=i < n).to(TYPE)) + ONE, mask=i < n)


x = torch.rand(1 << 30, device=DEVICE)
print(triton.testing.do_bench(lambda: affine[(1,)](1, x, x)))
"""
HELPER = "import triton\n\n\n@triton.jit\ndef triple(x):\n    return 3 * x\n"


@pytest.fixture
def triton(lode):
    needs_packages(lode, "triton")
    return lode


def write(lode, source=KERNEL, **variant):
    problem = affine_problem(source="kernel.py") | {"size_constraints": ["n >= 1"]}
    launch = {"language": "triton", "parameters": {"P": [64, 128]}, "grid": ["ceil(n / P)"]}
    problem["variants"][0] |= launch | variant
    lode.write_problem(problem, source)


def check(lode, architecture="sm_90", status=0):
    job = lode("check", "problem.json", "--arch", architecture, "--json", status=status)
    return json.loads(job.stdout)["checks"][-1] if status == 0 else job.stderr


@pytest.mark.parametrize("architecture", ["sm_90", "gfx942"])
def test_a_script_compiles_unedited_with_no_gpu_and_no_pytorch(triton, architecture):
    write(triton, SCRIPT, parameters={"P": [64], "TYPE": ["tl.float32"], "num_warps": [2]})
    triton.write("helpers/scale.py", HELPER)
    result = check(triton, architecture)
    assert result["compiled"] and result["compiler"] == "Triton" and result["registers"] > 0


@pytest.mark.parametrize(
    ("source", "variant", "cause"),
    [
        (KERNEL.replace("tl.load", "tl.lode"), {}, "no attribute 'lode'"),
        (KERNEL.replace("y, P", "y, z, P"), {}, "affine takes (n, x, y, z) besides"),
        (KERNEL + "def broken(:\n", {}, 'File "kernel.py", line 11'),
        (KERNEL, {"entry": "afine"}, "kernel.py does not define afine"),
        (KERNEL, {"block": [64]}, "num_warps sets the block"),
    ],
    ids=["compiler", "arguments", "syntax", "entry", "block"],
)
def test_mistakes_are_named(triton, source, variant, cause):
    write(triton, source, parameters={"P": [64]}, **variant)
    assert cause in check(triton, status=2)


def test_a_missing_python_or_triton_is_named(lode):
    write(lode)
    lode.environment["LODE_PYTHON"] = "no-such-python"
    assert "LODE_PYTHON" in check(lode, status=(1, 2))
    lode.write("python", '#!/bin/sh\nexec /usr/bin/python3 -S "$@"\n').chmod(0o755)
    lode.environment["LODE_PYTHON"] = str(lode.folder / "python")
    assert "pip install triton" in check(lode, status=(1, 2))


def test_tuning_caching_and_export(triton):
    install_working_gpu(triton)
    write(triton, parameters={"P": [64, 96], "num_warps": [2]})
    triton.environment["LODE_CACHE"] = str(triton.folder / "cache")
    triton.tune("--profile", "auto")
    assert statuses(triton.searched()) == {64: "ok", 96: "compile_error"}
    assert triton.best()["verified"]
    # The mock's counters have the value of the block's size.
    (profile,) = [trial for trial in triton.trials() if trial["phase"] == "profile"]
    assert 64 in profile["counters"].values()

    triton.tune(run="again.h5")
    assert [t["compile_s"] for t in triton.searched("again.h5") if t["status"] == "ok"] == [0]

    triton("export", RUN, "-o", "tuned.py")
    script = """
import triton, tuned
triton.JITFunction.run = lambda self, grid, warmup, **given: print(grid, sorted(given.items()))
tuned.lode_launch(640, "X", "Y")
"""
    printed = triton.spawn(triton.environment["LODE_PYTHON"], "-c", script).finish().stdout
    assert printed == "(10,) [('P', 64), ('n', 640), ('num_warps', 2), ('x', 'X'), ('y', 'Y')]\n"


def test_a_model_rewrites_triton_but_runs_no_python_of_its_own(triton):
    install_working_gpu(triton)
    write(triton, parameters={"P": [64], "num_warps": [2]})
    answers = [
        KERNEL.replace("3 * tl", "3.0 * tl"),
        KERNEL.replace("+ 1,", "+ ONE,") + "ONE = tl.constexpr(len(open('/etc/passwd').read()))",
        KERNEL.replace("+ 1,", "+ ONE,") + "import os\nONE = tl.constexpr(os.getpid())",
        KERNEL + "exec('print(1)')",  # lode would not run this, but an exported file would.
    ]
    lines = [
        {"problem": "affine", "step": step, "attempt": 0, "transformation": "free-form"}
        | {"variant": f"v{step}", "parent": "plain", "generation": step}
        | {"reply": f"```python\n{answer}\n```"}
        for step, answer in enumerate(answers, 1)
    ]
    triton.write("replies.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    options = ["--llm-replay", "replies.jsonl", "--profile", "off"]
    triton("optimize", "problem.json", "-o", RUN, *options)
    written = [trial for trial in triton.searched() if trial["variant"] != "plain"]
    assert [trial["config"] for trial in written if trial["status"] == "ok"] == [
        {"P": 64, "num_warps": 2}
    ]
    refused = [trial["message"] for trial in written if trial["status"] != "ok"]
    assert len(refused) == 3 and all("is not allowed" in message for message in refused)


def replay_chain(lode, *answers):
    """Each answer is a source and changes, and derives from the one before."""
    lines = [
        {"problem": "affine", "step": step, "attempt": 0, "transformation": "free-form"}
        | {"variant": f"v{step}", "parent": f"v{step - 1}" if step > 1 else "plain"}
        | {"generation": step, "reply": f"```\n{source}\n```\n```json\n{json.dumps(changes)}\n```"}
        for step, (source, changes) in enumerate(answers, 1)
    ]
    lode.write("replies.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    lode("optimize", "problem.json", "-o", RUN, "--llm-replay", "replies.jsonl", "--profile", "off")
    return lode.replies()


def write_cuda(lode):
    install_working_gpu(lode)
    parameters = {"P": [0], "CAP": [32]}
    problem = affine_problem("cuda", parameters=parameters, options=["-maxrregcount=${CAP}"])
    lode.write_problem(problem | {"size_constraints": ["n == 1009"]})


TO_TRITON = {"entry": "affine", "grid": ["ceil(n / P)"], "parameters": {"P": [64]}}


def test_a_model_changes_language_and_lines_are_known_in_both(triton):
    """Triton's package has the nvdisasm that a small CUDA installation lacks."""
    python = triton.environment.get("LODE_PYTHON", "python3")
    where = "import importlib.util as u; print(*u.find_spec('triton').submodule_search_locations)"
    folder = triton.spawn(python, "-c", where).finish().stdout.strip()
    triton.environment["PATH"] += f":{folder}/backends/nvidia/bin"
    write_cuda(triton)
    triton.write("half.h", "__device__ float half_of(float x)\n{\n    return x * 0.501;\n}\n")
    costly = """float a[64];
        for (int k = 0; k < 64; k++) a[k] = ((const char *)x)[k];
        __syncthreads();
        if (n < 0) atomicAdd(y, half_of(a[n & 63]));"""
    unused = "__global__ void other(double *z) { *z *= 3; }"
    triton.write("kernel.cu", affine_source("cuda", f'#include "half.h"\n{unused}', costly))
    waiting = KERNEL.replace("    i = ", "    tl.debug_barrier()\n    i = ")
    to_cuda = {"language": "cuda", "entry": "affine", "block": ["P"], "grid": ["ceil(n / P)"]}
    replies = replay_chain(triton, (waiting, TO_TRITON), (affine_source("cuda"), to_cuda))
    assert [reply["fate"] for reply in replies] == ["tuned", "tuned"]

    def lines_of(variant):
        trial = next(t["trial"] for t in triton.searched() if t["variant"] == variant)
        (source,) = triton.json("explain", RUN, "--trial", trial, "--lines")["sources"]
        return {
            kind["kind"]: {(place["file"], place["line"]) for place in kind["places"]}
            for kind in source["lines"]
        }

    found = lines_of("plain")
    assert found["fp64"] == {("half.h", 3)} and ("kernel.cu", 7) in found["local"]
    assert [found[kind] for kind in ("narrow", "barrier", "atomic")] == [
        {("kernel.cu", line)} for line in (7, 8, 9)
    ]
    assert lines_of("v1")["barrier"] == {("v1.py", 9)}


def test_a_change_to_triton_costs_only_its_step_where_there_is_none(lode):
    write_cuda(lode)
    lode.environment["LODE_PYTHON"] = "no-such-python"
    (reply,) = replay_chain(lode, (KERNEL, TO_TRITON))
    assert reply["fate"] == "compile_error" and lode.best()["verified"]


def test_a_rank_without_a_gpu_compiles_for_another(triton):
    install_working_gpu(triton)
    write(triton, parameters={"P": [16, 32, 64, 128, 256, 512]})
    triton.environment["LODE_CACHE"] = "off"
    script = f'export MOCK_GPUS=$(({RANK} == 1)); exec "$0" "$@"'
    job = triton.tune(prefix=[*mpirun(3), "sh", "-c", script])
    assert "compiled by other ranks" in job.stderr
    assert set(statuses(triton.searched()).values()) == {"ok"}


def test_amds_launches_take_the_hidden_pointers(triton):
    install_gpus(triton, "hip", 1, real_compiler=True, working=True)
    compiler = triton.folder / "mock" / "libhiprtc.so.7"
    triton.spawn("cc", "-shared", "-fPIC", ROOT / "tests/mocks/hiprtc.c", "-o", compiler).finish()
    triton.environment.pop("ROCM_PATH", None)
    triton.environment["LODE_SANITIZER"] = "off"
    write(triton, parameters={"P": [64]})
    triton.tune()
    assert statuses(triton.searched()) == {64: "ok"}


TWO_LAUNCHES = """
import triton
import triton.language as tl


@triton.jit
def triple(n, x, y, P: tl.constexpr):
    i = tl.program_id(0) * P + tl.arange(0, P)
    tl.store(y + i, 3 * tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit
def add_one(n: tl.constexpr, y, P: tl.constexpr):
    i = tl.program_id(0) * P + tl.arange(0, P)
    tl.store(y + i, tl.load(y + i, mask=i < n) + 1, mask=i < n)
"""


@pytest.mark.gpu
def test_each_unseen_size_gets_its_own_specialisation(triton):
    launches = [
        {"entry": "triple", "grid": ["ceil(n / P)"]},
        {"entry": "add_one", "grid": ["ceil(n / P)"], "arguments": ["n", "y"]},
    ]
    parameters = {"P": [512], "add_one_num_warps": [2], "num_ctas": [1]}
    write(triton, TWO_LAUNCHES, entry=None, grid=None, launches=launches, parameters=parameters)
    problem = json.loads((triton.folder / "problem.json").read_text())
    triton.write("problem.json", problem | {"sizes": [{"n": 65536}]})
    triton.tune()
    assert triton.best()["verified"]
