"""A resume notices a change in a file that only the compiler knew of, and nothing else."""

import os
import shutil
import subprocess
import time

import h5py
import pytest
from mock_gpus import install_working_gpu
from support import RUN, affine_problem, affine_source, mpirun, statuses

SOURCE = affine_source().replace("3.0f", "factor")
ONE_SIZE = {"size_constraints": ["n == 1009"]}


def set_factor(lode, factor, folder="."):
    """The right one is 3. It is no macro, since those would change the class of the device."""
    return lode.write(f"{folder}/hidden/factor.h", f"static const float factor = {factor};\n")


def wrap(lode, flags='-include "$(dirname "$0")/../hidden/factor.h"', folder="."):
    """The flags stay hidden when lode asks for them, so only a compilation reveals them."""
    cc = shutil.which("cc")
    script = f'#!/bin/sh\n[ "$1" = -E ] && exec {cc} "$@"\nexec {cc} {flags} "$@"\n'
    wrapper = lode.write(f"{folder}/bin/cc", script)
    wrapper.chmod(0o755)
    lode.environment["LODE_CC"] = str(wrapper)
    return wrapper


def write_problem(lode, source=SOURCE):
    lode.write_problem(affine_problem(parameters={"P": [0]}) | ONE_SIZE, source)


def searches(lode, run=RUN):
    return [(t["status"], t["stale"]) for t in lode.trials(run) if t["phase"] == "search"]


@pytest.fixture
def wrapped(lode):
    set_factor(lode, 3)
    wrap(lode)
    write_problem(lode)
    return lode


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_edit_makes_results_stale_and_undoing_it_restores_them(wrapped, ranks):
    prefix = mpirun(ranks) if ranks > 1 else ()
    wrapped.tune(prefix=prefix)
    winner = wrapped.best()
    assert winner["verified"]
    set_factor(wrapped, 4)
    assert "factor.h has changed" in wrapped.tune(status=3, prefix=prefix).stderr
    assert "has changed" not in wrapped.tune(status=3, prefix=prefix).stderr
    assert searches(wrapped) == [("ok", True), ("wrong_result", False)]
    wrapped("best", RUN, status=3)
    set_factor(wrapped, 3)
    wrapped.tune(prefix=prefix)
    assert searches(wrapped) == [("ok", False), ("wrong_result", True)]
    assert wrapped.best()["trial"] == winner["trial"] and wrapped.best()["verified"]


@pytest.mark.parametrize("fault", ["4", "no syntax"])
def test_mending_the_file_clears_its_failures(wrapped, fault):
    # Only the kernel uses the macro, so the reference still compiles.
    header = "#define factor {}\n"
    wrap(wrapped, f'$([ "$2" = -E ] || echo -include {wrapped.write("f.h", header.format(fault))})')
    wrapped.tune(status=3)
    wrapped.write("f.h", header.format(3))
    wrapped.tune()
    assert wrapped.best()["verified"]


def test_binaries_from_the_cache_report_their_files(wrapped):
    wrapped.tune(run="other.h5")
    wrapped.tune()
    assert wrapped.searched()[0]["compile_s"] == 0
    set_factor(wrapped, 4)
    wrapped.tune(status=3)


def test_an_edit_that_keeps_the_size_and_the_time_counts(wrapped):
    for factor, status in [(3, 0), (4, 3)]:
        os.utime(set_factor(wrapped, factor), (1, 1))
        wrapped.tune(status=status)


