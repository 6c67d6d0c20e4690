"""`lode collect`: its page in Chromium on SwiftShader, its files, and the JavaScript export."""

import base64
import json
import re
import shlex
import zlib

import pytest
from browser import Browser
from support import ROOT, RUN, affine_problem, affine_source, statuses, wait_until

HOSTILE = "\"'><img src=x onerror=ran=1></script><!--"
SAMPLE = ROOT / "tests/fuzz/inputs/browser/two-variants.json"
PHONE = "A phone, arm valhall (browser)"
ALL = ("--strategy", "exhaustive")

# `bits` mixes every kind of input exactly, so the page must draw the very values that lode does.
# The scalars have the first binding, as in many shaders.
SHADER = f"""// {HOSTILE}
struct Scalars {{ n: u32, a: f32 }}
@group(0) @binding(1) var<storage> x: array<f32>;
@group(0) @binding(2) var<storage> halves: array<u32>;
@group(0) @binding(3) var<storage> words: array<u32>;
@group(0) @binding(4) var<storage> bytes: array<u32>;
@group(0) @binding(5) var<storage> ramp: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> y: array<f32>;
@group(0) @binding(7) var<storage, read_write> bits: array<u32>;
@group(0) @binding(0) var<uniform> s: Scalars;
var<workgroup> room: array<u32, 1 + u32(P == 4) * 30000>;
const_assert P != 1;

@compute @workgroup_size(64)
fn mix(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.x;
    room[0] = 0;
    if P == 2 {{ y[s.n] = 0; }}
    if i < s.n {{
        y[i] += s.a * x[i] + select(0, 0.01, P == 3 && i == 9000);
        bits[i] = bitcast<u32>(x[i]) ^ halves[i] ^ words[i] ^ bytes[i] ^ ramp[i].x ^ ramp[i].y;
    }}
}}
"""
REFERENCE = """
#include <string.h>
static unsigned word(const void *buffer, int i)
{
    return *(unsigned *)memcpy(&(unsigned){0}, (const char *)buffer + 4 * i, 4);
}
void mix(int n, float a, const float *x, const void *halves, const void *words, const void *bytes,
         const void *ramp, float *y, void *mixed)
{
    unsigned *bits = mixed;
    for (int i = 0; i < n; i++) {
        y[i] += a * x[i];
        bits[i] = word(x, i) ^ word(halves, i) ^ word(words, i) ^ word(bytes, i);
        bits[i] ^= word(ramp, 2 * i) ^ word(ramp, 2 * i + 1);
    }
}
"""
# Loses the device at the next submissions, as a driver's reset would.
LOSE_DEVICE = """{
  const request = GPUAdapter.prototype.requestDevice, submit = GPUQueue.prototype.submit;
  GPUAdapter.prototype.requestDevice = async function (wish) {
    return (window.device = await request.call(this, wish));
  };
  GPUQueue.prototype.submit = function (commands) {
    if (window.losses-- > 0) device.destroy();
    submit.call(this, commands);
  };
}"""


def write_mixer(lode):
    def buffer(name, kind, count="n", **rest):
        return {"name": name, "type": kind, "count": count, **rest}

    problem = affine_problem(
        "wgsl",
        entry="mix",
        parameters={"P": "range(8)", "R": [1.0]},
        constraints=["P != 5 or device_warp_size == 128"],
        block=[64],
        grid=["ceil(n / 64)"],
    )
    problem |= {"name": HOSTILE, "sizes": [{"n": 9001}], "size_constraints": ["n == 9001"]}
    problem["reference"]["entry"] = "mix"
    problem["arguments"][1:] = [
        {"name": "a", "type": "float32", "value": 1.5},
        buffer("x", "float32"),
        buffer("halves", "float16", "2 * n", fill=[-0.001, 3]),
        buffer("words", "uint32", fill=[0, "2**32"]),
        buffer("bytes", "int8", "4 * n", fill=[-100, 27]),
        buffer("ramp", {"up": "uint32", "any": "int16x2"}, fill={"up": "7 * i", "any": [-9, 9]}),
        buffer("y", "float32", access="inout", fill={"normal": [1, 2]}),
        buffer("bits", {"mixed": "uint32"}, access="out", tolerance={"absolute": 0}),
    ]
    lode.write_problem(problem, SHADER, REFERENCE)


