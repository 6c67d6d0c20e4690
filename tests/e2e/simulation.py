"""Runs tests/tools/coordinator_simulate.c."""

import json

from support import BUILD, CASES, RUN


def simulate(lode, status=0, **settings):
    program = BUILD / "tests" / "coordinator_simulate"
    words = [f"{name}={value}" for name, value in settings.items()]
    command = [program, CASES / "simulated" / "problem.json", RUN, "cpu_share=0", *words]
    job = lode.spawn(*command).finish(status)
    return json.loads(job.stdout) | {"log": job.stderr}
