"""Exports give only what passed the battery, and every verdict comes with its limits."""

import json
import os
import shutil
import subprocess

import pytest
from mock_gpus import install_working_gpu
from support import BUILD, ROOT, RUN, affine_problem, affine_source

ANY_SIZE = {"size_constraints": ["n >= 1"]}
PLAIN = affine_source(prologue="")
ASK = r"""#include <lode.h>
#include <stdio.h>
#include <stdlib.h>
#include "tuned.h"
int main(int argc, char **argv) {
    lode_table *table = lode_open("tuned.lode", NULL, NULL);
    for (int i = 1; i < argc; i += 3) {
        lode_size size = {"n", atoi(argv[i + 2])};
        struct lode_target target = {argv[i], argv[i + 1], 0, 0, 0, 0};
        struct tuned_affine_choice choice = tuned_affine_select(&target, size.value);
        lode_query query = LODE_QUERY_INIT;
        query.problem = "affine", query.sizes = &size, query.size_count = 1;
        query.device = argv[i], query.architecture = argv[i + 1];
        const lode_config *config = lode_lookup(table, &query, NULL);
        printf("%s %s\n", choice.config ? choice.config->variant : "none",
               config ? lode_config_variant(config) : "none");
    }
    lode_close(table);
}"""


def slow(rounds, then=""):
    return affine_source(prologue=f"for (volatile int i = 0; i < {rounds}; i++);\n{then}")


def given(lode, *queries):
    """The variant for each (device, architecture, n), on which header and liblode must agree."""
    lode("export", RUN, "-o", "tuned.h")
    lode("export", RUN, "-o", "tuned.lode")
    sources = sorted((ROOT / "src" / "runtime").glob("*.c"))
    command = ["cc", "-D_GNU_SOURCE", '-DLODE_VERSION=""', "-I", ROOT / "src", "-I"]
    command += [BUILD / "include", lode.write("ask.c", ASK), *sources, "-pthread", "-lm"]
    subprocess.run(command, cwd=lode.folder, check=True)
    words = [str(word) for query in queries for word in query]
    lines = subprocess.check_output(["./a.out", *words], cwd=lode.folder, text=True).splitlines()
    assert all(len(set(line.split())) == 1 for line in lines), lines
    return [line.split()[0] for line in lines]


def test_a_runner_up_meets_the_battery_before_it_serves_other_sizes(lode):
    problem = affine_problem(name="naive", parameters={}) | ANY_SIZE | {"sizes": [{"n": 1024}]}
    for name, source, keys in [
        ("aligned", PLAIN, {"constraints": ["n % 8 == 0"]}),
        ("short", slow(30000, "n -= n % 2;"), {}),
        ("sound", slow(300000), {}),
    ]:
        lode.write(f"{name}.c", source)
        problem["variants"].append(
            problem["variants"][0] | keys | {"name": name, "source": f"{name}.c"}
        )
    lode.write_problem(problem, slow(3000000))
    lode.tune()
    here = lode.best()["device"]
    queries = [(here, "", 1024), (here, "", 4096), (here, "", 4099), ("GPU", "sm_90", 1024)]
    assert given(lode, *queries) == ["aligned", "aligned", "sound", "none"]


def test_a_loosened_constraint_ships_nothing_unchecked(lode):
    problem = affine_problem(parameters={"P": [8]}) | {"sizes": [{"n": 1024}]}
    narrow = problem | {"variants": [problem["variants"][0] | {"constraints": ["n % P == 0"]}]}
    lode.write_problem(narrow, affine_source(prologue="n -= n % P;"))
    lode.tune()
    lode.write("problem.json", problem)
    lode.tune()
    here = lode.searched()[0]["device"]
    assert given(lode, (here, "", 2048), (here, "", 2049)) == ["plain", "none"]


