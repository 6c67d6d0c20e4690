"""The Python package: finding the program, problem files, runs and winners; and `lode serve`."""

import json
import re
import signal
import sys
import types

import numpy
import pytest
from packages import in_folder, package  # noqa: F401
from support import PROGRAM, ROOT, RUN, affine_problem, affine_source, wait_until

from lode import program, serve


def write_affine(lode, prologue="(void)(P);", preamble="", **variant):
    problem = affine_problem(source="kernel.c", **variant)
    lode.write("kernel.c", affine_source(preamble=preamble, prologue=prologue))
    lode.write("reference.c", affine_source(prologue=""))
    lode.write("problem.json", json.dumps(problem))
    return problem


def test_the_package_has_the_programs_version(lode):
    assert package.__version__ == re.search(r"\d+\.\d+\.\d+", lode("--version").stdout)[0]


def test_the_program_is_found_by_variable_then_path_then_own_copy(lode, monkeypatch):
    for name, text in {"real": "", "pip": "from lode.__main__ import main"}.items():
        (lode.folder / name).mkdir()
        (lode.folder / name / "lode").write_text("#!/bin/sh\n" + text)
        (lode.folder / name / "lode").chmod(0o755)
    monkeypatch.setenv("PATH", f"{lode.folder}/pip:{lode.folder}/real")
    assert program.find() == str(PROGRAM)
    monkeypatch.setenv("LODE", "missing")
    with pytest.raises(package.ProgramNotFoundError, match="LODE is 'missing'"):
        program.find()
    monkeypatch.delenv("LODE")
    assert program.find() == str(lode.folder / "real" / "lode")
    monkeypatch.setenv("PATH", f"{lode.folder}/pip")
    with pytest.raises(package.ProgramNotFoundError, match="nor on the PATH"):
        program.find()


def test_a_run_gives_frames_a_callable_winner_and_progress_in_a_notebook(lode, monkeypatch):
    shown = []
    handle = types.SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    shell = types.SimpleNamespace(get_ipython=lambda: types.SimpleNamespace(kernel=True))
    display = types.SimpleNamespace(display=lambda data, **_: handle.update(data, True) or handle)
    monkeypatch.setitem(sys.modules, "IPython", shell)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    listed = [{"P": 3, "Q": "-x"}, {"P": 1, "Q": "NA"}]
    write_affine(lode, "(void)P; /* Q */", parameters=None, configurations=listed)
    run = package.tune("problem.json", output=RUN, budget=5, profile="off")
    assert re.match(r"\d/2 done", shown[0]) and shown[-1] == ""
    assert run.best == lode.json("best", RUN)["best"] and run.best[0]["verified"]
    assert run.best[0]["baseline"]["config"] == listed[0]
    assert list(run.trials) == lode("export", RUN, "--format", "csv").stdout.split("\n")[0].split(
        ","
    )
    search = package.open(RUN).trials.query("phase == 'search'")
    assert sorted(zip(search["config.P"], search["config.Q"], strict=True)) == [
        (1, "NA"),
        (3, "-x"),
    ]
    assert run.winners["size.n"].tolist() == [1009]

    affine = run.kernel()
    x, y = numpy.arange(1009, dtype="float32"), numpy.zeros(1009, "float32")
    affine(x=x, y=y)
    assert (y == 3 * x + 1).all()
    with pytest.raises(package.InputError, match="y must be 1009 of float32 on cpu, but is 5"):
        affine(1009, x, y[:5])
    with pytest.raises(package.InputError, match="n is 2000, but was tuned as 1009"):
        affine(2000, x, y)
    y.flags.writeable = False
    with pytest.raises(package.InputError, match="y is read-only"):
        affine(x=x, y=y)

    run.best[0]["limits"].append("a limit")
    with pytest.warns(package.LodeWarning, match="verified, but a limit"):
        run.kernel()

    # A configuration that leaves the list can no longer win.
    other = [each for each in listed if each != run.best[0]["config"]]
    write_affine(
        lode, "(void)P; /* Q */", parameters={"P": [1, 3], "Q": ["-x", "NA"]}, configurations=other
    )
    assert package.tune("problem.json", RUN, profile="off").best[0]["config"] == other[0]


def test_exceptions_name_the_cause(lode):
    with pytest.raises(package.InputError, match=r"absent\.h5"):
        package.open("absent.h5")
    write_affine(lode, gird=1)
    with pytest.raises(package.InputError, match="unknown key 'gird'"):
        package.tune("problem.json")
    with pytest.raises(package.InputError, match="--budget"):
        package.tune("problem.json", bugdet=3)
    write_affine(lode, parameters=None, configurations=[{"P": 1}, {"R": 1}])
    with pytest.raises(package.InputError, match=r"configurations\[1\].*no value for 'P'"):
        package.tune("problem.json")
    write_affine(lode, constraints=["P < 0"])
    with pytest.raises(package.NoConfigurationError, match="P < 0"):
        package.tune("problem.json")


def test_ctrl_c_keeps_the_results(lode):
    write_affine(lode, parameters={"P": "range(1000)"})
    # A shell starts its background jobs, such as this test may be, with SIGINT ignored.
    script = "import lode, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    script += "lode.tune('problem.json', 'run.h5', strategy='exhaustive')"
    job = lode.spawn(sys.executable, "-c", script)
    journal = lode.folder / "run.h5.journal"
    wait_until(
        lambda: journal.exists() and program.output_of("export", RUN, accept=range(4)), "a trial"
    )
    job.process.send_signal(signal.SIGINT)
    assert "the same call resumes" in job.finish(-signal.SIGINT).stderr
    assert not journal.exists() and 0 < len(package.open(RUN).trials) < 1000


def test_serve_takes_the_largest_group_that_agrees_to_be_right(lode):
    faults = "if (P == 1) *(volatile int *)0 = 1; if (P == 2 || P == 6) n -= P;"
    problem = write_affine(lode, "\n#if P == 0\n#error no\n#endif\n" + faults)
    problem["variants"][0]["parameters"] = {"P": "range(7)"}
    problem["arguments"][2] |= {"access": "inout", "fill": 0}
    lode.write("problem.json", json.dumps(problem | {"reference": None}))
    with serve.serving(lode.folder / "problem.json", []) as server:
        assert next(server)["backend"] == "cpu"
        server.answer({})
        *trials, winner = server
    statuses = {trial["point"][0]: trial["status"] for trial in trials}
    expected = "compile_error crash wrong_result ok ok ok wrong_result".split()
    assert [statuses[place] for place in range(7)] == expected
    assert winner["event"] == "winner" and winner["point"][0] in (3, 4, 5)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["kernels/vector_add/cuda.json", "examples/triton/problem.json"])
def test_a_winner_is_called_on_tensors(lode, name):
    torch = pytest.importorskip("torch")
    winner = package.tune(ROOT / name, RUN, budget=1, profile="off").kernel()
    a, b, c = buffers = [
        torch.randn(each["count"], device="cuda").to(getattr(torch, each["type"]))
        for each in winner.arguments
        if "count" in each
    ]
    names = [each["name"] for each in winner.arguments if "count" in each]
    winner(**dict(zip(names, buffers, strict=True)))
    expected = a + b if "vector" in name else (a.view(2048, -1) @ b.view(2048, -1)).flatten()
    assert torch.allclose(c, expected, rtol=0.02, atol=0.5 * ("gemm" in name))
