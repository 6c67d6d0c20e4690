"""WGSL, through wgpu-native. Mesa's lavapipe serves where there is no GPU."""

import json
import os
import subprocess

import pytest
from pythons import wgpu_resources
from support import ROOT, affine_problem, affine_source, bundled_problem, statuses

pytestmark = pytest.mark.parametrize("language", ["wgsl"])
ALL = ("--strategy", "exhaustive")


def tune(lode, source, status=0, **variant):
    lode.write_problem(affine_problem("wgsl", **variant), source)
    lode.tune(*ALL, status=status)
    return {trial["config"]["P"]: trial for trial in lode.searched()}


def test_each_fault_is_named_and_the_winner_is_verified(lode, language):
    preamble = """alias Row = array<vec3<f32>, (64 >> 2)>;
        struct Pair { row: Row, other: mat4x4f }
        var<workgroup> w: array<Pair, 1 + (P / 6) * 400>;"""
    prologue = """const_assert P != 1;
        if P == 2 { y[scalars.n] = 0; }
        if P == 3 && id.x == 7 { return; }"""
    source = affine_source(language, preamble, prologue + "w[0].row[0].x = 0;")
    trials = tune(
        lode,
        source,
        parameters={"P": "range(7)"},
        block=["16 if P == 4 else 32"],
        grid=["2**30 if P == 5 else ceil(n / 32)"],
    )
    assert trials[0]["status"] == "ok" and trials[0]["time_ms"] > 0
    line = 1 + source[: source.index("const_assert")].count("\n")
    assert trials[1]["status"] == "compile_error" and f":{line}:" in trials[1]["message"]
    assert trials[2]["status"] == "wrong_result" and "y[1009]" in trials[2]["message"]
    assert trials[3]["status"] == "wrong_result"
    assert trials[4]["status"] == "launch_error" and "@workgroup_size" in trials[4]["message"]
    assert trials[5]["status"] == "resource_limit" and "workgroups" in trials[5]["message"]
    assert trials[6]["status"] == "resource_limit" and "workgroup memory" in trials[6]["message"]
    assert lode.best()["verified"] and lode.best()["config"] == {"P": 0}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("@binding(2)", "@binding(3)", "'scalars' has no argument"),
        ("n: i32", "a: mat4x4f, n: i32", "80"),
    ],
)
def test_bindings_that_do_not_fit_are_refused(lode, language, old, new, words):
    lode.write_problem(
        affine_problem(language, parameters={"P": [0]}), affine_source(language).replace(old, new)
    )
    lode.tune(status=(1, 3))
    (trial,) = lode.searched()
    assert trial["status"] == "launch_error" and words in trial["message"]


def test_parameters_replace_constants_and_the_export_runs_as_it_is(lode, language):
    preamble = "enable f16, subgroups;\n/* a /* b */ c */ const P = 9u;\noverride WIDTH: u32;"
    source = affine_source(language, preamble, "_ = subgroupAdd(1u); if !FLAG { return; }")
    source = source.replace("+ 1.0f", "+ f32(T(countOneBits(P)))").replace("(32)", "(WIDTH)")
    parameters = {"P": [3, 4], "WIDTH": [32], "FLAG": [True], "T": ["f16"]}
    trials = tune(lode, source, parameters=parameters, defaults={"P": 4})
    assert statuses(trials.values()) == {3: "wrong_result", 4: "ok"}
    exported = lode("export", "run.h5", "--format", "source").stdout
    for line in ("const P = 4u;", "const FLAG = true;", "alias T = f16;", "enable f16, subgroups;"):
        assert line in exported
    lode.write_problem(affine_problem(language, parameters={"Q": [0]}), exported)
    lode.tune(run="again.h5")
    assert lode.json("best", "again.h5") and lode("check", "problem.json")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("n: i32", "pad: u32, n: i32", "'scalars.n' lies at byte 4, where"),
        ("n: i32", "pad: f16, n: vec2i", "'scalars.n' lies at byte 8, where"),
        ("n: i32", "n: f32", "'scalars.n' is of `f32`, but"),
        ("x: array<f32>", "x: array<vec4<f16>>", "'x' is of `vec4<f16>`, but"),
    ],
)
def test_arguments_that_disagree_with_the_shader_are_refused(lode, language, old, new, words):
    lode.write_problem(affine_problem(language), affine_source(language).replace(old, new))
    refusal = lode("check", "problem.json", status=2).stderr
    assert words in refusal and "kernel.wgsl:" in refusal