def text_of(browser, name):
    return browser.evaluate(f"document.getElementById('{name}').textContent")


def click(browser, name):
    browser.evaluate(f"document.getElementById('{name}').click()")


def open_page(browser, page):
    browser.open(page)
    wait_until(lambda: text_of(browser, "status") + text_of(browser, "trouble"), "the page")
    browser.evaluate(LOSE_DEVICE + "; null")


def measure(browser, losses=0, pauses=False):
    """A second click pauses the page after one try."""
    clicks = "document.getElementById('start').click();" * (1 + pauses)
    browser.evaluate(f"window.losses = {losses}; {clicks}")
    wait_until(lambda: text_of(browser, "start") != "Pause", "the trials")
    assert text_of(browser, "trouble") == ""


def save(browser, lode):
    folder = lode.folder / f"saved{len(list(lode.folder.glob('saved*')))}"
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
    click(browser, "save")
    # Chromium reserves the name with an empty file, and then moves the whole download there.
    return wait_until(lambda: [f for f in folder.glob("*.json") if f.stat().st_size], "the file")[0]


def load_module(browser, lode, *options):
    """Gives the export's warnings, and makes its functions `tuned` in the browser."""
    warnings = lode("export", RUN, "-o", "tuned.js", *options).stderr
    module = (lode.folder / "tuned.js").read_bytes()
    assert b"</script" not in module
    browser.open(lode.write("blank.html", ""))
    address = "data:text/javascript;base64," + base64.b64encode(module).decode()
    browser.evaluate(f"import('{address}').then((module) => {{ window.tuned = module; }})")
    return warnings


def choose(browser, problem, n, vendor="arm", architecture="valhall", shared=32768):
    limits = {f"maxComputeWorkgroupSize{axis}": 64 for axis in "XYZ"} | {
        "maxComputeInvocationsPerWorkgroup": 256,
        "maxComputeWorkgroupStorageSize": shared,
        "maxComputeWorkgroupsPerDimension": 65535,
    }
    device = {"adapterInfo": {"vendor": vendor, "architecture": architecture}, "limits": limits}
    given = f"{json.dumps(problem)}, {{...{json.dumps(device)}, features: new Set()}}, {{n: {n}}}"
    return browser.evaluate(f"tuned.choose({given})")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser"), "--enable-unsafe-webgpu") as chromium:
        yield chromium


