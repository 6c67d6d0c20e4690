"""Made-up secrets, in a temporary home and a temporary repository, reach no prompt and no run."""

import re
import subprocess

import h5py
import pytest
from model_server import ModelServer
from repositories import PROBLEM, scripted
from support import RUN, affine_problem, affine_source, needs_guard, unshare
from test_confinement import WITHOUT_LANDLOCK
from test_repository_optimize import ask_in_turn, edit, whole

PLANTED = re.compile(r"made-up-[\w-]+|ghp_\w+")
ONE_STEP = ("--steps", 1, "--batch", 1)


def stored_text(lode):
    """All the text in the run, whichever table holds it."""
    with h5py.File(lode.folder / RUN) as run:
        names = []
        run.visit(names.append)
        return str([run[n][()].tolist() for n in names if isinstance(run[n], h5py.Dataset)])


def prompts_of(replies):
    return "\n".join(reply["prompt"] for reply in replies)


@pytest.fixture
def home(lode):
    lode.environment["HOME"] = str(lode.folder / "home")
    for name in (".netrc", ".unheard-of", ".config/tool/key", ".cache/hub/token"):
        lode.write(f"home/{name}", f"made-up-home{len(name)}\n")
    lode.write("home/.gitconfig", "[user]\nname = Someone\n")
    return lode.folder / "home"


def test_a_command_gets_only_what_is_allowed_or_named(lode, home):
    lode.write("home/visible", "is-visible\n")
    lode.write("home/.pyenv/version", "is-toolchain\n")
    lode.write("home/.data/set", "is-readable\n")
    lode.environment |= {name: f"made-up-{name}" for name in ("DBPASS", "UNHEARD_OF", "CUDA_TOKEN")}
    lode.environment |= {"APP_SIZE": "is-named", "SIZE": "is-mentioned", "OMP_PLACES": "is-allowed"}
    lode.environment |= {"HUB_TOKEN": "made-up-needed"}
    shown = "git log -1 >/dev/null && env | grep -E 'is-|made-up'; cd ~; "
    shown += "cat visible .netrc .unheard-of .*/*/* .pyenv/* .data/*; echo $SIZE; echo score 1"
    scripted(lode, benchmark=shown, environment=["APP_*", "HUB_TOKEN"], readable=["~/.data"])
    lode.tune(problem=PROBLEM)
    log = lode.searched()[0]["log"].split("\n", 1)[1]
    kinds = {"visible", "toolchain", "readable", "named", "mentioned", "allowed"}
    assert set(re.findall(r"is-(\w+)", log)) == kinds
    assert "HUB_TOKEN=[hidden]" in log and not PLANTED.findall(stored_text(lode))

    lode.environment["APP_SIZE"] = "another"
    assert "0 trials" in lode.tune(problem=PROBLEM).stderr


def test_a_builds_secret_macros_are_kept_only_if_used_and_never_printed(lode):
    secrets = f'-DIDLE_TOKEN=\\"made-up-idle7\\" -DHUB=ghp_{"a1" * 18} -DUSED_TOKEN=madeUp12used'
    entry = {"directory": ".", "file": "kernel.c", "command": f"cc -DPLAIN=1 {secrets} -Iinc -c"}
    lode.write("compile_commands.json", [entry])
    lode.write(
        "inc/key.h", "#if P == 1\nint n = USED_TOKEN;\n#elif !defined USED_TOKEN\n#error\n#endif"
    )
    source = affine_source(preamble='#include "key.h" /* needs no HUB */')
    lode.write_problem(affine_problem(parameters={"P": [0, 1]}), source)
    results = [lode.tune(), lode("reproduce", RUN, lode.best()["trial"])]
    results += [lode("export", RUN, "--format", kind) for kind in ("source", "header", "jsonl")]
    lode("report", RUN, "-o", "report.html")
    printed = "".join(result.stdout + result.stderr for result in results)
    printed += (lode.folder / "report.html").read_text()
    assert "options   -DPLAIN=1 -DUSED_TOKEN=[hidden]\n" in printed and "undeclared" in printed
    assert "madeUp12used" not in printed and not PLANTED.findall(printed)
    assert "-DUSED_TOKEN=madeUp12used" in stored_text(lode)
    assert not PLANTED.findall(stored_text(lode))