def test_a_member_that_the_entry_does_not_read_needs_no_scalar(lode, language):
    source = affine_source(language, "fn other() -> f32 { return scalars.a; }")
    lode.write_problem(affine_problem(language), source.replace("n: i32", "n: i32, a: f32"))
    lode("check", "problem.json")


def test_overrides_are_held_to_the_block_and_to_the_limit_of_memory(lode, language):
    preamble = """@id(3) override P: u32; override UNSET: f32; override WIDTH = 16 * 2;
        struct Body { place: vec3f, mass: f32 } // 16 bytes
        var<workgroup> bodies: array<Body, P>;"""
    source = affine_source(language, preamble, "bodies[0].mass = 1;").replace("(32)", "(WIDTH)")
    most = lode.devices("webgpu")[0]["max_shared_bytes"] // 16
    parameters = {"P": [1, 2, most, most + 1]}
    trials = tune(lode, source, parameters=parameters, block=["16 if P == 2 else 32"])
    assert (trials[1]["shared_bytes"], trials[most]["shared_bytes"]) == (16, 16 * most)
    assert trials[2]["status"] == "launch_error" and "@workgroup_size" in trials[2]["message"]
    assert trials[most]["status"] == "ok" and trials[most + 1]["status"] == "resource_limit"


# The ways in which an entry may already take, or not take, the index that the zeroing needs.
@pytest.mark.parametrize(
    "inputs", ["", "@builtin(local_invocation_index) index: u32,", "inputs: Given,"]
)
def test_workgroup_memory_starts_as_zeros(lode, language, inputs):
    preamble = """struct Inputs { @builtin(local_invocation_index) index: u32 }
        alias Given = Inputs;
        alias Row = array<vec3<f32>, (10 >> 1),>;
        struct Cell { @size(96) row: Row, count: atomic<i32>, square: mat2x2f, }
        var<workgroup> cells: array<array<Cell, 3>, 7 + P>;
        var<workgroup> is_dirty: bool;
        fn take_dirt() -> f32 {
            var dirt = f32(is_dirty);
            is_dirty = true;
            for (var i = 0; i < 15 * (7 + P); i++) {
                let cell = &cells[i / 15][i / 5 % 3];
                dirt += (*cell).row[i % 5].z;
                (*cell).row[i % 5].z = 1;
                if i % 5 != 0 { continue; }
                dirt += f32(atomicAdd(&(*cell).count, 1)) + (*cell).square[1].y;
                (*cell).square[1].y = 1;
            }
            return dirt;
        }"""
    prologue = "if id.x % 32 == 0 && take_dirt() != 0 { return; }"
    source = affine_source(language, preamble, prologue).replace("affine(", f"affine({inputs}")
    assert tune(lode, source, parameters={"P": [0]})[0]["status"] == "ok"
    assert lode.best()["verified"]
    assert "lode_zero" not in lode("export", "run.h5", "--format", "source").stdout


def test_array_length_ends_with_the_data(lode, language):
    source = affine_source(language).replace("scalars.n", "i32(arrayLength(&y))")
    assert tune(lode, source, parameters={"P": [0]})[0]["status"] == "ok"


# Both copy x to y, and add 2^P to the bits of the last element. WIDTH counts an element's bytes.
SPOILED_COPY = {
    "c": """#include <string.h>
void affine(int n, const void *x, void *y) {
    unsigned bits = 0;
    char *last = (char *)memcpy(y, x, (size_t)n * WIDTH) + (size_t)(n - 1) * WIDTH;
    memcpy(&bits, last, WIDTH);
    bits += P < 0 ? 0 : 1u << (P & 31);
    memcpy(last, &bits, WIDTH);
}""",
    "wgsl": """
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<uniform> n: u32;
@compute @workgroup_size(32) fn affine(@builtin(global_invocation_id) id: vec3u) {
    let at = (n - 1) * WIDTH;
    for (var i = id.x; i < at / 4; i += 32 * 1024) { y[i] = x[i]; }
    if id.x != 0 { return; }
    let word = x[at / 4] + (select(1u << (P & 31), 0, P < 0) << (at % 4 * 8));
    y[at / 4] = insertBits(y[at / 4], word, 0, (at % 4 + WIDTH) * 8);
    /* EPILOGUE */
}""",
}


