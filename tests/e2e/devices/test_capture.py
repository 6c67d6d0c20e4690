"""lode capture and lode run: on a mock driver, and with the example application on a real GPU."""

import json
import re
import shutil
from pathlib import Path

import pytest
from captures import capture, fates, run, shell, tune_blocks
from cluster import Cluster, find_daemon
from mock_gpus import load_first, needs_nvrtc
from model_server import ModelServer
from support import (
    CASES,
    CUDA_HOME,
    ROOT,
    RUN,
    Lode,
    affine_problem,
    affine_source,
    mpirun,
    read_commented,
)

N = "5000"
STEPS = 6


def with_nvcc(lode):
    lode.environment["PATH"] += f":{CUDA_HOME / 'bin'}"
    if not shutil.which("nvcc", path=lode.environment["PATH"]):
        pytest.skip("needs nvcc")


@pytest.fixture(scope="module")
def built(tmp_path_factory, environment):
    """A folder with the application, and a `lode` that finds the mock GPU."""
    lode = Lode(tmp_path_factory.mktemp("capture"), environment)
    with_nvcc(lode)
    mock = tmp_path_factory.mktemp("driver")
    sources = [ROOT / "tests" / "mocks" / name for name in ["driver.c", "traced_gpu.c"]]
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-Werror", "-DMOCK_WORKS"]
    shell(
        lode, "cc", *flags, "-I", ROOT / "src", *sources, "-o", mock / "libcuda.so.1", "-lm", "-ldl"
    )
    (mock / "libcupti.so").symlink_to("libcuda.so.1")
    load_first(lode, mock)
    lode.environment |= {"MOCK_GPUS": "1", "LODE_SANITIZER": "off"}
    lode.environment.pop("CUDA_VISIBLE_DEVICES", None)
    needs_nvrtc(lode)
    shutil.copytree(CASES / "capture", lode.folder, dirs_exist_ok=True)
    for copy in ["a_copy.cu", "the_copy.cu"]:  # which the makefile does not know
        shutil.copy(lode.folder / "kernels.cu", lode.folder / copy)
    shell(lode, "make", f"DRIVER={mock}")
    yield lode
    lode.close()


@pytest.fixture(scope="module")
def captured(built):
    return capture(built, "work", "--top", "9", command=("./app", N, "odd"))


@pytest.fixture(scope="module")
def tuned(built, captured):
    tune_blocks(built, [captured[name] for name in ["scale<1>", "sum_rows", "add_up"]])
    return built


def test_kernels_are_ranked_and_what_cannot_be_captured_is_named(captured):
    assert next(iter(captured)) == "scale<1>"
    assert captured["scale<1>"]["launches"] == 2 * STEPS
    assert captured["scale<1>"]["share"] == pytest.approx(12 / 26)
    assert captured["sum_rows"]["finding"] == "its grid uses at most 4 of 108 multiprocessors"
    assert captured["touch"]["not_captured"] == "it uses managed memory"
    assert captured["sample"]["not_captured"] == "it uses textures"


def test_only_what_a_launch_needs_of_an_arena_is_saved(captured):
    for kernel, arrays in [("scale<1>", 3), ("add_up", 1)]:  # an output is saved twice
        assert captured[kernel]["saved_launches"] == 2
        assert 1 <= captured[kernel]["largest_bytes"] / (4 * int(N) * arrays) < 1.1


def test_saving_launches_leaves_the_applications_results_alone(built, captured):
    assert captured["sum_rows"]["problem"]
    assert (built.folder / "work/application.log").read_text() == shell(built, "./app", N, "odd")


def test_types_come_from_the_signature_or_else_from_the_content(built, captured):
    def buffers(kernel):
        problem = read_commented(built.folder / captured[kernel]["problem"])
        return {item["name"]: (item["type"], item["access"]) for item in problem["arguments"]}

    assert buffers("scale<1>") == {"x": ("float32", "in"), "y": ("float32", "inout")}
    assert buffers("sum_rows") == {
        "table_8": ("uint8", "in"),
        "table_16": ("float64", "inout"),
        "read_indirectly": ("float64", "in"),
    }


def test_flags_come_from_make_and_trials_choose_what_is_tuned(built, captured):
    problem = read_commented(built.folder / captured["scale<1>"]["problem"])
    assert problem["reference"]["options"] == ["-DFROM_MAKEFILE=1"]
    assert captured["scale<1>"]["tunables"] == ["LODE_PER_THREAD", "LODE_THREADS_X"]
    assert captured["sum_rows"]["tunables"] == ["TILE"]
    assert captured["add_up"]["tunables"] == []  # it takes its block to be 256 threads


