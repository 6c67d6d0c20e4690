"""Follows a job whose leading configuration turns out to be wrong."""

from lode.autotuning.tuning import follow


def event(kind, place, time_ms):
    status = "ok" if time_ms else "wrong_result"
    return {"event": kind, "point": [place], "status": status, "time_ms": time_ms, "message": ""}


events = [event("trial", 0, 1), event("trial", 1, 2), event("trial", 0, None)]
assert follow([*events, event("winner", 1, 2)], [0, 1], print, "k").winner == 1
