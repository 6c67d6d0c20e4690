"""What a compiler reads outside the problem is part of the cache key and of a result."""

import os
import shutil
import subprocess
import sys

import pytest
from mock_gpus import install_nvcc, install_working_gpu
from pythons import needs_packages
from repositories import PROBLEM, scripted
from support import affine_problem, affine_source, statuses

SOURCE = affine_source().replace("3.0f", "FACTOR")


def write_problem(lode, preamble, options=()):
    problem = affine_problem(parameters={"P": [0]}, options=list(options))
    lode.write_problem(problem, f"{preamble}\n{SOURCE}")


def install(lode, way, factor):
    """Puts the kernel's factor where only the compiler finds it. The right one is 3."""
    folder = lode.folder / "outside dir"
    header = f"#define FACTOR {factor}\n"
    function = "float factor(void);\n#define FACTOR factor()"
    source = lode.write("outside dir/factor.c", f"float factor(void) {{ return {factor}; }}")
    if way == "another CPATH":
        lode.environment["CPATH"] = str(lode.write(f"{factor}/lib.h", header).parent)
        write_problem(lode, "#include <lib.h>")
    elif way == "nested header":
        lode.write("outside dir/lib.h", '#include "detail/factor.h"')
        lode.write("outside dir/detail/factor.h", header)
        lode.environment["C_INCLUDE_PATH"] = str(folder)
        write_problem(lode, "#include <lib.h>")
    elif way == "imacros":
        write_problem(lode, "", ["-imacros", str(lode.write("outside dir/macros", header))])
    elif way == "file of options":
        write_problem(lode, "", [f"@{lode.write('flags', f'-DFACTOR={factor}')}"])
    elif way == "second source":
        write_problem(lode, function, [str(source)])
    else:
        subprocess.run(["cc", "-fPIC", "-c", source], cwd=folder, check=True)
        subprocess.run(["ar", "rcs", "libfactor.a", "factor.o"], cwd=folder, check=True)
        write_problem(lode, function, [f"-L{folder}", "-lfactor"])


@pytest.mark.parametrize(
    "way",
    ["another CPATH", "nested header", "imacros", "file of options", "second source", "library"],
)
def test_a_change_outside_the_problem_is_compiled_and_measured(lode, way):
    install(lode, way, 3)
    lode.tune()
    install(lode, way, 3)
    assert "0 trials" in lode.tune().stderr
    install(lode, way, 4)
    lode.tune(status=3)
    assert statuses(lode.searched()) == {0: "wrong_result"}


QUOTE = "#define QUOTE_(x) #x\n#define QUOTE(x) QUOTE_(x)\n"
COMPUTED = {
    "quoted": (QUOTE + "#define MODEL m_a\n#include QUOTE(MODEL.h)", []),
    "absolute": (QUOTE + "#include QUOTE(FOLDER/m_a.h)", []),
    "pasted": (QUOTE + "#define M(a, b, ...) a##b##__VA_ARGS__.h\n#include QUOTE(M(m, , _a))", []),
    "angled": ("#define IN(name) <name.h>\n#include IN(MODEL)", ["-DMODEL=m_a"]),
    "parameter": (QUOTE + "#include QUOTE(MODEL.h)", ["-DMODEL=m_${Q}"]),
    "conditional": (
        QUOTE
        + "#if 1\n#define M m_a\n#else\n#define M M M\n#define h\n#endif\n#include QUOTE(M.h)",
        [],
    ),
    "nested": ("#define MODEL m_a\n#include <library.h>", []),
}


@pytest.mark.parametrize("place", ["CPATH", "include"])
@pytest.mark.parametrize("way", COMPUTED)
def test_a_header_that_a_macro_names_counts(lode, way, place):
    preamble, options = COMPUTED[way]
    folder = lode.write("far/library.h", QUOTE + "#include QUOTE(MODEL.h)").parent
    problem = affine_problem(parameters={"P": [0], "Q": ["a"]}, options=options)
    if place == "CPATH":
        lode.environment["CPATH"] = str(folder)
    else:
        problem["variants"][0]["include"] = ["far"]
    source = f"{preamble.replace('FOLDER', str(folder))}\n{SOURCE}"
    lode.write_problem(problem | {"size_constraints": ["n == 1009"]}, source)
    for factor, status in [(3, 0), (4, 3)]:
        lode.write("far/m_a.h", f"#define FACTOR {factor}\n")
        lode.tune(status=status)
    assert statuses(lode.searched()) == {0: "wrong_result"}


def test_macros_that_grow_without_end_do_not_hold_up_the_loader(lode):
    doubling = "".join(f"#define M{i}(x) M{i + 1}(x##x x) M{i + 1}(x)\n" for i in range(60))
    write_problem(lode, f"{doubling}#if 0\n#include M0(a)\n#include M0(\n#endif\n#define FACTOR 3")
    lode.tune()


def test_a_folder_that_a_compilers_wrapper_adds_counts(lode):
    wrapper = lode.write("cc", f'#!/bin/sh\nexec cc -I{lode.folder}/wrapped "$@"\n')
    wrapper.chmod(0o755)
    lode.environment["LODE_CC"] = str(wrapper)
    write_problem(lode, "#include <lib.h>")
    for factor, status in [(3, 0), (4, 3)]:
        lode.write("wrapped/lib.h", f"#define FACTOR {factor}\n")
        lode.tune(status=status)