def test_winners_are_verified_on_another_launch_and_on_changed_values(tuned):
    winners = {best["problem"]: best for best in tuned.json("best", RUN)["best"]}
    assert all(best["verified"] for best in winners.values())  # add_up rounds anew in each launch
    assert winners["sum_rows"]["config"]["TILE"] == 128
    assert "1 from other launches, 3 with changed values" in " ".join(
        tuned("best", RUN).stdout.split()
    )


@pytest.mark.parametrize(("kernel", "races"), [("add_up", False), ("sum_rows", True)])
def test_racecheck_is_spared_if_only_the_compilers_choices_differ(
    built, captured, monkeypatch, kernel, races
):
    tool = str(ROOT / "tests" / "mocks" / "compute-sanitizer")
    monkeypatch.setitem(built.environment, "LODE_SANITIZER", tool)
    problem = read_commented(built.folder / captured[kernel]["problem"])
    variant = problem["variants"][0]
    varied = "TILE" if races else "LODE_MIN_BLOCKS"
    variant["parameters"] = {
        name: values if name == varied else values[:1]
        for name, values in variant["parameters"].items()
    }
    said = built.tune(problem=built.write("work/few.short", problem), run=f"{kernel}.h5").stdout
    assert ("memcheck" in said, "racecheck" in said) == (True, races)


def test_a_launch_rule_that_loses_work_is_a_wrong_result(built, captured):
    problem = read_commented(built.folder / captured["add_up"]["problem"])
    variant = problem["variants"][0]
    variant["parameters"] = {name: values[:1] for name, values in variant["parameters"].items()}
    variant["parameters"]["LOST"] = [0, 1]
    variant["block"] = ["block_x - LOST"]
    built.tune(problem=built.write("work/lossy.short", problem), run="lossy.h5")
    statuses = {trial["config"]["LOST"]: trial["status"] for trial in built.searched("lossy.h5")}
    assert statuses == {0: "ok", 1: "wrong_result"}


@pytest.mark.parametrize("mode", ["plain", "graph"])
def test_run_substitutes_winners_and_follows_the_applications_constants(tuned, mode):
    summary, printed = run(tuned, "--", "./app", N, mode)
    assert printed == shell(tuned, "./app", N, mode)
    assert fates(summary, "scale") == {"substituted": 2 * STEPS}
    assert fates(summary, "sum_rows") == {"substituted": STEPS}  # whatever its padding holds
    assert (summary["substituted"], summary["left_alone"]) == (3 * STEPS, STEPS)


@pytest.mark.parametrize(("mode", "others"), [("nodes", 3), ("updated", 3), ("overlap", STEPS)])
def test_run_leaves_launches_alone_that_an_update_or_an_overlap_makes_others(tuned, mode, others):
    summary, printed = run(tuned, "--", "./app", N, mode)
    assert printed == shell(tuned, "./app", N, mode)
    assert fates(summary, "scale") == {"substituted": 2 * STEPS - others, "other_kind": others}


def test_run_leaves_a_launch_of_another_kind_alone_and_passes_the_status_on(tuned):
    summary, printed = run(tuned, "--", "./app", "4999", "plain", "7", status=7)  # the same grid
    assert fates(summary, "scale") == {"other_kind": 2 * STEPS}
    assert printed == shell(tuned, "./app", "4999")


@pytest.mark.parametrize(
    ("variable", "fate"),
    [("MOCK_GPU_NAMES", "other_device"), ("MOCK_READ_ONLY_CALLS", "not_loaded")],
)
def test_run_leaves_launches_alone_where_it_cannot_vouch_for_them(tuned, variable, fate):
    summary, printed = run(tuned, "--", "./app", N, **{variable: "other"})
    assert fates(summary, "scale") == {fate: 2 * STEPS}
    assert shell(tuned, "./app", N) in printed


def test_run_leaves_a_kernel_alone_that_was_rebuilt_otherwise(tuned, tmp_path):
    source = (tuned.folder / "kernels.cu").read_text().replace("x[i] + offset", "x[i] - offset")
    (tmp_path / "kernels.cu").write_text(source)
    shell(tuned, "make", "-C", tmp_path, "-f", tuned.folder / "Makefile", "kernels.cubin")
    summary, _ = run(tuned, "--", "env", "-C", tmp_path, tuned.folder / "app", N)
    assert fates(summary, "scale") == {"other_code": 2 * STEPS}
    assert fates(summary, "sum_rows") == {"substituted": STEPS}


