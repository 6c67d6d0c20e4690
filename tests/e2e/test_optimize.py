"""`lode optimize` against scripted models. A kernel's speed is set by an idle loop in it."""

import json
import re

import h5py
import pytest
from model_server import INPUT_TOKENS, OUTPUT_TOKENS, Failure, ModelServer, Reply
from support import RANK, RUN, affine_problem, affine_source, mpirun

KEY = "sk-test-0123456789abcdefghij"


def idle(rounds):
    return f"for (volatile int spin = 0; spin < {rounds}; spin++) {{ (void)(P); }}"


def kernel(rounds, language="c"):
    return affine_source(language, prologue=idle(rounds))


def fenced(text, label="c"):
    return f"Here it is.\n```{label}\n{text.strip()}\n```\n"


def edit(old, new):
    return fenced(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE", "edit")


@pytest.fixture
def slow(lode):
    problem = affine_problem(parameters={"P": [0, 1]}) | {"size_constraints": ["n >= 1"]}
    lode.write_problem(problem, kernel(400000))
    return lode


def optimize(lode, *options, status=0, run=RUN, prefix=()):
    arguments = ["problem.json", "-o", run, "--allow-host-code", "--profile", "off", *options]
    return lode("optimize", *arguments, status=status, prefix=prefix)


def replies(lode, run=RUN):
    return {(reply["step"], reply["attempt"]): reply for reply in lode.replies(run)}


def fates(lode, run=RUN):
    return {key: reply.get("fate") for key, reply in replies(lode, run).items()}


def in_turn(*answers):
    """First attempts get these in order, and a repair gets the second of a pair."""
    waiting, repairs = list(answers), {}

    def answer(request):
        if "## Repair" in request.prompt:
            return next(reply for clue, reply in repairs.items() if clue in request.prompt)
        reply = waiting.pop(0)
        if isinstance(reply, tuple):
            repairs[reply[1]] = reply[2]
            return reply[0]
        return reply

    return answer


def ask(server, api="openai"):
    return ["--llm-url", server.url, "--llm-api", api, "--llm-model", "m", "--llm-in-flight", "1"]


@pytest.mark.parametrize(("api", "ranks"), [("openai", 3), ("anthropic", 1)])
def test_the_whole_loop(slow, api, ranks):
    broken = kernel(100000).replace("3.0f *", "undeclared *")
    tunable = kernel("SPINS") + "```\n```json\n" + json.dumps({"parameters": {"SPINS": [9000, 90]}})
    drops_tail = kernel(0).replace("i < n", "i < (n == 1009 ? n : n - 1)")
    mend = edit("y[i] = undeclared * x[i] + 1.0f;", "y[i] = 3.0f * x[i] + 1.0f;")
    script = in_turn(
        (fenced(broken), "undeclared", mend),
        fenced("/* the same */" + kernel(400000)),
        (fenced(drops_tail), "n == 1009", "NOT APPLICABLE: I give up"),
        fenced(kernel(150000)),
        fenced(tunable),
    )
    slow.environment["LODE_LLM_KEY"] = KEY
    prefix = mpirun(ranks) if ranks > 1 else ()
    with ModelServer(script) as server:
        options = [*ask(server, api), "--steps", "5", "--llm-prices", "1000,2000"]
        job = optimize(slow, *options, prefix=prefix)
        assert fates(slow) == {
            (1, 0): "compile_error",
            (1, 1): "tuned",
            (2, 0): "duplicate",
            (3, 0): "failed_battery",
            (3, 1): "declined",
            (4, 0): "tuned",
            (5, 0): "tuned",
        }
        last, best = replies(slow)[5, 0], slow.best()
        assert (best["variant"], best["config"]["SPINS"]) == (last["variant"], 90)
        assert best["verified"] and best["speedup"] > 10 and last["over_original"] > 10
        assert last["parent"] in (replies(slow)[1, 1]["variant"], replies(slow)[4, 0]["variant"])
        (ledger,) = [r.prompt for r in server.requests if "by, latest first" in r.prompt]
        assert "1 compile_error" in ledger and "x its parent" in ledger
        assert f"{7 * INPUT_TOKENS} tokens in, {7 * OUTPUT_TOKENS} out" in job.stdout

        trials = len(slow.trials())
        optimize(slow, *options)
        assert (len(server.requests), len(slow.trials())) == (7, trials)

    assert KEY.encode() not in (slow.folder / RUN).read_bytes() and KEY not in job.stderr
    with h5py.File(slow.folder / RUN) as run:
        assert sum(b"+    for (volatile int spin" in d for d in run["offspring/diff"]) == 5
        assert sum(run["replies/cost"]) == pytest.approx(
            7 * (INPUT_TOKENS + 2 * OUTPUT_TOKENS) / 1e3
        )
    assert "#define SPINS 90" in slow("export", RUN, "--format", "source").stdout
    assert slow.json("reproduce", RUN, best["trial"])["status"] == "ok"


def test_bad_replies_are_recorded_and_the_original_wins(slow):
    def changes(**keys):
        return fenced(kernel(0)) + fenced(json.dumps(keys), "json")

    cases = [
        ("I like turtles.", "malformed", "no fenced code block"),
        ("```c\nvoid affine(", "malformed", "never closed"),
        (Reply(fenced(kernel(0)), truncated=True), "truncated", ""),
        (fenced(kernel(0) + "/*" + "x" * 2**21 + "*/"), "truncated", ""),
        (Reply(None), "no_reply", ""),
        (changes(constraints=["n == 1009"]), "failed_battery", "every size in the domain"),
        (changes(tolerance={"absolute": 9}), "malformed", "'tolerance' cannot be changed"),
        (changes(reference={"source": "kernel.c"}), "malformed", "'reference' cannot be"),
        (changes(arguments=[{"name": "y", "count": 1}]), "malformed", "unknown key 'name'"),
        (changes(options=["-ffast-math"]), "malformed", "'options' cannot be changed"),
        (changes(constraints=["P > 5"]), "malformed", "P > 5"),
        (fenced('#include "/etc/hostname"\n' + kernel(0)), "malformed", "not allowed"),
        (fenced(kernel(0).replace("int n, ", "")), "malformed", "affine"),
        (edit("no such line", "x"), "malformed", "do not occur"),
        (fenced(kernel(0).replace("3.0f", "2.0f")), "wrong_result", "y["),
        (fenced(kernel(0).replace("y[i] =", "*(volatile float *)0 =")), "run_error", "its process"),
    ]
    answers = {}

    def answer(request):
        return answers.setdefault(request.prompt, cases[min(len(answers), len(cases) - 1)][0])

    with ModelServer(answer) as server:
        count = str(len(cases))
        optimize(slow, *ask(server), "--steps", count, "--batch", count, "--repairs", "0")
    for (_, fate, clue), reply in zip(cases, replies(slow).values(), strict=True):
        assert reply["fate"] == fate and clue in reply["message"], reply["message"]
    assert (slow.best()["variant"], slow.best()["verified"]) == ("plain", True)


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("anthropic", Failure(401, "invalid x-api-key", "authentication_error")),
        ("openai", Failure(429, "You exceeded your quota", code="insufficient_quota")),
    ],
)
def test_a_refusal_keeps_the_results_and_a_resume_asks_again(slow, api, refusal):
    passing = [Failure(code) for code in (408, 409, 429, 503, 529)]
    too_long = Failure(
        400, "prompt is too long", "invalid_request_error", "context_length_exceeded"
    )
    script = iter([*passing, fenced(kernel(100000)), refusal, too_long, fenced(kernel(0))])
    with ModelServer(lambda request: next(script)) as server:
        options = [*ask(server, api), "--steps", "2", "--batch", "2"]
        job = optimize(slow, *options, status=1)
        assert refusal.message in job.stderr and "results are kept" in job.stderr
        assert slow.best()["variant"] == replies(slow)[1, 0]["variant"] and slow.best()["verified"]
        optimize(slow, *options)
    assert fates(slow) == {(1, 0): "tuned", (2, 0): "prompt_too_long", (2, 1): "tuned"}
    refused, again, terse = (request.prompt for request in server.requests[-3:])
    assert refused == again and len(terse) < len(again)


