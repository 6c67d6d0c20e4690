"""A repository's results hold only while what its commands take from outside is as it was."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from repositories import PROBLEM, git, scripted

PRINTER = '#include <stdio.h>\n%s\nint main(void) { printf("score %%d\\n", SCORE); }\n'


def project(lode, **keys):
    scripted(lode, parameters={"P": [0]}, **keys)


def searches(lode):
    return sum(trial["phase"] == "search" for trial in lode.trials())


def follows(lode, set_score, cause, **options):
    """The winner has each score that is set, and is measured again only for a new one."""
    notes = ""
    for score, trials in [(1, 1), (1, 1), (2, 2), (1, 2)]:
        set_score(score)
        notes += lode.tune(problem=PROBLEM, **options).stderr
        assert (lode.best()["value"], searches(lode)) == (score, trials)
    assert f"{cause} has changed" in notes


def program(lode, name, score):
    path = lode.write(name, f"#!/bin/sh\necho score {score}\n")
    path.chmod(0o755)
    return path


def test_data_that_the_benchmark_opens_unasked(lode):
    data = lode.folder / "site" / "my data"
    lode.write("project/bench", f"cat '{data}'")
    project(lode, benchmark="sh bench")
    follows(lode, lambda score: lode.write("site/my data", f"score {score}"), data)


def test_data_behind_a_link(lode):
    link = lode.folder / "current"

    def point(score):
        link.unlink(missing_ok=True)
        link.symlink_to(lode.write(f"data{score}", f"score {score}"))

    project(lode, benchmark=f"cat {link}")
    follows(lode, point, link)


RESOLVER = """#include <stdio.h>
#include <stdlib.h>
int main(int n, char **words) {
    char path[4096], line[9];
    puts(fgets(line, 9, fopen(realpath(words[1], n > 2 ? path : NULL), "r")));
}"""
WAYS_THROUGH_A_LINK = {
    "cd": "cd LINK && cat data",
    "chdir": "env -C LINK cat data",
    "a relative chdir": "env -C FOLDER env -C current cat data",
    "a relative path": "env -C FOLDER cat current/data",
    "an open folder": "tar -C LINK -c data | tar -xO",
    "readlink": 'cat "$(readlink -f LINK)/data"',
    "Python": "PYTHON -c 'import os; print(open(os.path.realpath(\"LINK/data\")).read())'",
    "realpath": "./resolver LINK/data",
    "a fortified realpath": "./resolver LINK/data buffer",
    "links of its own": "ln -sfn LINK near && ln -sfn near nearer && cat nearer/data",
}


@pytest.mark.parametrize("way", WAYS_THROUGH_A_LINK)
def test_data_in_a_folder_behind_a_link(lode, way):
    link = lode.folder / "current"
    script = WAYS_THROUGH_A_LINK[way].replace("LINK", str(link)).replace("PYTHON", sys.executable)
    lode.write("project/bench", script.replace("FOLDER", str(lode.folder)))
    lode.write("project/resolver.c", RESOLVER)

    def point(score):
        link.unlink(missing_ok=True)
        link.symlink_to(lode.write(f"v{score}/data", f"score {score}").parent)

    project(lode, build="cc -O2 -D_FORTIFY_SOURCE=2 -o resolver resolver.c", benchmark="sh bench")
    follows(lode, point, link / "data")


def test_a_link_whose_file_is_not_read_is_no_input(lode):
    link = lode.folder / "latest"
    lode.write("project/bench", f"readlink -f {link}; echo score 1")
    project(lode, benchmark="sh bench")
    for name in "ab":
        link.unlink(missing_ok=True)
        link.symlink_to(lode.write(name, name))
        lode.tune(problem=PROBLEM)
    assert searches(lode) == 1


def test_data_that_only_the_winner_reads(lode):
    scripted(lode, parameters={"P": [1, 2]}, benchmark=f"cat {lode.folder}/data$P")
    lode.write("data1", "score 2")
    for score, best in [(3, 2), (1, 1)]:
        lode.write("data2", f"score {score}")
        lode.tune(problem=PROBLEM)
        assert lode.best()["config"] == {"P": best}


def test_a_header_that_the_build_finds(lode):
    lode.write("project/main.c", PRINTER % "#include <site.h>")
    lode.write("project/Makefile", f"main: main.c\n\tcc -I{lode.folder}/site -o $@ $<\n")
    project(lode, build="make", benchmark="./main")
    header = lode.folder / "site" / "site.h"
    follows(lode, lambda score: lode.write("site/site.h", f"#define SCORE {score}\n"), header)


def test_a_header_that_only_one_value_needs(lode):
    lode.write("project/make", f"cp {lode.folder}/site/$P out")
    parameters = {"P": list("abcde"), "Q": [0, 1]}
    scripted(lode, parameters=parameters, build="sh make", benchmark="cat out")
    for name in "abce":
        lode.write(f"site/{name}", "score 2")
    for score in 1, 3:
        lode.write("site/d", f"score {score}")
        lode.tune("--compilers", "1", problem=PROBLEM)
        assert lode.best()["value"] == max(score, 2)


def test_a_module_that_python_has_compiled(lode):
    def edit(score):
        source = lode.write("site/unit.py", f"score = {score}{' ' * score}\n")
        if score == 1:
            subprocess.run([sys.executable, "-m", "py_compile", source], check=True)

    lode.environment["PYTHONPATH"] = str(lode.folder / "site")
    project(lode, benchmark=f"{sys.executable} -c 'import unit; print(\"score\", unit.score)'")
    follows(lode, edit, lode.folder / "site" / "unit.py")


def test_a_program_that_comes_first_on_the_path(lode):
    path = f"{program(lode, 'old/tool', 1).parent}:{lode.environment['PATH']}"
    new = program(lode, "new/tool", 2)

    def choose(score):
        lode.environment["PATH"] = f"{new.parent}:{path}" if score == 2 else path

    project(lode, benchmark="tool")
    follows(lode, choose, new)


@pytest.mark.parametrize("variable", ["CFLAGS", "LOADEDMODULES", "SIZE"])
def test_a_variable(lode, variable):
    lode.write("project/bench", f"echo score ${variable}")
    project(lode, benchmark="sh bench $SIZE")
    follows(lode, lambda score: lode.environment.update({variable: str(score)}), f"${variable}")


def test_data_that_each_job_stages_elsewhere(lode):
    def stage(score):
        shutil.rmtree(lode.environment.get("STAGE", lode.folder / "none"), ignore_errors=True)
        lode.environment["STAGE"] = str(lode.write(f"{next(jobs)}/data", f"score {score}").parent)

    jobs = iter("abcd")
    project(lode, benchmark='cat "${STAGE}/data"')
    follows(lode, stage, lode.folder / "c" / "data")


def test_mending_what_failed_the_test(lode):
    answer = lode.write("answer", "wrong")
    lode.write("project/check", f"grep -q right {answer}")
    project(lode, test="sh check", benchmark="echo score 1")
    lode.tune(problem=PROBLEM, status=3)
    answer.write_text("right")
    lode.tune(problem=PROBLEM)
    assert lode.best()["value"] == 1


@pytest.mark.parametrize("missing", ["header", "program"])
def test_supplying_what_a_build_lacked(lode, missing):
    site = lode.write("site/other.h", "").parent
    needs = f"echo '#include <fast.h>' | cc -E -I{site} -" if missing == "header" else "fast"
    lode.write("project/make", f"test $P = 1 || {needs}")
    scripted(lode, parameters={"P": [1, 2]}, build="sh make", benchmark="echo score $P")
    for best in 1, 2:
        lode.tune(problem=PROBLEM)
        assert lode.best()["value"] == best
        if missing == "header":
            lode.write("site/fast.h", "")
        else:
            lode.environment["PATH"] += f":{program(lode, 'new/fast', 0).parent}"


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_was_told_to_overlook_is_tuned_but_not_stored(lode, mark):
    settings = lode.write("project/local.conf", "score 1\n")
    project(lode, benchmark="head -1 local.conf")
    git(settings.parent, "update-index", mark, settings.name)
    settings.write_text("score 2\nlogin only-mine\n")
    lode.tune(problem=PROBLEM)
    assert lode.best()["value"] == 2
    assert b"only-mine" not in (lode.folder / "run.h5").read_bytes()


def test_a_static_program_is_known_to_read_what_its_command_names(lode):
    data = lode.folder / "data"
    reader = (
        "int main(int n, char **words) { char line[9]; puts(fgets(line, 9, fopen(words[1], R))); }"
    )
    lode.write("project/main.c", f'#include <stdio.h>\n#define R "r"\n{reader}\n')
    project(lode, build="cc -static -o main main.c", benchmark=f"./main {data}")
    follows(lode, lambda score: data.write_text(f"score {score}"), data)


def test_a_module_that_is_installed_after_a_failure(lode):
    lode.environment["PYTHONPATH"] = str(lode.write("site/other.py", "").parent)
    benchmark = f"test $P = 1 || {sys.executable} -c 'import fast' && echo score $P"
    scripted(lode, parameters={"P": [1, 2]}, benchmark=benchmark)
    for best in 1, 2:
        lode.tune(problem=PROBLEM)
        assert lode.best()["value"] == best
        lode.write("site/fast.py", "")


def test_shared_memory_holds_both_inputs_and_the_commands_own_files(lode):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        data = Path(folder) / "data"
        project(lode, benchmark=f"date +%N > {folder}/own; cat {folder}/own {data}")

        def stage(score):
            (data.parent / "own").unlink(missing_ok=True)
            data.write_text(f"score {score}")

        follows(lode, stage, data)


def test_another_job_node_or_commit_changes_nothing(lode):
    lode.write("project/main.c", PRINTER % "#define SCORE 1")
    build = "git log -1 && id && cc -fsanitize=address -o main main.c && ASAN_OPTIONS= ./main"
    project(lode, build=build, benchmark='./main > "$TMPDIR/out"; cat "$TMPDIR/out"')
    lode.tune(problem=PROBLEM)
    git(lode.folder / "project", "commit", "--allow-empty", "--no-gpg-sign", "-m", "Later")
    git(lode.folder / "project", "gc", "--prune=now")
    lode.environment["TMPDIR"] = str(lode.write("elsewhere/file", "").parent)
    lode.environment["PATH"] = f"{lode.folder}:/bin:{lode.environment['PATH']}"
    lode.environment["LD_LIBRARY_PATH"] = "/usr/lib/x86_64-linux-gnu"
    assert "stale" not in lode.tune(problem=PROBLEM).stderr
    assert searches(lode) == 1


UNSEEN_READER = """#include <stdio.h>
int main(void) { char line[9]; puts(fgets(line, 9, fopen("FOLDER/a", "r"))); }"""
# Each has the script, and the file that changes what it prints.
UNSEEN_INPUTS = {
    "a static program": ("./reader", "a"),
    "a cleared environment": ("env -i cat FOLDER/a", "a"),
    "a test for a file": ("if [ -e FOLDER/b ]; then cat FOLDER/b; else cat FOLDER/a; fi", "b"),
    "a listing": ("cat FOLDER/* | tail -n 1", "b"),
}


@pytest.mark.parametrize("way", UNSEEN_INPUTS)
def test_a_resume_measures_the_winner_with_inputs_that_left_no_trace(lode, way):
    script, name = UNSEEN_INPUTS[way]
    folder = str(lode.write("data/a", "score 2\n").parent)
    lode.write("project/reader.c", UNSEEN_READER.replace("FOLDER", folder))
    lode.write("project/bench", script.replace("FOLDER", folder))
    project(lode, build="cc -static -o reader reader.c", benchmark="sh bench")
    lode.tune(problem=PROBLEM)
    assert lode.best()["value"] == 2
    lode.write(f"data/{name}", "score 1\n")
    lode.tune(problem=PROBLEM)
    assert lode.best()["value"] == 1


def test_a_resume_drops_a_winner_that_an_unseen_input_has_made_wrong(lode):
    lode.write("project/check", f"test ! -e {lode.folder}/broken$P")
    scripted(lode, parameters={"P": [1, 2]}, test="sh check", benchmark="echo score $P")
    lode.tune(problem=PROBLEM)
    assert lode.best()["config"] == {"P": 2}
    lode.write("broken2", "")
    lode.tune(problem=PROBLEM)
    assert lode.best()["config"] == {"P": 1}