def test_compare_runs_both_ways_in_turn(tuned):
    script = 'echo "${LODE_INJECT:+with}."; ./app 5000 >/dev/null'
    summary, printed = run(tuned, "--compare", "--pairs", "2", "--", "sh", "-c", script)
    assert [line for line in printed.split() if line.endswith(".")] == [".", "with.", "with.", "."]
    assert summary["comparison"]["low"] <= summary["comparison"]["high"]


def test_the_patch_only_adds_a_copy_that_launches_of_the_verified_kind_get(tuned):
    patch = tuned("export", RUN, "--format", "patch", "--problem", "sum_rows").stdout
    name = re.search(r"if \(!launch_(\w+)\(sum_rows, grid", patch)[1]
    assert f"must become {name}<<<dim3(8, 1, 1), dim3(128, 1, 1), 0>>>" in patch
    assert not re.search(r"(?m)^-(?!-- a/)", patch)
    shell(tuned, "patch", "-p1", "-i", tuned.write("change.patch", patch), "-o", "patched.cu")
    options = [f"-DGUARDED=launch_{name}", "-arch=sm_80", "--resource-usage"]
    built = shell(tuned, "sh", "-c", f"nvcc {' '.join(options)} patched_app.cu -o patched 2>&1")
    shared = dict(re.findall(r"(?s)function '_Z\d+(sum_\w+)5Table'.*?(\d+) bytes smem", built))
    assert shared == {"sum_rows": "1024", name: "512"}
    left = [f"{other}: left" for other in ["grid", "rows", "null", "alignment", "overlap"]]
    launched = "tuned<<<8, 128>>>"
    expected = [f"verified: {launched} taken", *left, f"refused: {launched} left"]
    assert shell(tuned, "./patched").splitlines() == expected


def test_a_model_sees_and_replaces_only_a_kernel_that_lies_in_a_header(tuned):
    problem = read_commented(tuned.folder / "work" / "scale.short")
    problem["variants"][0]["parameters"]["LODE_THREADS_X"] = [0]
    header = tuned.write("apart/kernels.cuh", (tuned.folder / "kernels.cu").read_text())
    for code in (problem["reference"], problem["variants"][0]):
        code["source"] = str(tuned.write("apart/main.cu", '#include "kernels.cuh"\n'))
    block = """```cuda
__device__ float line(float a, float x) { return a * x + %s; }
template <int PER_THREAD> __global__ void scale(int n, float factor, const float *x, float *y)
{
    if (int i = blockIdx.x * WIDTH + threadIdx.x; i < n)
        y[i] = line(factor, x[i]);
}
```
"""
    changes = {"parameters": {"WIDTH": [128]}, "block": ["WIDTH"], "grid": ["ceil(n / WIDTH)"]}
    answers = iter([block % "unknown" + f"```json\n{json.dumps(changes)}\n```", block % "offset"])
    with ModelServer(lambda request: next(answers)) as server:
        options = ["--profile", "off", "--llm-url", server.url, "--steps", "1"]
        tuned("optimize", tuned.write("work/apart.short", problem), "-o", "apart.h5", *options)
    prompt = server.requests[0].prompt
    assert "float factor = 0.75" in prompt and "__constant__ float offset;" in prompt
    assert "sum_rows" not in prompt
    summary, _ = run(tuned, "--", "./app", N, path="apart.h5")
    assert fates(summary, "scale") == {"substituted": 2 * STEPS}
    tuned("export", "apart.h5", "--format", "patch", "-o", "apart.patch")
    shell(tuned, "git", "apply", "apart.patch")
    assert "unknown" not in header.read_text() and "sum_rows" in header.read_text()
    shell(tuned, "nvcc", "-ptx", "apart/main.cu", "-o", "apart/main.ptx")