@pytest.mark.parametrize("language", ["wgsl"])
def test_the_page_measures_and_its_file_compares_with_a_native_run(lode, browser, language):
    write_mixer(lode)
    assert lode.json("collect", "problem.json", "-o", "page.html")["trials"] == 8
    page = lode.folder / "page.html"
    open_page(browser, page)
    browser.resize(360)
    assert browser.evaluate("document.querySelector('h1').textContent") == HOSTILE
    assert "software" in text_of(browser, "adapter")

    measure(browser, pauses=True)
    status, part = text_of(browser, "status"), save(browser, lode)
    open_page(browser, page)
    assert text_of(browser, "status") == status and status.startswith("1 of the 7 ")
    measure(browser, losses=1)  # A trial is not blamed for one loss.
    whole = save(browser, lode)
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert browser.evaluate("document.querySelectorAll('img').length + (window.ran ?? 0)") == 0
    assert not browser.seen("Runtime.exceptionThrown")
    requests = {event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")}
    assert {url for url in requests if not url.startswith("data:")} == {page.as_uri()}
    assert browser.evaluate("fetch('data:,').then(() => 'sent', () => 'refused')") == "refused"

    lode("import", part, whole, "-o", RUN)
    trials = lode.searched()
    assert statuses(trials) == {
        **dict.fromkeys([0, 6, 7], "ok"),
        **dict.fromkeys([2, 3], "wrong_result"),
        1: "compile_error",
        4: "resource_limit",
    }
    messages = {trial["config"]["P"]: trial["message"] for trial in trials}
    assert "outside its buffer, at y[9001]" in messages[2] and "y[9000]" in messages[3]
    assert {(t["origin"], t["device"], repr(t["config"]["R"])) for t in trials} == {
        ("browser", "google swiftshader (software, browser)", "1.0")
    }
    assert not lode.best()["verified"]

    lode.tune(*ALL)
    (comparison,) = lode.json("compare", RUN)["comparisons"]
    assert len(comparison["devices"]) == 2 and comparison["common"] == 3
    assert comparison["portfolios"][0]["configs"][0]["P"] in (0, 6, 7)
    assert "swiftshader (software, browser)" in lode("report", RUN, "-o", "-").stdout

    # A trial that loses the device twice takes the blame, even across a reload.
    browser.evaluate("window.confirm = () => true")
    click(browser, "forget")
    for _ in range(2):
        open_page(browser, page)
        measure(browser, losses=1, pauses=True)
    first = json.loads(save(browser, lode).read_text())["studies"][0]["trials"][0]
    assert first["status"] == "crash" and "lost" in first["message"]

    load_module(browser, lode)
    choice = browser.evaluate(f"""(async () => {{
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        const choice = tuned.choose({json.dumps(HOSTILE)}, device, {{n: 9001}});
        const module = device.createShaderModule({{code: choice.code}});
        await device.createComputePipelineAsync({{layout: 'auto', compute: {{module}}}});
        return choice;
    }})()""")
    quickest = min((t for t in trials if t["status"] == "ok"), key=lambda t: t["time_ms"])
    assert (choice["match"], choice["config"]) == ("exact", quickest["config"])
    assert choice["launches"] == [{"entry": "mix", "block": [64, 1, 1], "grid": [141, 1, 1]}]
    assert choose(browser, HOSTILE, 9002) is None  # The battery saw one size.


def write_visit(lode, results):
    """Writes the file of a phone that gave these times or statuses, for each P."""
    lode("collect", "problem.json", "-o", "page.html")
    packed = re.search('text/plain">([^<]*)', (lode.folder / "page.html").read_text())[1]
    (study,) = json.loads(zlib.decompress(base64.b64decode(packed)))["sizes"][0]["studies"]
    visit = json.loads(SAMPLE.read_text())
    trials = [
        {"config": {"P": p}}
        | ({"status": ms} if isinstance(ms, str) else {"status": "ok", "samples_ms": [ms]})
        for p, ms in results.items()
    ]
    visit["studies"] = [visit["studies"][0] | {"source": study["source"], "trials": trials}]
    lode.write("phone.json", visit)


@pytest.mark.parametrize("language", ["wgsl"])
def test_a_web_application_gets_only_what_passed_the_battery(lode, browser, language):
    constraints = ["P != 3 or (n % 7 != 0 and device_max_shared_bytes // 1024 >= 32)"]
    # This always holds, if JavaScript gives each operator Python's meaning.
    constraints += [
        "((n >> 1 << 1 | n & 1) ^ n) == 0 and -n % 4 == (3 * n) % 4 and -n // 2 == floor(-n / 2)",
        "gcd(n, n ** 2) == max(min(n, 5), n) and round(2 * n + 0.5) - n == (n if n else -1)",
    ]
    problem = affine_problem("wgsl", parameters={"P": "range(5)"}, constraints=constraints)
    lode.write_problem(problem)
    write_visit(lode, {0: 4, 1: "crash", 2: 3, 3: 2, "0; evil": 1})
    lode("import", "phone.json", "-o", RUN)
    assert "holds no source" in lode("export", RUN, "-o", "tuned.js", status=3).stderr

    lode.tune(*ALL, "--budget", "1", "--warm-start", "phone.json", run="native.h5")
    lode("import", "native.h5", "-o", RUN)
    assert f"{PHONE} has not passed the battery" in load_module(browser, lode)
    assert choose(browser, "affine", 1009)["config"] == {"P": 0}
    load_module(browser, lode, "--unverified")
    assert "evil" not in (lode.folder / "tuned.js").read_text()

    lode.tune(*ALL, "--budget", "1")  # This checks the phone's best, though the budget is spent.
    load_module(browser, lode)
    choice = choose(browser, "affine", 1009)
    assert (choice["config"], choice["match"]) == ({"P": 3}, "exact")
    assert "const P = 3;" in choice["code"] and "(WebGPU)" in choice["battery"][0]
    choice = choose(browser, "affine", 100)
    assert (choice["match"], choice["launches"][0]["grid"]) == ("nearest", [4, 1, 1])
    assert choose(browser, "affine", 700)["config"] == {"P": 0}
    assert choose(browser, "affine", 1009, shared=16384)["config"] == {"P": 0}
    assert choose(browser, "affine", 1009, vendor="apple")["match"] == "fallback"
    assert choose(browser, "affine", 32 * 65536) is None

    lode.write("kernel.wgsl", (lode.folder / "kernel.wgsl").read_text() + "\nconst NEW = 1;")
    lode.tune(*ALL, "--budget", "1")
    assert PHONE not in {trial["device"] for trial in lode.searched()}


@pytest.mark.parametrize("language", ["wgsl"])
def test_a_choice_fits_the_devices_workgroup_memory_with_no_constraint(lode, browser, language):
    source = affine_source(language, "var<workgroup> room: array<u32, P>;", "room[0] = 1;")
    lode.write_problem(affine_problem(language, parameters={"P": [4096, 4097]}), source)
    write_visit(lode, {4096: 2, 4097: 1})
    lode("import", "phone.json", "-o", RUN)
    lode.tune(*ALL)
    load_module(browser, lode)
    assert choose(browser, "affine", 1009)["config"] == {"P": 4097}
    assert choose(browser, "affine", 1009, shared=16384)["config"] == {"P": 4096}


def test_a_file_is_marked_as_a_browsers(lode):
    lode("import", SAMPLE, SAMPLE, "-o", RUN)
    assert len(lode.trials()) == 4
    best = lode.best()
    assert (best["origin"], best["device"], best["speedup"]) == ("browser", PHONE, 2)
    assert "only a browser's quick check" in lode("best", RUN).stdout
    lode("export", RUN, "-o", "tuned.h", status=3)
    lode("tune", "--replay", SAMPLE, "-o", "replay.h5")  # Its variants compete, as on one device.
    assert lode.best("replay.h5")["device"] == PHONE

    lode.write("visit.json", SAMPLE.read_text().replace("A phone", "Jo's $(phone)"))
    lode("import", "visit.json", "-o", "other.h5")
    advice = lode("export", "other.h5", "--variant", "none", status=2).stderr.splitlines()[-1]
    assert shlex.split(advice)[-1] == PHONE.replace("A phone", "Jo's $(phone)")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"lode_collect":1', '"lode_collect":2', "a version that this release cannot read"),
        ("A phone", "\\u001b[2J", "label has a control character"),
        ("A phone", "x" * 201, "longer than 200 bytes"),
        ("[2]", "[-2]", ":4: studies[0].trials[1].samples_ms[0] should be a time"),
        ('"crash"', '"pruned"', "no status that a page gives"),
        ('"P": 2', '"P": 1', "repeats a configuration"),
        ('"P": 2', '"Q": 2', "other parameters"),
        ('"config":{}}', '"config":{}}' + ",0" * 20000, "past 20000 trials"),
        ("{}}]}]}", "{}}]", "visit.json:"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(lode, old, new, words):
    lode.write("visit.json", SAMPLE.read_text().replace(old, new))
    assert words in lode("import", "visit.json", "-o", RUN, status=2).stderr
    assert not (lode.folder / RUN).exists()


def test_what_a_page_cannot_measure_is_refused(lode):
    lode.write_problem(affine_problem())
    assert "only WGSL" in lode("collect", "problem.json", "-o", "page.html", status=2).stderr
    lode.write_problem(affine_problem("wgsl", parameters={"P": ["1" * 201]}))
    assert "cannot save" in lode("collect", "problem.json", "-o", "page.html", status=2).stderr
    lode.write_problem(affine_problem("wgsl", entry="main"))
    assert "no function" in lode("collect", "problem.json", "-o", "page.html", status=2).stderr
    lode.write_problem(affine_problem("wgsl", parameters={"P": "range(30000)"}))
    assert "overwrite" in lode("collect", "problem.json", "-o", "kernel.wgsl", status=2).stderr
    refusal = lode("collect", "problem.json", "-o", "page.html", "--budget", "30000", status=2)
    assert "at most 20000 trials" in refusal.stderr and not (lode.folder / "page.html").exists()
