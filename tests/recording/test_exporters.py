import json
import os
import random
import subprocess
import sys
from contextlib import closing

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace.export import SpanExportResult

from otel_agent_bridge import FileSpanExporter, StoreSpanExporter, read, report
from tests.delivery.receivers import HANG, GrpcReceiver, HttpReceiver, partial
from tests.support import reports_of

EMAIL = "ada@example.com"
PRELUDE = "from otel_agent_bridge import Recorder, configure\nrecorder = Recorder('bot')\nconfigure('shop')\n"
CALLS = "with recorder.run() as run:\n    for _ in range({}):\n        with run.tool('read'): pass\n"


def busy_run(sdk, recorder):
    with sdk.tracer.start_as_current_span("POST /ask"), recorder.run("Fix it", session_id="s") as run:
        for _ in range(2):
            with run.turn():
                with run.model_call("gpt-4o") as call:
                    call.usage(input=100, output=10)
                    repeat = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100}
                    sdk.tracer.start_span("chat gpt-4o", attributes=repeat).end()
                with run.tool("fetch"):
                    trace.get_current_span().set_attribute("note", EMAIL)
                    secrets = {"url.full": f"http://shop/?to={EMAIL}", "db.statement": "SELECT salary"}
                    sdk.tracer.start_span("GET", attributes=secrets).end()
                with run.tool("bash", command="pytest") as tool:
                    tool.result("1 failed", exit_code=1)
        run.answer("All tests pass.")
    return run.result


def python(script, **env):
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("size", [1, 2, 3, 5, 100])
@pytest.mark.parametrize("shuffled", [False, True])
def test_any_batching_gives_the_live_report(sdk, scratch_home, tmp_path, size, shuffled):
    (scratch_home / "agent-trace").mkdir()
    (scratch_home / "agent-trace" / "settings.toml").write_text('masking.exclude_tools = ["login"]')
    live, path = report(busy_run(sdk, sdk.recorder())), tmp_path / "spans.jsonl"
    spans = random.Random(size).sample(sdk.spans, len(sdk.spans)) if shuffled else sdk.spans
    for exporter in (FileSpanExporter(path), StoreSpanExporter()):
        for first in range(0, len(spans), size):
            assert exporter.export(spans[first : first + size]) is SpanExportResult.SUCCESS
    assert reports_of(path) == [live]
    assert reports_of() == [live]
    assert [(len(run.nodes), run.missing_spans) for run in (*read(path), *read())] == [(len(spans), 0)] * 2
    written = path.read_text()
    assert '"agent.usage.input_tokens","value":{"intValue":"200"}' in written
    assert "http://shop/" in written
    assert EMAIL not in written
    assert "salary" not in written


def test_an_exporter_can_keep_less_than_the_recorder(sdk, recorder, tmp_path):
    busy_run(sdk, recorder)
    exporter = FileSpanExporter(path := tmp_path / "spans.jsonl", content="none")
    for span in sdk.spans:
        exporter.export([span])
    assert not any(word in path.read_text() for word in ("pytest", "Fix it", "shop"))
    assert (reports_of(path)[0]["root_cause"], path.stat().st_mode & 0o777) == ("false_success", 0o600)


def test_odd_spans_of_other_libraries_cost_no_batch(sdk, tmp_path):
    odd = {"big": 2**70, "half": "\ud83e", "nan": float("nan"), "raw": b"\xff", "map": {"a": [1]}, "none": None}
    sdk.tracer.start_span("half \ud83e", attributes=odd).end()
    sdk.tracer.start_span("forged", attributes={"agent.run.id": "x", "agent.run.spans": 1, "agent.kind": 7}).end()
    for exporter in (FileSpanExporter(tmp_path / "spans.jsonl", content="full"), StoreSpanExporter(content="full")):
        assert exporter.export(sdk.spans) is SpanExportResult.SUCCESS
    assert len(reports_of()) == len(reports_of(tmp_path / "spans.jsonl")) == 2


def test_a_full_disk_leaves_no_half_line(tmp_path):
    path = tmp_path / "spans.jsonl"
    told = python(f"""
import resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from otel_agent_bridge import FileSpanExporter, Recorder
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter({str(path)!r})))
recorder = Recorder(tracer_provider=provider)
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
{CALLS.format(20)}""")
    assert "1 spans were not written" in told
    assert 0 < len([json.loads(line) for line in path.read_text().splitlines()]) < 20


