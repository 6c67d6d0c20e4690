#!/usr/bin/env python3
"""Times the confirmation of the bundled kernels: the battery, and the timing of the finalists.

Each kernel is tuned for a few random trials. With --against, another build of lode gets the same
ones; an older one needs its own kernels, which --library names. The exit status is 1 if a winner
is not verified.
"""

import json
import sys
import tempfile
from pathlib import Path

from harness import KERNELS, Lode, Run, argument_parser, open_lode, say


def confirm(lode: Lode, name: str, problem: Path, budget: int) -> Run:
    run = lode.folder / f"{name}.h5"
    options = ["--strategy", "random", "--budget", str(budget), "--seed", "1", "--profile", "off"]
    lode.output("tune", problem, "-o", run, "--quiet", *options)
    return Run(0, lode.trials(run), json.loads(lode.output("best", run, "--json"))["best"][0])


def describe(run: Run) -> str:
    finalists = sum(trial["phase"] == "confirm" for trial in run.trials)
    verdict = "verified" if run.best["verified"] else "NOT VERIFIED"
    return f"{run.phase_s('confirm'):5.2f} s, {finalists} finalists, {verdict}"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all that have the language")
    parser.add_argument("--language", default="cuda")
    parser.add_argument("--budget", type=int, default=3)
    parser.add_argument("--against", type=Path, metavar="LODE", help="another build")
    parser.add_argument("--library", type=Path, default=KERNELS, metavar="FOLDER")
    arguments = parser.parse_args()
    library = arguments.library
    file = f"{arguments.language}.json"
    names = arguments.kernels or sorted(path.parent.name for path in library.glob(f"*/{file}"))
    all_verified = True
    with tempfile.TemporaryDirectory() as scratch:
        lode = open_lode(arguments, scratch)
        for name in names:
            ours = confirm(lode, name, library / name / file, arguments.budget)
            line = f"{name:12} {describe(ours)}"
            if arguments.against:
                other = Lode(arguments.against.resolve(), lode.folder)
                theirs = confirm(other, f"{name}_other", library / name / file, arguments.budget)
                ratio = ours.phase_s("confirm") / theirs.phase_s("confirm")
                line += f"; the other {describe(theirs)}; {ratio:.2f} times"
            say(f"{line}\n    {ours.trials[-1]['message']} {' '.join(ours.best['limits'])}")
            all_verified &= ours.best["verified"]
    sys.exit(0 if all_verified else 1)


if __name__ == "__main__":
    main()
