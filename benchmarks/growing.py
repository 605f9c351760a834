"""What logs cost that keep growing: their new part, a follower's delay and its idling, and a trace in many requests."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from benchmarks.timing import AGENT_TRACE, run
from otel_agent_bridge.otlp.protobuf import encode_request
from tests.delivery.logs import append, claude_line, event
from tests.delivery.receivers import HttpReceiver
from tests.web.serving import PROTOBUF, foreign_trace

OUTPUT = "tests/test_cart.py ....\n" * 400  # as in real logs, most of the bytes are tools' output
IDLE_SECONDS = 300  # long enough to take in a scan of the whole folder
SPANS_PER_REQUEST = 10


def claude_run(number: int, output: str = OUTPUT) -> list[dict]:
    lines, clock = [claude_line(100 * number, f"u{number}", "user", f"Task {number}")], count(100 * number + 1)
    for call in (f"toolu_{number}x{place}" for place in range(5 if output else 1)):
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "pytest"}}
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        lines += (
            claude_line(next(clock), f"a{call}", "assistant", [use]),
            claude_line(next(clock), call, "user", [result]),
        )
    return [*lines, claude_line(next(clock), f"a{number}", "assistant", [{"type": "text", "text": "All tests pass."}])]


def event_run(number: int, output: str = OUTPUT) -> list[dict]:
    call = {"toolName": "bash", "command": "pytest"}
    calls = [("tool_execution_start", call), ("tool_execution_end", {**call, "exitCode": 0, "output": output})]
    kinds = [("agent_start", {"text": f"Task {number}"}), *calls * (5 if output else 1), ("agent_end", {})]
    return [event(100 * number + n, kind, runId=f"run-{number}", **fields) for n, (kind, fields) in enumerate(kinds)]


Runs = Callable[..., list[dict]]
FORMATS: dict[str, Runs] = {"Claude Code": claude_run, "events": event_run}


def new_run_seconds(runs: Runs, megabytes: float, scratch: Path) -> float:
    """CPU time for a new process to store one more run, at best."""
    log, home, numbers = (
        scratch / f"{runs.__name__}-{megabytes}.jsonl",
        scratch / f"{runs.__name__}-{megabytes}",
        count(),
    )
    while append(log, *runs(next(numbers))).stat().st_size < megabytes * 1e6:
        pass
    run([AGENT_TRACE, "export", log], home)
    return min(run([AGENT_TRACE, "export", append(log, *runs(next(numbers)))], home).cpu_seconds for _ in range(5))


def peak_mib(runs: Runs, how_many: int, scratch: Path) -> float:
    log = append(scratch / f"{runs.__name__}-{how_many}-runs.jsonl", *(r for n in range(how_many) for r in runs(n, "")))
    return run([AGENT_TRACE, "export", log]).peak_mib


def following(files: int, scratch: Path) -> tuple[float, float]:
    """The longest wait in seconds for a finished span, and the share of a core that idling takes. Half are events."""
    folder, kinds = scratch / "followed", list(FORMATS.values())
    for number in range(files):
        append(folder / f"{number % 100}" / f"{number}.jsonl", *kinds[number % 2](number, ""))
    for path in folder.rglob("*.jsonl"):
        os.utime(path, (time.time() - 7200,) * 2)
    with closing(HttpReceiver().start()) as receiver:
        command = [AGENT_TRACE, "export", folder, "--endpoint", receiver.url]
        run(command, scratch / "home")
        with _started([*command, "--follow"], scratch / "home") as follower:
            waits = []
            for number in range(files, files + 21):  # the first also waits for the follower to start
                before, began = len(receiver.accepted), time.perf_counter()
                append(
                    folder / "0" / f"{number if number % 4 < 2 else number % 2 * 100}-new.jsonl",
                    *kinds[number % 2](number, ""),
                )
                while len(receiver.accepted) == before:
                    time.sleep(0.005)
                waits.append(time.perf_counter() - began)
                time.sleep(0.5)
            used = _cpu_seconds(follower.pid)
            time.sleep(IDLE_SECONDS)
            return max(waits[1:]), (_cpu_seconds(follower.pid) - used) / IDLE_SECONDS


def receiving_seconds(sizes: list[int], scratch: Path) -> list[float]:
    """The server's CPU time for a trace of each size, from its first request until it has been listed."""
    import urllib3

    with _started([AGENT_TRACE, "serve", "--port", "0"], scratch / "served") as server:
        url, times = server.stderr.readline().split()[-1], []
        for number, size in enumerate([100, *sizes], 1):  # the first warms it up
            spans, used = foreign_trace(number, tools=size - 1), _cpu_seconds(server.pid)
            for first in range(0, size, SPANS_PER_REQUEST):
                body = encode_request(spans[first : first + SPANS_PER_REQUEST])
                assert urllib3.request("POST", f"{url}v1/traces", body=body, headers=PROTOBUF).status == 200
            assert urllib3.request("GET", f"{url}runs").status == 200
            times.append(_cpu_seconds(server.pid) - used)
    return times[1:]


@contextmanager
def _started(command: list[str | Path], home: Path) -> Iterator[subprocess.Popen[str]]:
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "AGENT_TRACE_HOME": str(home)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _cpu_seconds(pid: int) -> float:
    """Of all its threads. Linux only."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