def test_a_variable_that_is_named_in_full_is_part_of_the_result(lode):
    scripted(lode, benchmark="printenv SCORE | sed 's/^/score /'", environment="SCORE")
    for score in (1, 2):
        lode.environment["SCORE"] = str(score)
        lode.tune(problem=PROBLEM)
        assert [trial["value"] for trial in lode.searched()] == [score]


def test_a_command_cannot_read_the_home_folder_by_its_real_path(lode, home):
    needs_guard("Landlock")
    (home / ".linked").symlink_to(lode.write("home/dotfiles/linked", "made-up-linked"))
    scripted(lode, benchmark=f"cd {home}; cat .netrc .config/*/* .linked; echo score 1")
    lode.tune(problem=PROBLEM)
    assert lode.searched()[0]["log"].count("Permission denied") == 3


@pytest.mark.parametrize("others", [63, 64])
def test_a_home_among_many_is_protected_without_a_look_at_each(lode, others):
    needs_guard("Landlock")
    for number in range(others):
        other = lode.write(f"homes/{number}/file", "is-readable\n")
    home = lode.write("homes/me/.netrc", "made-up-netrc").parent
    lode.write("homes/me/data", "score 1\n")
    lode.environment["HOME"] = str(home)
    scripted(lode, benchmark=f"cat {home}/.netrc {other}; cat {home}/data")
    lode.tune(problem=PROBLEM)
    log = lode.searched()[0]["log"]
    assert ".netrc: Permission denied" in log
    assert ("is-readable" in log) == (others < 64)


def test_a_file_of_secrets_that_a_source_mentions_stays_out_of_the_run(lode):
    lode.write(".env", "KEY=made-up-mentioned\n")
    preamble = '#define HEADER <math.h>\n#include HEADER\nconst char *settings = ".env";'
    lode.write_problem(affine_problem(parameters={"P": [0]}), affine_source(preamble=preamble))
    lode.tune()
    assert not PLANTED.findall(stored_text(lode))


def test_a_model_sees_tracked_sources_and_no_secret(lode):
    tracked = {"src/speed.txt": "1", "src/kernel.c": "int FIND_kernel;", "README.md": "FIND_readme"}
    tracked |= {"src/hub.py": f'FIND_hub = "ghp_{"a1" * 18}"', "prod.env": "FIND=made-up-tracked"}
    tracked |= {"src/secrets.h": "FIND made-up-header", ".gitignore": "ignored.env"}
    for name, content in tracked.items():
        lode.write(f"project/{name}", content + "\n")
    benchmark = f"cat prod.env {lode.folder}/project/ignored.env; "
    benchmark += "cat input.dat >/dev/null && test ! -e .env && echo score 1"
    scripted(lode, test="true", benchmark=benchmark, editable=["src"])
    untracked = [".env", "deploy.pem", "id_ecdsa", "credentials.json", "input.dat", "ignored.env"]
    untracked += ["src/notes.txt", "prod.env"]
    for number, name in enumerate(untracked):
        lode.write(f"project/{name}", f"FIND=made-up-{number}\n")
    lode.write("project/src/draft.h", "FIND_draft\n")
    asked = "SEARCH: FIND\n" + "".join(
        f"READ: {name}\n" for name in [*untracked[2:], "src/draft.h"]
    )
    job, replies = ask_in_turn(lode, [asked, "NOT APPLICABLE: no"], *ONE_STEP)
    prompts = prompts_of(replies)
    assert set(re.findall(r"FIND_(\w+)", prompts)) == {"kernel", "readme", "hub"}
    assert not PLANTED.findall(prompts)
    assert "untracked secrets: .env, credentials.json, deploy.pem, id_ecdsa" in job.stderr
    stored = stored_text(lode)
    assert "FIND_draft" in stored and not PLANTED.findall(stored)
    lode("reproduce", RUN, lode.searched()[0]["trial"])