def test_a_model_can_rewrite_a_captured_kernel(tuned):
    """Its variant stands in only where the real parameters too are those that were verified."""
    problem = read_commented(tuned.folder / "work" / "scale.short")
    problem["variants"][0]["parameters"]["LODE_THREADS_X"] = [0]
    changes = {"block": ["128"], "grid": ["ceil(n / 128)"]}
    old, new = "y[i] = factor * x[i] + offset;", "y[i] = fmaf(x[i], factor, offset) + 0.0f;"
    edit = f"<<<<<<< SEARCH\n{' ' * 12}{old}\n=======\n{new}\n>>>>>>> REPLACE"
    prompts = []

    def answer(request):
        prompts.append(request.prompt)
        return f"```edit\n{edit}\n```\n```json\n{json.dumps(changes)}\n```\n"

    with ModelServer(answer) as server:
        options = [
            "--llm-url",
            server.url,
            "--llm-api",
            "openai",
            "--llm-model",
            "m",
            "--steps",
            "1",
        ]
        path = tuned.write("work/model.short", problem)
        tuned("optimize", path, "-o", "model.h5", "--profile", "off", *options)
    assert "captured from an application" in prompts[0]
    for factor, fate in [("0.75", "substituted"), ("0.5", "other_kind")]:
        summary, _ = run(tuned, "--", "./app", N, path="model.h5", TEST_FACTOR=factor)
        assert fates(summary, "scale") == {fate: 2 * STEPS}
    summary, _ = run(tuned, "--", "./app", N, TEST_FACTOR="0.5")
    assert fates(summary, "scale") == {"substituted": 2 * STEPS}
    patch = tuned("export", "model.h5", "--format", "patch").stdout
    assert f"+{new}" in patch
    assert "bits(1, 0, 4) == 1061158912u" in patch  # 0.75f
    assert "# assumes  offset is as it was captured" in patch


def test_a_launch_whose_result_is_there_already_keeps_its_whole_input(built):
    kernel = capture(built, "same", "--kernel", "scale", command=("./app", N, "still"))["scale<1>"]
    assert (kernel["saved_launches"], kernel["left_out"]) == (2, [])
    assert kernel["largest_bytes"] < 13 * int(N)


def test_a_member_that_differs_between_runs_is_not_taken_for_padding(built):
    kernel = capture(built, "drift", "--kernel", "sum", command=("./app", N, "drift"))["sum_rows"]
    assert kernel["problem"]
    launches = json.loads((built.folder / "drift/sum_rows.data/launches.json").read_text())
    assert launches["launches"][0]["roles"].startswith("xxxx")


def test_nvcc_keeps_only_the_device_variables_that_a_kernel_uses(built):
    """`lode run` must copy those before each launch."""
    tables = "".join(
        f"static const __device__ int {name}[] = {{1, 2}};" for name in ["idle", "read"]
    )
    source = affine_source("cuda", tables, "y[0] = read[n % 2];")
    built.write_problem(affine_problem("cuda", compiler="nvcc", parameters={}), source)
    built.environment["LODE_CACHE"], shared = (
        str(built.folder / "cache"),
        built.environment["LODE_CACHE"],
    )
    built.tune(run="tables.h5", status=(0, 3))
    built.environment["LODE_CACHE"] = shared
    binaries = [path.read_bytes() for path in built.folder.glob("cache/**/*") if path.is_file()]
    (cubin,) = [content for content in binaries if b".text._Z6affine" in content]
    assert b"\0read\0" in cubin
    assert b"\0idle\0" not in cubin


def test_launches_in_graphs_and_under_mpirun_are_saved(built):
    twice = (*mpirun(2), "./app", N, "graph")
    kernel = capture(built, "graph", "--kernel", "add", command=twice)["add_up"]
    assert (kernel["launches"], kernel["saved_launches"]) == (2 * STEPS, 2)
    assert (built.folder / "graph/application.log").read_text() == 2 * shell(built, "./app", N)


def test_launches_in_a_graph_whose_nodes_are_changed_are_saved_under_srun(built, tmp_path):
    if not find_daemon("slurmctld"):
        pytest.skip("needs Slurm")
    cluster = Cluster(tmp_path, built.environment)
    try:
        cluster.await_nodes()
        command = ("srun", "-N2", "--mpi=none", "./app", N, "nodes")
        variables = {"SLURM_CONF": cluster.environment["SLURM_CONF"]}
        kernel = capture(built, "srun", "--kernel", "add", command=command, **variables)["add_up"]
    finally:
        cluster.close()
    assert (kernel["launches"], kernel["saved_launches"]) == (2 * STEPS, 2)
    printed = (built.folder / "srun/application.log").read_text()
    assert printed == 2 * shell(built, "./app", N, "nodes")


def test_a_launch_that_fails_in_the_application_is_named(built):
    command = ("./app", N, "outside")
    kernel = capture(built, "outside", "--kernel", "add", command=command, status=3)["add_up"]
    assert kernel["not_captured"].endswith("fails, with error 700: it reaches outside its buffers")
    assert (built.folder / "outside/application.log").read_text() == shell(built, *command)


def test_a_failure_that_the_application_ignores_is_told(tuned):
    command = ["--", "./app", N, "outside"]
    told = tuned("capture", "-o", "ignored", "--kernel", "sum", *command).stderr
    assert "one of the application's kernels fails, with error 700" in told
    summary, printed = run(tuned, "--compare", *command, status=1)
    assert "a kernel failed, with error 700" in printed
    assert "comparison" not in summary


