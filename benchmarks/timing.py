"""Timing whole programs, each in a scratch home and a clean environment."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

AGENT_TRACE = Path(sys.executable).with_name("agent-trace")
ROUNDS = 5

Command = Sequence[str | Path]

_YARDSTICK = """
import json, pathlib, sys
given = pathlib.Path(sys.argv[1])
for path in [given] if given.is_file() else given.rglob("*.json*"):
    with path.open("rb") as lines:
        for line in lines if path.suffix == ".jsonl" else [lines.read()]:
            try:
                json.loads(line)
            except ValueError:
                pass
"""
# A child inherits its parent's peak memory as its own, so a small process stands between.
_METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime)
sys.exit(status)
"""


class Usage(NamedTuple):
    seconds: float
    peak_mib: float  # of its largest process
    cpu_seconds: float


def yardstick(logs: Path) -> Command:
    return [sys.executable, "-c", _YARDSTICK, logs]


def run(command: Command, home: Path | None = None) -> Usage:
    """With no `home`, it gets a new and empty one."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "AGENT_TRACE_HOME": str(home or scratch)}
        done = subprocess.run(
            [sys.executable, "-c", _METER, *command], env=env, cwd=scratch, capture_output=True, text=True
        )
    if done.returncode:
        raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr[-1000:]}")
    return Usage(*map(float, done.stdout.split()))


def medians(*commands: Command, home: Path | None = None, rounds: int = ROUNDS) -> list[float]:
    """Seconds for each. They take turns, so that a slow spell of the machine falls on all of them."""
    turns = [[run(command, home).seconds for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]  # the first turn warms the caches