def test_a_failing_provider_uses_up_no_steps(slow):
    job = optimize(slow, "--llm-command", "echo broken >&2; false", "--steps", "6", status=1)
    assert "broken" in job.stderr and slow.best()["verified"]
    optimize(slow, "--llm-command", "echo NOT APPLICABLE", "--steps", "6")
    assert fates(slow) == {(step, 0): "declined" for step in range(1, 7)}


def test_a_spool_costs_no_allocation_and_a_replay_no_key(lode):
    problem = affine_problem(parameters={"P": [0]}) | {"sizes": [{"n": 1009}, {"n": 77}]}
    lode.write_problem(problem, kernel(400000))
    lode.write("own/shorten.md", "---\ntitle: Shorten the wait\n---\nSpin less.\n")
    options = ["--llm-spool", "spool", "--llm-wait", "0", "--transformations", "own"]
    options += ["--sequence", "shorten,free-form"]
    for rounds in (800000, 0):
        assert "1 prompt waits in the spool" in optimize(lode, *options, status=75).stderr
        lode.write("reply", fenced(kernel(rounds)))
        lode("relay", "spool", "--once", "--llm-command", "cat > last-prompt; cat reply")
        assert ("Spin less." in (lode.folder / "last-prompt").read_text()) == bool(rounds)
    optimize(lode, *options)
    assert len(list(lode.folder.glob("spool/*.prompt.md"))) == 2
    first, second = replies(lode).values()
    assert first["over_parent"] < 1 and second["parent"] == first["variant"]

    lode("export", RUN, "--format", "replies", "-o", "replies.jsonl")
    optimize(lode, "--llm-replay", "replies.jsonl", run="again.h5")
    lode("import", RUN, "-o", "merged.h5")
    for run in (RUN, "again.h5", "merged.h5"):
        winners = lode.json("best", run)["best"]
        assert [(w["variant"], w["verified"]) for w in winners] == [(second["variant"], True)] * 2
        assert fates(lode, run) == {(1, 0): "tuned", (2, 0): "tuned"}