def test_a_size_that_was_not_varied_is_not_served(lode):
    problem = affine_problem()
    problem["arguments"][1]["fill"] = {"file": "x.bin"}
    (lode.folder / "x.bin").write_bytes(b"\x3f\x3e\x3d\x3f" * 1009)
    lode.write_problem(problem)
    limit = "it was checked only at n=1009"
    assert limit in lode.tune().stdout
    best = lode.best()
    assert best["verified"] and best["shippable"] and limit in best["limits"]
    assert given(lode, (best["device"], "", 1009), (best["device"], "", 1010)) == ["plain", "none"]
    assert limit in (lode.folder / "tuned.h").read_text()
    assert limit in lode("export", RUN, "-o", "tuned.lode").stderr
    assert limit in lode("export", RUN, "--format", "source").stdout
    lode("report", RUN, "-o", "report.html")
    assert limit in (lode.folder / "report.html").read_text()
    for command in (["history", RUN], ["compare", RUN], ["compare", "--regressions", RUN, RUN]):
        assert limit in lode(*command).stdout and limit in json.dumps(lode.json(*command))
    for form in ("csv", "jsonl", "t4"):
        assert limit in lode("export", RUN, "--format", form).stdout
    trials = [json.loads(line) for line in lode("export", RUN).stdout.splitlines()]
    assert all(trial["verified"] == (trial["phase"] == "confirm") for trial in trials)


def test_an_integer_that_no_size_sets_limits_the_verdict(lode):
    problem = affine_problem(parameters={})
    problem["arguments"].insert(0, {"name": "stride", "type": "int32", "value": 1})
    source = PLAIN.replace("(int n", "(int stride, int n")
    lode.write_problem(problem, source, reference=source.replace("x[i]", "x[i / stride]"))
    assert "no other value of stride was tried" in lode.tune().stdout


def test_a_uniform_fill_limits_the_verdict(lode):
    problem = affine_problem(parameters={})
    problem["arguments"][1]["fill"] = {"uniform": [0, 1]}
    lode.write_problem(problem, PLAIN)
    lode.tune()
    best = lode.best()
    assert best["verified"] and 'outside the uniform "fill" of x was' in " ".join(best["limits"])


@pytest.mark.parametrize("options", [["-fopenmp"], ["-fopenmp", "-fno-openmp"]])
def test_one_thread_limits_the_verdict_of_an_openmp_kernel(lode, options):
    lode.environment["OMP_NUM_THREADS"] = "1"
    source = affine_source(prologue="\n#pragma omp parallel\n{}\n")
    lode.write_problem(affine_problem(parameters={}, options=options), source)
    lode.tune()
    assert ("a race could not show" in "".join(lode.best()["limits"])) == (len(options) == 1)
    del lode.environment["OMP_NUM_THREADS"]
    lode.tune()
    if len(os.sched_getaffinity(0)) > 1:
        assert "a race could not show" not in "".join(lode.best()["limits"])


def test_a_baseline_that_is_wrong_at_the_tuned_size_is_a_finding_with_a_way_on(lode):
    problem = affine_problem(parameters={"P": [0, 1]})
    lode.write_problem(problem, PLAIN.replace("y[i] =", "y[i] = i == 7 ? 0.0f / 0.0f :"))
    words = " ".join(lode.tune(status=3).stdout.split())
    assert "the baseline is itself wrong" in words and "y[7]" in words
    assert 'Without the "reference"' in words
    del problem["reference"]
    lode.write("problem.json", problem)
    lode.tune()
    assert not lode.best()["verified"]


def test_what_passed_on_a_cpu_is_not_given_to_a_gpu(lode):
    if not lode.devices("opencl"):
        pytest.skip("needs an OpenCL device")
    lode.write_problem(affine_problem("opencl", parameters={"P": [1]}) | ANY_SIZE)
    lode.tune()
    queries = [(lode.best()["device"], "", 77), ("GPU", "sm_90", 1009), ("GPU", "", 1009)]
    assert given(lode, *queries) == ["plain", "none", "none"]


