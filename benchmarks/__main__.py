"""Prints each target beside its measured figure."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import dashboard, growing, inputs, recorder
from benchmarks.timing import AGENT_TRACE, Usage, medians, run, yardstick

ROOT = Path(__file__).resolve().parent.parent
CORPUS_MAKER = ROOT.parent / "shared" / "make-big-corpus"
CORPUS_MEGABYTES = 200


class Result(NamedTuple):
    job: str
    measured: float | None
    target: float
    unit: str
    detail: str = ""
    at_least: bool = False


def ratio(job: str, ours: float, other: float, target: float, of: str = "the yardstick") -> Result:
    return Result(job, ours / other, target, f"x {of}", f"{ours:.2f} s against {other:.2f} s")


def export(logs: Path, scratch: Path) -> Iterator[Result]:
    for folder in sorted(logs.iterdir()):
        times = medians([AGENT_TRACE, "export", folder, "-o", "spans.jsonl"], yardstick(folder))
        yield ratio(f"export -o, {folder.name}", *times, target=2)


def store(logs: Path, scratch: Path) -> Iterator[Result]:
    command = [AGENT_TRACE, "export", logs / "claude-code", "--store"]
    first, bare = medians(command, yardstick(logs / "claude-code"))
    yield ratio("export --store", first, bare, 4)
    small = [AGENT_TRACE, "export", shutil.copytree(ROOT / "examples" / "logs", scratch / "small"), "--store"]
    again, start_up = medians(command, small, home=scratch / "home")
    yield ratio("the same folder again, less start-up", again - start_up, bare, 0.1)


def send(logs: Path, scratch: Path) -> Iterator[Result]:
    import pytest

    from tests.backends.servers import Collector

    try:
        collector = Collector(scratch, "file")
    except pytest.skip.Exception as absent:
        yield Result("export to a Collector", None, 4, "x the yardstick", str(absent))
        return
    with collector:
        command = [AGENT_TRACE, "export", logs / "claude-code", "--endpoint", f"http://127.0.0.1:{collector.http_port}"]
        yield ratio("export to a Collector", *medians(command, yardstick(logs / "claude-code")), target=4)


def stats(logs: Path, scratch: Path) -> Iterator[Result]:
    run([AGENT_TRACE, "export", logs / "claude-code", "-o", scratch / "spans.jsonl"])
    spans = inputs.one_document(scratch / "spans.jsonl", scratch / "spans.json")  # otela reads no JSON lines
    if not (otela := shutil.which("otela")):
        yield Result("stats on OTLP JSON", None, 0.5, "x otela totables", "otela is not on the PATH")
        return
    times = medians([AGENT_TRACE, "stats", spans], [otela, "totables", spans, "tables"])
    yield ratio("stats on OTLP JSON", *times, target=0.5, of="otela totables")


def start_up(logs: Path, scratch: Path) -> Iterator[Result]:
    spans = scratch / "spans.jsonl"
    run([AGENT_TRACE, "export", ROOT / "examples" / "logs" / "recovery.jsonl", "-o", spans])
    stock = [sys.executable, "-c", "import opentelemetry.exporter.otlp.proto.http.trace_exporter"]
    times = medians([AGENT_TRACE, "replay", spans], stock, rounds=21)
    yield ratio("replay a small span file", *times, target=1.25, of="importing the stock exporter")


def scale(logs: Path, scratch: Path) -> Iterator[Result]:
    def exported(log: Path) -> Usage:
        usage = min(run([AGENT_TRACE, "export", log, "-o", "spans.jsonl"]) for _ in range(2))
        log.unlink()
        return usage

    small, large = (exported(inputs.one_long_log(logs / "claude-code", n, scratch / "log.jsonl")) for n in (1, 10))
    yield Result("peak memory, one log of ten times the corpus", large[1], 150, "MiB")
    yield ratio("that log", large[0], small[0], 11, of="a tenth of it")
    small, large = (exported(inputs.one_long_run(calls, scratch / "run.jsonl")) for calls in (10_000, 100_000))
    yield ratio("one run of 100,000 calls", large[0], small[0], 11, of="a tenth of it")


def growth(logs: Path, scratch: Path) -> Iterator[Result]:
    for name, runs in growing.FORMATS.items():
        large, small = (growing.new_run_seconds(runs, megabytes, scratch) for megabytes in (200, 0.2))
        yield ratio(f"a new run at the end of 200 MB, {name}", large, small, 1.5, of="at the end of 0.2 MB")
        many, few = (growing.peak_mib(runs, how_many, scratch) for how_many in (50_000, 5000))
        yield Result(f"memory for 50,000 runs in a file, {name}", many / few, 1.5, "x 5,000", f"{many:.0f} MiB")
    short, long = growing.receiving_seconds([3000, 30_000], scratch)
    yield ratio("a trace of 30,000 spans, ten to a request", long, short, 11, of="a tenth of it")


def follow(logs: Path, scratch: Path) -> Iterator[Result]:
    wait, idle = growing.following(30_000, scratch)
    yield Result("a finished span leaves, with 30,000 files followed", wait, 2, "s at most")
    yield Result("that follower, idle", 100 * idle, 2, "% of a core")


def recording(logs: Path, scratch: Path) -> Iterator[Result]:
    found = recorder.measure()
    bare = found["bare_span_us"]
    for job, name in (("a recorded tool call", "recorded_tool_call_us"), ("one with a new command", "new_command_us")):
        yield Result(job, found[name] / bare, 2, "x a bare SDK span", f"{found[name]:.0f} µs against {bare:.0f} µs")


def pages(logs: Path, scratch: Path) -> Iterator[Result]:
    found = dashboard.measure(scratch)
    size = f"{found['runs']:,.0f} runs, {found['spans']:,.0f} spans"
    for name, figure in found.items():
        if name.endswith("_p95_ms"):
            yield Result(f"page: {name.removesuffix('_p95_ms').replace('_', ' ')}", figure, 300, "ms at P95", size)
        elif name.endswith("_per_second"):
            yield Result(name.removesuffix("_per_second").replace("_", " "), figure, 10_000, "a second", at_least=True)


PARTS: dict[str, Callable[[Path, Path], Iterator[Result]]] = {
    part.__name__: part for part in (export, store, send, stats, start_up, scale, growth, follow, recording, pages)
}


def line(result: Result) -> str:
    job, measured, target, unit, detail, at_least = result
    goal = f"{'at least' if at_least else 'at most'} {target:,g}"
    if measured is None:
        return f"{'not run':8}{job}: {goal} {unit}; {detail}"
    verdict = "met" if (measured >= target if at_least else measured <= target) else "MISSED"
    return f"{verdict:8}{job}: {measured:,.{2 if measured < 20 else 0}f} {unit} ({goal}){detail and '; '}{detail}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--logs", type=Path, help="a folder with one folder of logs an agent, claude-code among them")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    if not (options.logs or CORPUS_MAKER.exists()):
        parser.error("give --logs: real logs cannot be shipped with the project")
    with tempfile.TemporaryDirectory() as made:
        logs = (options.logs or Path(made)).resolve()
        for agent in () if options.logs else ("claude-code", "codex", "pi"):
            subprocess.run([CORPUS_MAKER, agent, logs / agent, str(CORPUS_MEGABYTES)], check=True, stdout=sys.stderr)
        for name in options.parts or PARTS:
            with tempfile.TemporaryDirectory() as scratch:
                for result in PARTS[name](logs, Path(scratch)):
                    print(line(result), flush=True)


if __name__ == "__main__":
    main()