def test_prompts_that_outlast_the_time_call_for_a_resume(slow):
    job = optimize(slow, "--llm-spool", "spool", "--steps", 1, "--time", "8s", status=75)
    assert "1 prompt waits in the spool" in job.stderr and slow.best()["verified"]


def test_a_reply_written_over_a_relays_failure_is_taken(slow):
    options = ["--llm-spool", "spool", "--llm-wait", "0", "--steps", 1]
    optimize(slow, *options, status=75)
    slow("relay", "spool", "--once", "--llm-command", "false", status=1)
    (reply,) = slow.folder.glob("spool/*.reply.md")
    reply.write_text(fenced(kernel(0)))
    optimize(slow, *options)
    assert fates(slow) == {(1, 0): "tuned"}
    slow("explain", RUN, "--steps", 1, "--allow-host-code")


def test_a_failure_to_link_is_named_by_its_cause(slow):
    slow.write("reply", fenced(kernel(0).replace("affine", "renamed")))
    job = optimize(slow, "--llm-command", "cat reply", "--steps", 1, "--repairs", 0)
    assert "compile_error: undefined reference to `affine'" in job.stderr
    assert "compile_error: undefined reference to `affine'" in job.stdout


def test_a_reply_that_breaks_off_is_asked_for_again_aloud(slow):
    answers = iter([Reply("half", interruption="drop"), "NOT APPLICABLE: no"])
    with ModelServer(lambda request: next(answers)) as server:
        assert "trying again" in optimize(slow, *ask(server), "--steps", 1).stderr


def test_a_cap_stops_the_questions_that_wait_their_turn(slow):
    with ModelServer(lambda request: "NOT APPLICABLE: no") as server:
        options = ["--steps", 6, "--batch", 6, "--llm-in-flight", 2, "--max-tokens", 1]
        assert "--max-tokens" in optimize(slow, *ask(server), *options).stderr
    assert len(server.requests) == 2


@pytest.mark.slow
def test_a_server_that_fails_until_the_time_is_up_is_reported(slow):
    optimize(slow, "--llm-command", "echo NOT APPLICABLE", "--steps", 1)
    with ModelServer(lambda request: Failure(503, headers={"Retry-After": "300"})) as server:
        job = optimize(slow, *ask(server), "--steps", 2, "--time", "15s")
    assert "status 503" in job.stderr and "1 of the model's replies missing" in job.stderr