def try_spoiled_copies(lode, language, dtype, n, powers, epilogue="", **keys):
    width = {"int8": 1, "float32": 4}.get(dtype, 2)
    launch = {"grid": [1024]} if language == "wgsl" else {}
    problem = affine_problem(language, parameters={"P": powers, "WIDTH": [width]}, **launch)
    problem |= {"sizes": [{"n": n}], "size_constraints": [f"n == {n}"], **keys}
    for argument in problem["arguments"][1:]:
        argument["type"] = dtype
    reference = f"#define WIDTH {width}\n#define P -1\n{SPOILED_COPY['c']}"
    source = SPOILED_COPY[language].replace("/* EPILOGUE */", epilogue)
    lode.write_problem(problem, source, reference)
    lode.tune(*ALL, run=f"{language}.h5", status=(0, 1, 3))
    # The bound that a message quotes depends on whether the sensitivity was known by then.
    trials = lode.searched(f"{language}.h5")
    return {t["config"]["P"]: t["message"].partition(" within ")[0] for t in trials}


@pytest.mark.parametrize(
    ("dtype", "powers", "keys"),
    [
        ("float32", [*range(12), 30, 31], {}),
        ("float32", [*range(8, 16)], {"tolerance": {"absolute": 1e-4, "relative": 1e-4}}),
        ("float16", [*range(6), 14, 15], {}),
        ("bfloat16", [*range(6), 14, 15], {"tolerance": {"relative": 0.03}}),
        ("int8", [0, 7], {"cache_policy": "cold"}),
    ],
)
def test_the_device_refuses_what_the_host_does(lode, language, dtype, powers, keys):
    on_device, on_host = (
        try_spoiled_copies(lode, each, dtype, 1009, [-1, *powers], **keys)
        for each in (language, "c")
    )
    assert on_device == on_host
    assert not on_device[-1] and "y[1008]" in on_device[powers[-1]]


@pytest.mark.parametrize("n", [1009, 2**25 + 1009])  # the larger is checked in two pieces
def test_the_device_sees_one_bit_on_either_side_of_an_end(lode, language, n):
    epilogue = """if P == -2 { x[at / 4] ^= 1; }
        if P == -3 { x[at / 4] ^= 1u << 16; }
        if P == -4 { y[at / 4] ^= 1u << 16; }"""
    found = try_spoiled_copies(
        lode, language, "float16", n, [-2, -3, -4, 0], epilogue, tolerance={"absolute": 0}
    )
    assert f"changed its input, at x[{n - 1}]" in found[-2]
    assert f"outside its buffer, at x[{n}]" in found[-3]
    assert f"outside its buffer, at y[{n}]" in found[-4]
    assert f"y[{n - 1}]" in found[0]


def test_a_model_may_revise_a_shader(lode, language):
    right = affine_source(language)
    lode.write_problem(affine_problem(language, parameters={"P": [0]}), right)
    changes = json.dumps({"block": [64], "grid": ["ceil(n / 64)"]})
    wider = right.replace("(32)", "(64)").replace("32 * ", "64 * ")
    lode.write("reply", f"```wgsl\n{wider}```\n```json\n{changes}\n```\n")
    lode(
        "optimize",
        "problem.json",
        "-o",
        "run.h5",
        "--llm-command",
        "cat reply",
        "--steps",
        "1",
        "--profile",
        "off",
    )
    revised = [trial for trial in lode.searched() if trial["variant"] != "plain"]
    assert revised and {trial["status"] for trial in revised} == {"ok"}


def test_the_library_is_found_by_name_and_another_version_is_refused(lode, language):
    library = wgpu_resources() / "libwgpu_native-release.so"
    lode.environment |= {"LODE_PYTHON": "no-such-python", "WGPU_LIB_PATH": str(library)}
    lode.write_problem(affine_problem(language))
    assert "wgpu-native 29." in lode("check", "problem.json").stdout

    old = lode.write("conda/lib/old.c", "unsigned wgpuGetVersion(void) { return 0x1c000400; }")
    subprocess.run(["cc", "-shared", "-o", old.with_name("libwgpu_native.so"), old], check=True)
    del lode.environment["WGPU_LIB_PATH"]
    lode.environment["CONDA_PREFIX"] = str(old.parents[1])
    (rank,) = lode.json("devices")["ranks"]
    assert "wgpu-native 28.0.4.0 was found, but lode needs version 29" in rank["missing"]["webgpu"]