def test_a_patch_cannot_include_what_the_model_is_not_shown(lode, home):
    lode.write("project/src/kernel.c", 'int speed;\nconst char *password = "made-up-1234";\n')
    lode.write("project/src/shown.h", "")
    lode.write("project/settings.yaml", "made-up-setting\n")
    scripted(
        lode, build="cc -c src/kernel.c", test="true", benchmark="echo score 1", editable="src"
    )
    lode.write("project/src/draft.h", "made-up-draft\n")
    names = ['"../settings.yaml"', '"draft.h"', f'"{home}/private.h"', '"../../outside.h"']
    refused = [f"#include {name}" for name in names] + ['asm(".include \\"settings.yaml\\"");']
    answers = [edit("src/kernel.c", "int speed;", line) for line in refused]
    answers += [whole("src/kernel.c", 'const char *password = "[hidden]";')]
    answers += [edit("src/kernel.c", "int speed;", '#include "shown.h"\n#include <math.h>')]
    _, replies = ask_in_turn(lode, answers, "--steps", len(answers), "--repairs", 0)
    assert [reply["fate"] for reply in replies] == ["rejected"] * (len(answers) - 1) + ["tuned"]
    assert not PLANTED.findall(prompts_of(replies))


def test_a_kernel_cannot_include_a_secret_from_the_search_path(lode):
    lode.environment["CPATH"] = str(lode.write("inc/settings.json", "made-up-setting\n").parent)
    source = affine_source(preamble=f"/* ghp_{'a1' * 18} */")
    lode.write_problem(affine_problem(parameters={"P": [0]}), source)
    prompts = []

    def answer(request):
        prompts.append(request.prompt)
        return f"```c\n#include <settings.json>\n{affine_source()}\n```"

    with ModelServer(answer) as server:
        options = ["--allow-host-code", "--profile", "off", "--llm-url", server.url, *ONE_STEP]
        lode("optimize", "problem.json", "-o", RUN, "--repairs", 1, *options)
    assert "is not allowed" in prompts[1] and not PLANTED.findall("".join(prompts))


@pytest.mark.parametrize("user", ["as-is", "unprivileged", "without-namespaces"])
def test_hidden_files_are_covered_where_there_is_no_landlock(lode, home, user):
    needs_guard("seccomp")
    prefix, build = [lode.folder / "old"], ["cc", lode.write("old.c", WITHOUT_LANDLOCK)]
    if user == "without-namespaces":
        build.append("-DALSO=SYS_unshare")
    else:
        unshare("-Urm", "mount", "-t", "tmpfs", "none", str(home))
    subprocess.run([*build, "-o", *prefix], check=True)
    if user == "unprivileged":
        prefix = ["unshare", "--map-user=1234", "--map-group=1234", *prefix]
    (home / ".linked").symlink_to(lode.write("home/dotfiles/linked", "made-up-linked"))
    for name in ("visible", ".pyenv/version", ".config/vulkan/layers", ".cache/hub/data"):
        lode.write(f"home/{name}", "is-readable\n")
    lode.environment["TMPDIR"] = str(lode.write("home/.tmp/other", "made-up-scratch").parent)
    shown = "cat visible .netrc .linked .pyenv/* .config/*/* .cache/*/* .tmp/other"
    scripted(lode, benchmark=f"cd {home}; {shown}; echo score 1", readable=["~/.cache/hub/data"])
    lode.tune(problem=PROBLEM, prefix=prefix)
    log = lode.searched()[0]["log"]
    assert log.count("is-readable") == 4 and "made-up" not in log and "[hidden]" not in log


def test_a_key_among_printed_settings_is_hidden_under_any_secret_name(lode):
    names = ["wandb_key", "hub_auth", "CREDENTIALS", "session-cookie"]
    settings = "".join(f"{name}: {'Zq7' * 8}\n" for name in names) + "sort_key: by_column_2\n"
    lode.write("project/site.yaml", settings)
    scripted(lode, benchmark="cat site.yaml; echo score 1")
    lode.tune(problem=PROBLEM)
    log = lode.searched()[0]["log"]
    assert log.count("[hidden]") == len(names) and "by_column_2" in log