def test_an_edit_that_lacks_its_indentation_gets_it(slow):
    old = "for (int i = 0; i < n; i++)\n    y[i] = 3.0f * x[i] + 1.0f;"
    slow.write("reply", edit(old, old.replace("i++", "++i")))
    optimize(slow, "--llm-command", "cat reply", "--steps", 1)
    source = slow("export", RUN, "-f", "source", "--variant", replies(slow)[1, 0]["variant"]).stdout
    assert "\n    for (int i = 0; i < n; ++i)\n        y[i] = " in source


def test_caps_instructions_and_the_ledger_of_an_earlier_run(slow):
    with ModelServer(lambda request: "NOT APPLICABLE: no") as server:
        options = [*ask(server), "--batch", "1", "--steps", "9"]
        tokens = str(2 * (INPUT_TOKENS + OUTPUT_TOKENS))
        job = optimize(slow, *options, "--instruction", "Use `magic`.", "--max-tokens", tokens)
        assert len(server.requests) == 2 and "--max-tokens" in job.stderr
        assert all("Use `magic`." in request.prompt for request in server.requests)
        money = ["--llm-prices", "1e6,0", "--max-cost", str(INPUT_TOKENS)]
        job = optimize(slow, *options, *money, "--warm-start", RUN, run="later.h5")
    assert len(server.requests) == 3 and "--max-cost" in job.stderr
    assert re.search(r"- instruction, on affine .*: 2 declined", server.requests[2].prompt)


@pytest.mark.opencl
def test_a_device_kernel_needs_no_permission_and_may_change_its_launch(lode):
    lode.write_problem(affine_problem("opencl", parameters={"P": [0]}), kernel(3000, "opencl"))
    changes = {"parameters": {"WIDTH": [64]}, "block": ["WIDTH"], "grid": ["ceil(n / WIDTH)"]}
    source = affine_source("opencl", prologue="if (get_local_size(0) != 64) return;")
    lode.write("reply", fenced(source, "opencl") + fenced(json.dumps(changes), "json"))
    arguments = ["problem.json", "-o", RUN, "--llm-command", "cat reply", "--steps", "1"]
    lode("optimize", *arguments, "--profile", "off")
    assert lode.best()["config"] == {"WIDTH": 64}


@pytest.mark.slow
@pytest.mark.opencl
def test_a_variant_from_one_class_wins_on_both_at_every_size(lode):
    if [device["gpu"] for device in lode.devices("opencl")] != [False]:
        pytest.skip("needs PoCL as the only OpenCL platform, to stand for two devices")
    problem = affine_problem("opencl", parameters={"P": [0]}) | {"sizes": [{"n": 1009}, {"n": 523}]}
    lode.write_problem(problem, kernel(2000, "opencl"))
    lode.write("reply", fenced(kernel(0, "opencl"), "opencl"))
    # Only the first lineage to ask gets a kernel.
    model = "if mkdir answered 2>/dev/null; then cat reply; else echo NOT APPLICABLE; fi"
    choose = f'[ {RANK} = 2 ] && export POCL_DEVICES=basic; exec "$@"'
    options = ["--device", "cpu", "--steps", 1, "--llm-command", model]
    optimize(lode, *options, prefix=[*mpirun(3), "sh", "-c", choose, "sh"])
    winners = lode.json("best", RUN)["best"]
    assert len({(winner["device"], winner["size"]["n"]) for winner in winners}) == 4
    (variant,) = {winner["variant"] for winner in winners}
    assert variant != "plain" and all(winner["verified"] for winner in winners)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--llm-command", "true"], "--allow-host-code"),
        (["--allow-host-code"], "no model is named"),
        (["--llm-command", "true", "--sequence", "unroling"], "did you mean"),
        (["--llm-command", "true", "--max-cost", "5"], "--llm-prices"),
        (["--llm-replay", "problem.json"], "problem.json:1: "),
    ],
)
def test_bad_usage_is_refused_before_any_work(slow, options, cause):
    assert cause in slow("optimize", "problem.json", "-o", RUN, *options, status=2).stderr
    assert not (slow.folder / RUN).exists()


def test_a_cut_replay_names_its_line(slow):
    slow.write("cut.jsonl", '\n{"reply": "half of')
    result = slow("optimize", "problem.json", "-o", RUN, "--llm-replay", "cut.jsonl", status=2)
    assert "cut.jsonl:2: this string is not closed" in result.stderr