def test_what_passed_on_one_vendors_gpu_is_not_given_to_anothers(lode):
    install_working_gpu(lode)
    lode.write_problem(affine_problem("cuda", parameters={"P": [1]}) | ANY_SIZE)
    lode.tune()
    assert given(lode, ("new", "sm_100", 77), ("new", "gfx942", 1009)) == ["plain", "none"]
    for macro, has_constants in {"__CUDA_ARCH__=700": True, "__AMDGCN__": False, "X": True}.items():
        command = ["cc", "-E", "-dM", f"-D{macro}", lode.folder / "tuned.h"]
        assert (b"TUNED_AFFINE_p_P 1" in subprocess.check_output(command)) == has_constants


def test_a_headers_constants_are_the_winners(lode):
    """Finalists are far slower on other inputs than anything was in the search."""
    prologue = "int rounds = x[0] > 0.6418f && x[0] < 0.6419f ? 500 : 5000;"
    prologue += "for (volatile int i = 0; i < P * rounds; i++);"
    problem = affine_problem(parameters={"P": [90, 30, 29, 28, 10]})
    lode.write_problem(problem, affine_source(prologue=prologue))
    lode.tune("--strategy", "exhaustive")
    winner = lode.best()["config"]["P"]
    for options in ([], ["--unverified"]):
        header = lode("export", RUN, "--format", "header", *options).stdout
        assert f"#define TUNED_AFFINE_p_P {winner}\n" in header


@pytest.mark.parametrize("sizes", [[1024, 77777], [77777, 1024], [1024, 77777, "later"]])
def test_a_configuration_that_is_wrong_at_one_size_gives_way_at_all(lode, sizes):
    problem = affine_problem(parameters={"P": [0, 1]})
    source = slow("(P ? 0 : 1000000)", "n -= P && n == 77777;")
    for tuned in [sizes[:1], sizes[:2]] if "later" in sizes else [sizes]:
        lode.write_problem(problem | {"sizes": [{"n": n} for n in tuned]}, source)
        lode.tune()
    winners = lode.json("best", RUN)["best"]
    assert [(each["config"], each["verified"]) for each in winners] == [({"P": 0}, True)] * 2
    assert "_P 0\n" in lode("export", RUN, "-f", "header").stdout
    trials = lode.trials()
    lode.tune()
    assert lode.trials() == trials


def test_a_winner_that_is_wrong_at_another_size_is_exported_only_on_request(lode):
    """It is the baseline, and so stays among the finalists."""
    problem = affine_problem(parameters={"P": [0, 1]}, defaults={"P": 1})
    problem["sizes"] = [{"n": 1024}, {"n": 77777}]
    source = slow("(P ? 0 : 1000000)", "n -= P && n == 77777;")
    lode.write_problem(problem, source)
    lode.tune()
    first = lode.json("best", RUN)["best"][0]
    assert (first["config"], first["verified"], first["shippable"]) == ({"P": 1}, False, False)
    for form in ("source", "header", "table"):
        refusal = lode("export", RUN, "-f", form, "-o", "out", "--size", "n=1024", status=3).stderr
        assert "wrong_result at n=77777" in refusal and "--unverified" in refusal
    assert not (lode.folder / "out").exists()
    assert "wrong_result at n=77777" in lode("export", RUN, "-f", "source", "--unverified").stdout
    assert "#define P 0" in lode("export", RUN, "-f", "source", "--size", "n=77777").stdout


def test_a_stopped_job_is_exported_only_on_request(lode):
    for path in (ROOT / "tests" / "compat" / "1").glob("killed.h5*"):
        shutil.copy(path, lode.folder)
    for form in ("source", "header", "table"):
        assert "quick check" in lode("export", "killed.h5", "-f", form, "-o", "x", status=3).stderr
    assert "NOT VERIFIED" in lode("export", "killed.h5", "-f", "header", "--unverified").stdout


def test_without_a_reference_an_export_says_so(lode):
    problem = affine_problem() | ANY_SIZE
    del problem["reference"]
    lode.write_problem(problem)
    lode.tune()
    for form in ("source", "header", "table"):
        assert "there is no reference" in lode("export", RUN, "-f", form, "-o", "out").stderr
    assert not lode.best()["verified"]