def test_an_application_that_fails_only_while_launches_are_saved_is_run_again(built):
    capture(built, "later", "--kernel", "sum", command=("./app", N, "later"))
    assert (built.folder / "later.runs").read_text() == "..."


def test_another_gpu_may_launch_what_this_one_waits_for(tuned):
    summary, _ = run(tuned, "--", "./app", N, "peer")
    assert fates(summary, "scale") == {"substituted": 2 * STEPS}
    kernel = capture(tuned, "peer", "--kernel", "sum", command=("./app", N, "peer"))["sum_rows"]
    assert kernel["saved_launches"] == 2


def test_a_kernel_that_crashes_on_altered_memory_is_saved_whole_or_past_the_limit(built):
    options = ["--kernel", "scale", "--limit", "8"]
    kernel = capture(built, "fragile", *options, status=3, MOCK_FRAGILE="1")["scale<1>"]
    assert kernel["not_captured"] == "it needs 17 MiB of memory, which is past --limit 8"
    assert (built.folder / "fragile/application.log").read_text() == shell(built, "./app", N)


def test_a_source_that_is_not_the_one_that_was_built_is_refused(built, tmp_path):
    stale = tmp_path / "stale.cu"
    stale.write_text((built.folder / "kernels.cu").read_text().replace("TILE 256", "TILE 512"))
    kernel = capture(built, "stale", "--kernel", "sum", "--source", stale, status=3)["sum_rows"]
    assert "the source or its options are not those that were built" in kernel["not_captured"]


def test_a_damaged_capture_is_refused(built, captured, tmp_path):
    folder = shutil.copytree(built.folder / "work", tmp_path / "work")
    problem = folder / Path(captured["scale<1>"]["problem"]).name
    for data in folder.glob("scale.data/*.bin"):
        data.write_bytes(data.read_bytes()[:100])
    assert "is cut short" in built("check", problem, status=2).stderr
    launches = folder / "scale.data" / "launches.json"
    launches.write_text(launches.read_text().replace('"roles": "', '"roles": "p'))
    assert "is damaged" in built("check", problem, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("capture -o new ./app", 2, "the application follows '--'"),
        ("capture -- ./app", 2, "-o DIR"),
        ("capture -o new -- ./absent", 2, "cannot run ./absent"),
        ("capture -o new -- true", 1, "never started CUDA"),
        ("capture -o new --kernel ( -- true", 2, "--kernel '('"),
        ("capture -o new --kernel zebra -- ./app 10", 2, "no kernel's name matches 'zebra'"),
        ("capture -o work -- ./app 10", 2, "give --force"),
    ],
)
def test_mistakes_are_explained(built, captured, arguments, status, words):
    assert captured
    assert words in built(*arguments.split(), status=status).stderr


@pytest.mark.gpu
@pytest.mark.parametrize("mode", ["plain", "pool graph", "mapped"])
def test_the_example_application_is_captured_tuned_and_run(lode, mode):
    with_nvcc(lode)
    shutil.copytree(ROOT / "examples" / "capture", lode.folder, dirs_exist_ok=True)
    lode.environment["LIBRARY_PATH"] = str(CUDA_HOME / "lib64" / "stubs")
    shell(lode, "make")
    command = ["./heat", "2000000", "200", *mode.split()]
    kernels = capture(lode, "work", "--kernel", ".", command=command)
    assert [kernel["not_captured"] for kernel in kernels.values()] == [None] * 3
    assert kernels["find_flux"]["tunables"] == ["FLUX_BLOCK"]
    assert kernels["add_squares"]["largest_bytes"] < 9e6  # of an arena of 225 MB
    lode.tune("--budget", "8", problem="work/find_flux.json")
    summary, printed = run(lode, "--", *command)
    assert summary["substituted"] >= (100 if "graph" in mode else 200)
    assert printed == shell(lode, *command)


@pytest.mark.gpu
def test_a_cooperative_launch_is_captured_tuned_and_run(lode):
    with_nvcc(lode)
    shutil.copy(CASES / "capture" / "cooperative.cu", lode.folder)
    shell(lode, "nvcc", "-arch=native", "cooperative.cu", "-o", "app")
    kernel = capture(lode, "work", command=["./app"])["reverse"]
    assert kernel["tunables"] == ["LODE_THREADS_X", "LODE_GRID_DIVISOR"]
    lode.tune("--budget", "24", problem=kernel["problem"])
    summary, printed = run(lode, "--", "./app")
    assert (summary["substituted"], printed) == (1, shell(lode, "./app"))