@pytest.mark.parametrize("way", ["LODE_CC", "PATH", "another on the PATH"])
def test_the_wrapper_itself_counts(lode, way):
    write_problem(lode)
    for factor, status in [(3, 0), (4, 3)]:
        flags = f'$([ "$2" = -E ] || echo -Dfactor={factor})'
        wrapper = wrap(lode, flags, folder=factor if way == "another on the PATH" else ".")
        if way != "LODE_CC":
            del lode.environment["LODE_CC"]
            lode.environment["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"
        lode.tune(status=status)
    assert statuses(lode.searched()) == {0: "wrong_result"}


def test_a_library_that_the_wrapper_links_counts(lode):
    folder = lode.folder / "site libraries"
    wrapper = lode.write("cc", f'#!/bin/sh\nexec cc "$@" "-L{folder}" -lfactor\n')
    wrapper.chmod(0o755)
    lode.environment["LODE_CC"] = str(wrapper)
    write_problem(lode, f"extern const float factor;\n{SOURCE}")
    for factor, status in [(3, 0), (4, 3)]:
        lode.write(folder / "f.c", f"const float factor = {factor};")
        subprocess.run(
            "cc -fPIC -c f.c && ar rcs libfactor.a f.o", shell=True, cwd=folder, check=True
        )
        lode.tune(status=status)


@pytest.mark.parametrize("run", [RUN, "new.h5"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("way", ["module", "hiding", "loader"])
def test_another_library_of_the_same_name_counts(lode, compiler, way, run):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")

    def install(folder, factor):
        source = lode.write(f"{folder}/f.c", f"float get(void) {{ return {factor}; }}")
        library = source.with_name("libfactor.so")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        return str(source.parent)

    links = f'"-L{lode.folder}/my first" "-L$F_ROOT" "-Wl,-rpath,$F_ROOT" -lfactor'
    wrap(lode).write_text(f'#!/bin/sh\nexec {shutil.which(compiler)} "$@" {links}\n')
    write_problem(lode, f"float get(void);\n#define factor get()\n{SOURCE}")
    lode.environment["F_ROOT"] = install("v3", 3)
    lode.tune("--compile-cache", "cache")
    if way == "hiding":
        source = lode.write("my first/f.c", "float get(void) { return 4; }")
        command = "cc -fPIC -c f.c && ar rcs libfactor.a f.o"
        subprocess.run(command, shell=True, cwd=source.parent, check=True)
    else:
        lode.environment["F_ROOT" if way == "module" else "LD_LIBRARY_PATH"] = install("v4", 4)
    lode.tune("--compile-cache", "cache", run=run, status=3)


def test_a_linker_that_cannot_list_its_inputs_still_works(wrapped):
    wrap(wrapped).write_text(
        '#!/bin/sh\ncase "$*" in *--dependency-file*)\n'
        '  echo "ld: unrecognized option --dependency-file" >&2; exit 1;;\nesac\n'
        'exec cc -Dfactor=3 "$@"\n'
    )
    wrapped.tune()


def test_a_header_that_the_loader_gives_up_on_counts(lode):
    header = set_factor(lode, 3)
    macros = "#define Q_(x) #x\n#define Q(x) Q_(x)\n#define DROP(x)\n#define EAT(x) DROP(x)\n"
    macros += "#define M0 filler filler\n"
    macros += "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(17))
    macros += "#define SECOND_(a, b) b\n#define SECOND(a, b) SECOND_(a, b)\n"
    write_problem(lode, f"{macros}#include Q(SECOND(M17, {header}))\n{SOURCE}")
    lode.tune()
    set_factor(lode, 4)
    lode.tune(status=3)


def test_what_only_the_reference_read_counts(lode):
    header = set_factor(lode, 3)
    wrapper = lode.write("c++", f'#!/bin/sh\nexec c++ -include {header} "$@"\n')
    wrapper.chmod(0o755)
    lode.environment["LODE_CXX"] = str(wrapper)
    lode.write("reference.cpp", affine_source("cpp").replace("3.0f", "factor").replace("P", "0"))
    reference = {"language": "cpp", "source": "reference.cpp", "entry": "affine"}
    lode.write_problem(affine_problem() | ONE_SIZE | {"reference": reference})
    lode.tune()
    set_factor(lode, 4)
    lode.tune(status=3)


def test_new_times_on_the_same_files_change_nothing(wrapped):
    wrapped.tune()
    for path in set_factor(wrapped, 3), wrap(wrapped):
        os.utime(path, (1, 1))
    wrapped.tune()
    assert searches(wrapped) == [("ok", False)]


@pytest.mark.parametrize("moved", ["everything", "the tools"])
def test_a_move_changes_nothing_but_a_later_edit_does(lode, moved):
    home = lode.folder
    lode.folder = home / "old" / "project" if moved == "everything" else home
    write_problem(lode)
    problem = lode.folder.relative_to(home) / "problem.json"
    lode.folder = home
    set_factor(lode, 3, "old")
    wrap(lode, folder="old")
    lode.tune(problem=problem)
    (home / "old").rename(home / "new")
    lode.environment["LODE_CC"] = str(home / "new/bin/cc")
    problem = str(problem).replace("old/", "new/")
    lode.tune(problem=problem)
    assert searches(lode) == [("ok", False)]
    set_factor(lode, 4, "new")
    lode.tune(problem=problem, status=3)


def test_a_killed_job_has_recorded_its_files(wrapped):
    wrapped.write_problem(affine_problem(parameters={"P": list(range(500))}) | ONE_SIZE, SOURCE)
    job = wrapped.start_tuning("--strategy", "exhaustive")
    while not wrapped.trials_so_far():
        time.sleep(0.05)
    job.close()
    set_factor(wrapped, 4)
    wrapped.tune("--budget", 1, status=3)


def test_an_edit_counts_on_a_device_that_the_job_lacks(wrapped):
    install_working_gpu(wrapped)
    problem = affine_problem(parameters={"P": [0]}) | ONE_SIZE
    problem["variants"] += affine_problem("cuda", name="gpu", parameters={"P": [1]})["variants"]
    wrapped.write("kernel.cu", affine_source("cuda"))
    wrapped.write_problem(problem, SOURCE)
    wrapped.tune()
    assert len(wrapped.searched()) == 2
    wrapped.write("hidden/factor.h", "static const float factor = 1 + 2;\n")
    wrapped.tune("--device", "cpu")
    assert [trial["variant"] for trial in wrapped.searched()] == ["plain"]


def test_a_models_variants_go_stale_too(wrapped):
    wrapped.write("reply", f"```c\n{SOURCE.replace('i++', '++i')}\n```\n")
    options = ["--allow-host-code", "--profile", "off", "--llm-command", "cat reply", "--steps", 1]
    wrapped("optimize", "problem.json", "-o", RUN, *options)
    wrapped.tune("--allow-host-code")
    assert len(wrapped.searched()) == 2
    set_factor(wrapped, 4)
    wrapped.tune("--allow-host-code", status=3)
    assert [trial["status"] for trial in wrapped.searched()] == ["wrong_result"]
    set_factor(wrapped, 3)
    wrapped.tune("--allow-host-code")
    assert [trial["status"] for trial in wrapped.searched()] == ["ok", "ok"]


def test_a_merge_does_not_pool_results_of_different_files(wrapped):
    set_factor(wrapped, 4)
    wrapped.tune(status=3)
    set_factor(wrapped, 3)
    wrapped.tune(run="mended.h5")
    for _ in range(2):
        wrapped("import", "mended.h5", "-o", RUN)
        assert searches(wrapped) == [("wrong_result", True), ("ok", False)]
    assert len({trial["trial"] for trial in wrapped.trials()}) == len(wrapped.trials())
    wrapped.tune()
    assert searches(wrapped) == [("wrong_result", True), ("ok", False)]
    with h5py.File(wrapped.folder / RUN) as run:
        assert list(run["studies/edition"]) == [0, 1]


@pytest.mark.parametrize("compiler", ["cc", "clang"])
@pytest.mark.parametrize("run", [RUN, "new.h5"])
def test_flags_that_a_wrapper_takes_from_elsewhere_count(lode, compiler, run):
    """Neither a resume nor the compile cache may keep what was built with other flags."""
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    right, wrong = set_factor(lode, 3, "a"), set_factor(lode, 4, "b")
    flags = lode.write("flags", f"-include {right}")
    wrap(lode).write_text(f'#!/bin/sh\nexec {shutil.which(compiler)} $(cat {flags}) "$@"\n')
    write_problem(lode)
    lode.tune("--compile-cache", "cache")
    lode.write("flags", f"-include {wrong}")
    lode.tune("--compile-cache", "cache", run=run, status=3)
    assert searches(lode, run)[-1] == ("wrong_result", False)


@pytest.mark.parametrize("run", [RUN, "new.h5"])
def test_a_new_header_that_hides_a_wrappers_counts(lode, run):
    set_factor(lode, 3, "b")
    folders = f"-I{lode.folder}/a/hidden -I{lode.folder}/b/hidden"
    wrap(lode).write_text(f'#!/bin/sh\nexec cc {folders} -include factor.h "$@"\n')
    write_problem(lode)
    lode.tune("--compile-cache", "cache")
    set_factor(lode, 4, "a")
    lode.tune("--compile-cache", "cache", run=run, status=3)


@pytest.mark.parametrize("run", [RUN, "new.h5"])
def test_a_source_that_a_wrapper_adds_counts(lode, run):
    source = lode.folder / "site/factor.c"
    wrap(lode).write_text(f'#!/bin/sh\nexec cc {source} "$@"\n')
    write_problem(lode, f"extern const float factor;\n{SOURCE}")
    for factor, name, status in [(3, RUN, 0), (4, run, 3)]:
        lode.write(source, f"const float factor = {factor};\n")
        lode.tune("--compile-cache", "cache", run=name, status=status)


@pytest.mark.parametrize("run", [RUN, "new.h5"])
def test_modules_count_where_a_compiler_does_not_show_its_flags(lode, run):
    wrap(lode).write_text(
        '#!/bin/sh\n[ "$1" = -E ] && exit\n[ "$2" = -E ] && exec cc "$@"\n'
        'exec cc "-Dfactor=${LOADEDMODULES#*/}" "$@"\n'
    )
    write_problem(lode)
    for factor, name, status in [(3, RUN, 0), (4, run, 3)]:
        lode.environment["LOADEDMODULES"] = f"factor/{factor}"
        lode.tune("--compile-cache", "cache", run=name, status=status)


def test_the_systems_own_libraries_are_recorded(lode):
    write_problem(lode, affine_source())
    lode.tune()
    with h5py.File(lode.folder / RUN) as run:
        assert any(path.endswith(b"/libc.so.6") for path in run["inputs/path_labels"])
