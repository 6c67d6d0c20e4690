"""Has `lode serve` tune one problem, while this process gets the leader ready for its launch."""

from __future__ import annotations

import queue
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lode import serve
from lode.autotuning.problem import INDEX, Problem, span_of
from lode.errors import NoConfigurationError
from lode.progress import Progress
from lode.serve import Message

FIRST_FEW = 5  # If all of these are faulty, the kernel is taken not to run outside its process.


def is_faulty(trial: Message) -> bool:
    """Triton passes over a configuration that is too large, or that fails a static assertion."""
    is_ruled_out = trial["status"] == "resource_limit" or "CompileTimeAssertion" in trial["message"]
    return trial["status"] != "ok" and not is_ruled_out


@dataclass
class Outcome:
    trials: dict[int, Message] = field(default_factory=dict)  # by place in the decorator's list
    winner: int | None = None

    def ranked(self) -> list[int]:
        passed = [place for place, trial in self.trials.items() if trial["status"] == "ok"]
        return sorted(passed, key=lambda place: self.trials[place]["time_ms"])


def read_events(server: serve.Server, events: queue.SimpleQueue[Message | Exception]) -> None:
    """Keeps the program's pipe empty, and ends with the winner or an exception."""
    try:
        for event in server:
            events.put(event)
            if event["event"] == "winner":
                return
        events.put(NoConfigurationError("no configuration ran correctly"))
    except Exception as error:
        events.put(error)


def follow(
    server: serve.Server, places: Sequence[int], prepare: Callable[[int], None], name: str
) -> Outcome:
    events: queue.SimpleQueue[Message | Exception] = queue.SimpleQueue()
    threading.Thread(target=read_events, args=(server, events), daemon=True).start()
    outcome, progress, prepared = Outcome(), Progress(), set()
    try:
        while outcome.winner is None:
            ranked = outcome.ranked()
            # Triton's first compilation in a process has large fixed costs, which any one pays.
            leader = ranked[0] if ranked else places[0]
            if events.empty() and leader not in prepared:
                prepared.add(leader)
                prepare(leader)
                continue
            event = events.get()
            if isinstance(event, NoConfigurationError) and outcome.trials:
                break
            if isinstance(event, Exception):
                raise event
            if event["event"] == "device":
                continue
            place = places[event["point"][0]]
            outcome.trials[place] = event
            outcome.winner = place if event["event"] == "winner" else None
            first = [outcome.trials.get(each) for each in places[:FIRST_FEW]]
            ranked = outcome.ranked()  # The leader may just have failed its confirmation.
            if not ranked and all(trial and is_faulty(trial) for trial in first):
                break
            best = f", best {outcome.trials[ranked[0]]['time_ms']:.4g} ms" if ranked else ""
            progress.status(f"{name}: {len(outcome.trials)}/{len(places)} done{best}")
    finally:
        progress.clear()
    return outcome


def tune(
    problem: Problem,
    description: Mapping[str, Any],
    options: Sequence[str],
    prepare: Callable[[int], None],
) -> Outcome:
    size = sum(span_of(t).nbytes for t in problem.tensors.values())
    with (
        serve.scratch_folder(size) as folder,
        serve.serving(
            problem.write(folder, description), options, {"LODE_PYTHON": sys.executable}
        ) as server,
    ):
        problem.write_data(folder, description)
        server.answer({})
        return follow(server, [row[INDEX] for row in problem.rows], prepare, problem.entry)