def test_the_cache_checks_what_only_the_compiler_knows_of(lode):
    header = lode.write("wrapped/lib.h", "#define FACTOR 3\n")
    wrapper = lode.write("cc", f'#!/bin/sh\nexec cc -include {header} "$@"\n')
    wrapper.chmod(0o755)
    lode.environment["LODE_CC"] = str(wrapper)
    write_problem(lode, "")
    lode.tune(run="first.h5")
    lode.tune(run="cached.h5")
    assert lode.searched("cached.h5")[0]["compile_s"] == 0
    header.write_text("#define FACTOR 4\n")
    os.utime(header, (1, 1))
    lode.tune(run="changed.h5", status=3)


@pytest.mark.parametrize("way", ["installed", "PYTHONPATH", "absolute path"])
def test_commands_use_the_clone_where_they_name_the_checkout(lode, way):
    package = lode.write("project/src/solver/__init__.py", "print('score 1')\n")
    script = "-c 'import solver'"
    if way == "installed":
        lode.write("project/pyproject.toml", "")
        script = f"-c 'import sys; sys.path.append(\"{package.parents[1]}\"); import solver'"
    elif way == "PYTHONPATH":
        lode.environment["PYTHONPATH"] = str(package.parents[1])
    else:
        script = str(package)
    build = "sed -i s/1/2/ src/solver/__init__.py"
    scripted(lode, build=build, benchmark=f"{sys.executable} {script}")
    lode.tune(problem=PROBLEM)
    assert [trial["value"] for trial in lode.searched()] == [2]


FORTRAN = """subroutine affine(n, x, y) bind(c)
  use iso_c_binding
  {}
  integer(c_int), value :: n
  real(c_float) :: x(n), y(n)
  y = factor * x + 1 + 0 * P
end subroutine
"""


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
@pytest.mark.parametrize("way", ["beside", "absolute", "module"])
def test_fortrans_own_includes_and_modules_count(lode, way):
    folder = lode.folder / ("" if way == "beside" else "outside")
    line = {"beside": "include 'f.inc'", "absolute": f'INCLUDE "{folder}/f.inc"'}.get(way, "use M")
    options = ["-fintrinsic-modules-path", str(folder)] if way == "module" else []
    problem = affine_problem(source="kernel.f90", parameters={"P": [0]}, options=options)
    problem["variants"][0]["language"] = "fortran"
    lode.write_problem(problem | {"size_constraints": ["n == 1009"]}, FORTRAN.format(line))
    for factor, status in [(3, 0), (4, 3)]:
        lode.write(folder / "f.inc", f"real, parameter :: factor = {factor}\n")
        lode.write(folder / "m.f90", "module m\ninclude 'f.inc'\nend module\n")
        subprocess.run(["gfortran", "-c", "m.f90"], cwd=folder, check=True)
        lode.tune(status=status)
    assert statuses(lode.searched()) == {0: "wrong_result"}


def test_another_version_of_the_compiler_starts_afresh(lode):
    problem = affine_problem("cpp", parameters={"P": [0]}) | {"size_constraints": ["n == 1009"]}
    lode.write_problem(problem, SOURCE)
    for version, status in [(3, 0), (4, 3)]:
        script = f'[ "$1" != --version ] && exec c++ -DFACTOR={version} "$@"; echo C++ {version}.0'
        compiler = lode.write(f"{version}/compiler", f"#!/bin/sh\n{script}\n")
        compiler.chmod(0o755)
        lode.environment["LODE_CXX"] = str(compiler)
        lode.tune(status=status)
    assert statuses(lode.searched()) == {0: "wrong_result"}


def test_an_nvcc_of_another_release_makes_another_class_of_device(lode):
    install_working_gpu(lode)
    lode.write_problem(affine_problem("cuda", parameters={"P": [1]}))
    for release in "9.1", "9.2":
        install_nvcc(lode, release)
        assert lode.devices("cuda")[0]["compiler"].endswith(f" and nvcc {release}")
        lode.tune()
    assert [trial["stale"] for trial in lode.trials() if trial["phase"] == "search"] == [
        True,
        False,
    ]


@pytest.mark.parametrize("folder", ["library", "site-packages"])
def test_pythons_modules_from_elsewhere_count(lode, folder):
    needs_packages(lode, "numpy")
    problem = affine_problem(parameters={"P": [0]}) | {"size_constraints": ["n == 1009"]}
    problem["reference"] = {"language": "python", "source": "code.py", "entry": "affine"}
    lode.write_problem(problem)
    lode.write("code.py", "import lab\n\ndef affine(n, x, y):\n    y[:] = lab.FACTOR * x + 1\n")
    lode.write(f"{folder}/lab/__init__.py", "from .inner import FACTOR\n")
    lode.environment["PYTHONPATH"] = str(lode.folder / folder)
    for factor, status in [(3, 0), (40, 3)]:
        lode.write(f"{folder}/lab/inner.py", f"FACTOR = {factor}\n")
        lode.write(f"{folder}/lab-1.0.dist-info/RECORD", f"lab/inner.py,sha256={factor}\n")
        lode.tune(status=status)
    assert statuses(lode.searched()) == {0: "wrong_result"}
