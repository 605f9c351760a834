"""How quickly the real `serve` answers and stores, over a large store. Times are wall time, at the client."""

import json
import math
import os
import re
import runpy
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from random import Random

import msgspec
import urllib3

from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.model.ids import derive_run_id
from otel_agent_bridge.model.run import Run
from otel_agent_bridge.otlp.protobuf import encode_request
from otel_agent_bridge.otlp.span import Span
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.selection import select
from otel_agent_bridge.spans.to_spans import to_spans
from otel_agent_bridge.store import Store, store_row
from otel_agent_bridge.store.database import connect
from otel_agent_bridge.store.migrations import MIGRATIONS

DEMO = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "demo_runs.py"))
DISTINCT_RUNS, DAYS, RUNS_PER_SESSION = 1000, 90, 10
LONG_RUN_SPANS = 5000
REQUESTS_PER_PAGE = 40
INGESTED_SPANS = 50_000
SPANS_PER_REQUEST = 512  # the SDKs' default batch
SENDERS = 2
PAGES = {
    "overview": "/",
    "overview_week": "/?since=7d",
    "overview_filtered": "/?agent=shop-fixer&tool=bash&model=claude-sonnet-4-6",
    "overview_text": "/?text=the",
    "list": "/runs",
    "list_filtered": "/runs?status=failed&error_class=timeout&order=slowest",
    "list_text": "/runs?text=no+such+words",
    "list_last_page": "/runs?order=costliest&page=999999",
}


def measure(scratch: Path, runs: int = 105_000) -> dict[str, float]:
    """Each page's P95 in milliseconds, and the spans a second that are stored and acknowledged."""
    scratch.mkdir(parents=True, exist_ok=True)
    models = _prepared(scratch, DEMO["demo_events"](DISTINCT_RUNS, DAYS, 1, datetime.now(UTC)))
    (long_run,) = _prepared(scratch, _long_run())
    with closing(connect(scratch / "store.db", MIGRATIONS)) as database:
        store = Store(database)
        store.add(map(store_row, islice(_copies(models, "stored"), runs)))
        store.add([store_row(long_run)])
        figures: dict[str, float] = {"runs": store.count(), "spans": _spans(store)}
        pages = PAGES | {"run": f"/runs/{derive_run_id('stored0')}", "run_5000_spans": f"/runs/{long_run.run_id}"}
        with _served(scratch) as server:
            figures["first_page_ms"] = _milliseconds(server, "/")
            for name, path in pages.items():
                times = sorted(_milliseconds(server, path) for _ in range(REQUESTS_PER_PAGE))
                figures[f"{name}_p95_ms"] = times[math.ceil(0.95 * len(times)) - 1]
            own = (span for run in _copies(models, "sent") for span in to_spans(run))
            figures["ingest_spans_per_second"] = _ingest(server, store, own)
            figures["ingest_sdk_spans_per_second"] = _ingest(server, store, _sdk_spans())
    return figures


def _prepared(scratch: Path, events: Iterator[dict]) -> list[Run]:
    log = scratch / "events.jsonl"
    log.write_text("".join(json.dumps(event) + "\n" for event in events))
    with select([log], Settings(), Notices()) as selection:
        return list(selection.load(selection.summaries))


def _long_run() -> Iterator[dict]:
    script = DEMO["Script"](Random(0), datetime.now(UTC))
    script.log(0, "agent_start", agent="marathon", model="claude-sonnet-4-6", text="Fix every test.")
    for number in range(LONG_RUN_SPANS // 3 + 1):  # a turn, a model call and a tool call
        script.context = 20_000
        script.tool("bash", 1, {"command": f"pytest tests/test_{number}.py"}, exitCode=1, output=f"{number} failed")
    script.log(0, "agent_end", status="failed")
    return script.events


def _copies(models: list[Run], name: str) -> Iterator[Run]:
    """The runs over and over, under fresh ids and in fresh sessions."""
    for number, run in enumerate(cycle(models)):
        fresh, session = derive_run_id(f"{name}{number}"), f"{name}-{number // RUNS_PER_SESSION}"
        yield msgspec.structs.replace(run, run_id=fresh, trace_id=fresh, source_id=None, session_id=session)


def _sdk_spans() -> Iterator[Span]:
    """Traces of 21 spans from another program, root last, which the receiver must also diagnose, price and mask."""
    dice, resource, second = Random(0), {"service.name": "sdk"}, 10**9
    operation = "gen_ai.operation.name"
    while True:
        trace, root, start = dice.randbytes(16).hex(), dice.randbytes(8).hex(), time.time_ns()
        for place in range(20):
            chat = {operation: "chat", "gen_ai.request.model": "gpt-5", "gen_ai.usage.output_tokens": 200}
            chat["gen_ai.usage.input_tokens"] = dice.randint(1000, 90_000)
            tool = {operation: "execute_tool", "gen_ai.tool.name": "lookup"}
            tool["gen_ai.tool.call.id"] = f"call_{dice.randbytes(6).hex()}"
            name, attributes = ("execute_tool lookup", tool) if place % 2 else ("chat gpt-5", chat)
            times = start + place * second, start + (place + 1) * second
            yield Span(trace, dice.randbytes(8).hex(), root, name, 1, *times, attributes, [], False, None, resource)
        agent = {operation: "invoke_agent", "gen_ai.agent.name": "sdk"}
        yield Span(trace, root, None, "invoke_agent", 1, start, start + 20 * second, agent, [], False, None, resource)


@contextmanager
def _served(scratch: Path) -> Iterator[urllib3.HTTPConnectionPool]:
    command = [sys.executable, "-m", "otel_agent_bridge", "serve", "--port", "0"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "AGENT_TRACE_HOME": str(scratch)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(r":(\d+)/", process.stderr.readline())[1])
            yield urllib3.HTTPConnectionPool("127.0.0.1", port, maxsize=SENDERS, retries=False)
        finally:
            process.terminate()


def _milliseconds(server: urllib3.HTTPConnectionPool, path: str) -> float:
    began = time.perf_counter()
    response = server.request("GET", path)
    assert response.status == 200, (path, response.data)
    return round((time.perf_counter() - began) * 1000, 1)


def _ingest(server: urllib3.HTTPConnectionPool, store: Store, spans: Iterator[Span]) -> float:
    """Batches cut through traces, so some runs arrive in two pieces."""
    bodies = [
        encode_request(list(islice(spans, SPANS_PER_REQUEST))) for _ in range(INGESTED_SPANS // SPANS_PER_REQUEST)
    ]
    headers, before = {"Content-Type": "application/x-protobuf"}, _spans(store)
    began = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as pool:
        statuses = set(pool.map(lambda body: server.urlopen("POST", "/v1/traces", body, headers).status, bodies))
    seconds, sent = time.perf_counter() - began, len(bodies) * SPANS_PER_REQUEST
    assert (statuses, _spans(store) - before) == ({200}, sent)
    return round(sent / seconds)


def _spans(store: Store) -> int:
    return sum(summary.spans for summary in store.summaries())