def test_another_writers_torn_line_does_not_take_ours_with_it(sdk, recorder, tmp_path):
    live = busy_run(sdk, recorder)
    (path := tmp_path / "spans.jsonl").write_text('{"resourceSpans":[{"reso')
    FileSpanExporter(path).export(sdk.spans)
    with pytest.warns(UserWarning, match="damaged"):
        assert reports_of(path) == [report(live)]


def test_with_no_endpoint_an_unfinished_run_is_stored_at_exit():
    assert not python(PRELUDE + "recorder.emit({'at': 1e9, 'type': 'tool_execution_start', 'toolName': 'read'})")
    assert [(told["status"], told["tool_calls"]) for told in reports_of()] == [("incomplete", 1)]


@pytest.mark.parametrize(("kind", "protocol"), [(HttpReceiver, "http/protobuf"), (GrpcReceiver, "grpc")])
def test_the_environments_endpoint_gets_the_spans(kind, protocol):
    with closing(kind().start()) as receiver:
        settings = {"ENDPOINT": receiver.url, "PROTOCOL": protocol, "HEADERS": "x-team=blue"}
        assert not python(PRELUDE + CALLS.format(1), **{f"OTEL_EXPORTER_OTLP_{k}": v for k, v in settings.items()})
        assert [span.resource["service.name"] for span in receiver.spans] == ["shop"] * 2
        assert receiver.requests[0][1]["x-team"] == "blue"
    assert reports_of() == []


@pytest.mark.parametrize("content", ["summary", "none"])
def test_an_endpoint_gets_every_librarys_spans_masked(content, tmp_path):
    script = f"""
from opentelemetry import trace
with recorder.run("Fix it") as run:
    with run.model_call("gpt-4o") as call:
        call.usage(input=100, output=10)
    with run.tool("bash", command="pytest") as tool:
        texts = {{"url.full": "http://shop/?to={EMAIL}", "db.statement": "SELECT salary", "rows": 3}}
        try:
            with trace.get_tracer("db").start_as_current_span("GET", attributes=texts):
                raise ValueError("no user {EMAIL}")
        except ValueError:
            tool.result("1 failed", exit_code=1)
    run.answer("All tests pass.")
"""
    with closing(HttpReceiver().start()) as receiver:
        prelude = PRELUDE.replace("'shop'", f"'shop', content={content!r}")
        assert not python(prelude + script, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    sent, (other,) = b"".join(receiver.accepted), receiver.named("GET")
    assert not any(word.encode() in sent for word in (EMAIL, "salary"))
    assert [word in sent for word in (b"Fix it", b"pytest", b"http://shop/", b"no user")] == [content != "none"] * 4
    assert (other.failed, other.attributes["rows"], other.resource["service.name"]) == (True, 3, "shop")
    (told,) = reports_of(receiver.saved(tmp_path / "spans.jsonl"))
    assert (told["root_cause"], told["tokens"]["input"], told["missing_spans"]) == ("false_success", 100, 0)


def test_a_slow_endpoint_loses_nothing():
    slow = """
import time
from otel_agent_bridge.delivery.over_http import HttpTransport
from otel_agent_bridge.recording import setup
setup.MAX_BACKLOG, export = 512, HttpTransport.__call__
HttpTransport.__call__ = lambda *arguments: time.sleep(0.3) or export(*arguments)
"""
    with closing(HttpReceiver().start()) as receiver:
        assert not python(slow + PRELUDE + CALLS.format(4000), OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
        assert len({span.span_id for span in receiver.spans}) == 4001


def test_a_partial_rejection_is_seen_and_not_repeated():
    with closing(HttpReceiver().start()) as receiver:
        receiver.faults = [(200, {}, partial(1, "too old"))]
        assert "rejected 1 spans: too old" in python(
            PRELUDE + CALLS.format(1), OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url
        )
    assert (len(receiver.requests), [told["tool_calls"] for told in reports_of()]) == (1, [1])


def test_what_a_hung_endpoint_does_not_take_is_stored():
    with closing(HttpReceiver().start()) as receiver:
        receiver.faults = [HANG] * 10
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_EXPORTER_OTLP_TIMEOUT": "300"}
        assert "go to the local store" in python(PRELUDE + CALLS.format(600), **env)
    assert [(told["status"], told["tool_calls"]) for told in reports_of()] == [("success", 600)]