# test_declarations.py holds the rest against version 29. In 27 a structure may end sooner.
VERSIONED = """
#include <wgpu.h>
#define WEBGPU_VENDOR_TYPES
#include "device/webgpu/api.h"
#define X(name, value, older_value) _Static_assert(name == (OLDER ? older_value : value), #name);
WEBGPU_CHANGED_CONSTANTS(X)
#if OLDER
#undef X
#define X(name, value) const int check_##name = 1 / (name == value);
WEBGPU_CONSTANTS(X)
#undef X
#define X(name, result, parameters) result(*our_##name) parameters = wgpu##name;
WEBGPU_FUNCTIONS(X)
#undef X
typedef WGPUProgrammableStageDescriptor WGPUComputeState;
typedef WGPUComputePassTimestampWrites WGPUPassTimestampWrites;
#define X(name, members) struct our_##name { members };
WEBGPU_STRUCTURES(X, WEBGPU_MEMBER, WEBGPU_UNUSED)
#undef X
#define our_WGPUBindGroupLayoutEntry older_WGPUBindGroupLayoutEntry
#define our_WGPUPassTimestampWrites older_WGPUPassTimestampWrites
#define subgroupMinSize adapterType
#define subgroupMaxSize adapterType
#define F(type, name) _Static_assert(offsetof(ours, name) == offsetof(theirs, name), #name);
#define U(name, words)
#define X(name, members) void check_##name(void) { \\
    typedef struct our_##name ours; typedef name theirs; \\
    _Static_assert(sizeof(ours) >= sizeof(theirs), #name); members }
WEBGPU_STRUCTURES(X, F, U)
_Static_assert(sizeof(struct our_WGPUBindGroupLayoutEntry) == sizeof(WGPUBindGroupLayoutEntry), "");
#endif
"""


def hold_against_headers(folder, older):
    command = ["cc", "-fsyntax-only", "-Werror", "-xc", "-", f"-DOLDER={int(older)}"]
    command += ["-I", ROOT / "src", "-isystem", folder]
    subprocess.run(command, input=VERSIONED, text=True, check=True)


def test_conda_forges_older_library_serves_too(lode, language):
    hold_against_headers(wgpu_resources(), older=False)
    prefix = os.environ.get("LODE_TEST_CONDA_WGPU")
    if not prefix:
        pytest.skip("needs conda-forge's wgpu-native 27: set LODE_TEST_CONDA_WGPU, as .ci/run does")
    hold_against_headers(f"{prefix}/include", older=True)
    lode.environment |= {"LODE_PYTHON": "no-such-python", "CONDA_PREFIX": prefix}
    preamble = "enable f16, subgroups; var<workgroup> seen: array<atomic<u32>, 32>;"
    prologue = "_ = subgroupAdd(f16(P)); if atomicAdd(&seen[id.x % 32], 1) != 0 { return; }"
    source = affine_source(language, preamble, prologue)
    trials = tune(lode, source + "const_assert P != 1;", parameters={"P": [0, 1]})
    assert statuses(trials.values()) == {0: "ok", 1: "compile_error"} and lode.best()["verified"]
    assert lode.devices("webgpu")[0]["compiler"].startswith("wgpu-native 27.")


AWKWARD_SIZES = {
    "sgemm": {"m": 67, "n": 140, "k": 44},
    "gemv_f16": {"m": 7, "n": 9224},
    "gemv_q4": {"m": 7, "n": 8480},
}


@pytest.mark.parametrize("kernel", AWKWARD_SIZES)
def test_a_library_kernel_and_its_naive_twin_are_right(lode, language, kernel):
    size = AWKWARD_SIZES[kernel]
    problem = bundled_problem(kernel, language) | {"sizes": [size], "cache_policy": "warm"}
    problem["variants"] += bundled_problem(kernel, "naive_wgsl")["variants"]
    # The battery's further sizes would take most of the time.
    problem["size_constraints"] = [f"{name} == {value}" for name, value in size.items()]
    lode.write("problem.json", problem)
    lode.tune("--strategy", "random", "--budget", "2", "--seed", "1")
    assert {(t["variant"], t["status"]) for t in lode.searched()} == {
        ("wgsl", "ok"),
        ("naive", "ok"),
    }
    assert lode.best()["verified"]