def test_an_earlier_releases_winner_meets_the_battery_before_it_ships(lode):
    """The run is made to look as the first release left it, which recorded no battery."""
    h5py = pytest.importorskip("h5py")
    lode.write_problem(affine_problem() | ANY_SIZE)
    lode.tune()
    with h5py.File(lode.folder / RUN, "r+") as run:
        del run["trials/battery"]
    assert not lode.best()["shippable"] and "verified  outdated" in lode("best", RUN).stdout
    for form in ("source", "header", "table"):
        assert "earlier release" in lode("export", RUN, "-f", form, "-o", "out", status=3).stderr
    searched = lode.searched()
    lode.tune()
    assert lode.searched() == searched and lode.best()["shippable"]
    assert "NOT VERIFIED" not in lode("export", RUN, "-f", "source").stdout


@pytest.mark.parametrize("way", ["same file", "link", "included"])
def test_a_kernel_is_not_verified_against_itself(lode, way):
    problem = affine_problem(parameters={})
    lode.write_problem(problem, PLAIN, reference='#include "kernel.c"\n')
    if way == "link":
        (lode.folder / "reference.c").unlink()
        (lode.folder / "reference.c").symlink_to("kernel.c")
    elif way == "same file":
        problem["reference"]["source"] = "./kernel.c"
        lode.write("problem.json", problem)
    assert "own file" in lode.tune().stderr
    assert not lode.best()["verified"] and "own file" in lode.best()["limits"][0]
    assert "own file" in lode("export", RUN, "-f", "source").stdout


def test_another_function_in_the_kernels_file_is_a_reference(lode):
    problem = affine_problem(parameters={})
    problem["reference"] |= {"source": "kernel.c", "entry": "plainly"}
    lode.write_problem(problem, PLAIN + PLAIN.replace("affine", "plainly"))
    lode.tune()
    assert lode.best()["verified"]


def test_a_drafts_reference_does_not_follow_edits(lode):
    lode.write("src/step.h", "#pragma once\n#define STEP(s, x) ((s) * (x) + 1)\n")
    kernel = """#include "step.h"
        void series(int n, const float *x, float *y) {
            for (int i = 0; i < n; i++) y[i] = STEP(STEP(1, x[i]), x[i]);
        }"""
    lode.write("src/series.c", kernel)
    lode("init", "src/series.c")
    problem = (lode.folder / "series.json").read_text()
    lode.write("series.json", problem.replace(problem.split('"n": ')[1].split("}")[0], "999"))
    lode.tune(problem="series.json")
    assert lode.best()["verified"]
    lode.write("src/step.h", "#define STEP(s, x) ((s) * (x))\n")
    assert "wrong_result" in lode.tune(problem="series.json", run="new.h5", status=3).stdout


@pytest.mark.parametrize(
    ("guard", "baseline"),
    [
        ("#ifndef P\n#define P (2u) // mine\n#endif\n", 2),
        ("#if !defined(P)\n#  define P 1 << 2\n#endif\n", 4),
        ("#ifndef P\n#define P 3\n#endif\n", None),
        ("", None),
    ],
)
def test_the_baseline_is_the_sources_own_or_is_called_arbitrary(lode, guard, baseline):
    problem = affine_problem(parameters={"P": [8, 4, 2, 0]})
    lode.write_problem(problem, guard + slow("P * 30000"))
    assert ("arbitrary" in lode.tune().stdout) == (baseline is None)
    assert lode.best()["baseline"]["config"] == {"P": baseline or 8}
    assert lode.best()["baseline_is_arbitrary"] == (baseline is None)


def test_an_output_with_a_fill_starts_from_it(lode):
    problem = affine_problem(parameters={})
    problem["arguments"][2]["fill"] = 0
    lode.write_problem(problem, PLAIN.replace("y[i] =", "y[i] +="))
    assert "as inout" in lode.tune().stderr
    assert lode.best()["verified"]
