import gzip
import itertools
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from otel_agent_bridge.files.log import Log
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.otlp.json_writer import json_lines
from otel_agent_bridge.otlp.protobuf import encode_request
from otel_agent_bridge.pipeline import Pipeline
from otel_agent_bridge.settings import Settings, home
from otel_agent_bridge.sources.detect import detect
from otel_agent_bridge.spans.to_runs import runs_in
from otel_agent_bridge.store import open_store, store_row, writing
from otel_agent_bridge.web.receiver import MAX_BODY_BYTES
from tests.samples import SAMPLES
from tests.support import EXAMPLES, reports_of
from tests.web.serving import JSON, PROTOBUF, eventually, foreign_trace

PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress}


def stored():
    with open_store() as store:
        return {int(run.trace_id, 16): run for run in store.summaries()}


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip, Compression.Deflate])
def test_the_official_exporter_sends_a_run_span_by_span(serve, cli, compression):
    server, provider = serve(), TracerProvider()
    exporter = OTLPSpanExporter(f"{server.url}/v1/traces", compression=compression, timeout=60)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    span, operation = provider.get_tracer("test").start_as_current_span, "gen_ai.operation.name"
    with span("invoke_agent", attributes={operation: "invoke_agent", "gen_ai.agent.name": "booker"}):
        with span("chat", attributes={operation: "chat", "gen_ai.usage.input_tokens": 120}):
            pass
        with pytest.raises(KeyError), span("tool", attributes={operation: "execute_tool", "gen_ai.tool.name": "book"}):
            raise KeyError("no seat for kim@example.com")
    provider.shutdown()
    (run,) = cli.reports()
    assert (run["agent"], run["tokens"]["input"], run["failed_tool_calls"]) == ("booker", 120, 1)
    assert server.count("agent=booker") == 1
    page = server.text(f"/runs/{run['run_id']}")
    assert "no seat for" in page
    assert "kim@" not in page


def test_our_own_spans_give_the_reports_of_their_logs(serve, cli):
    server = serve()
    for line in cli.run("export", EXAMPLES, "-o", "-").stdout.splitlines() * 2:
        response = server.post("/v1/traces", line, {"Content-Type": "application/json; charset=utf-8"})
        assert (response.status, response.json(), response.headers["Content-Type"]) == (200, {}, "application/json")
    assert cli.reports() == cli.reports(EXAMPLES)


def test_a_rating_that_follows_its_run_is_kept(serve, cli, tmp_path):
    server, laptop = serve(), {"AGENT_TRACE_HOME": str(tmp_path / "laptop")}
    cli.run("export", EXAMPLES / "success.jsonl", "--store", "--endpoint", server.url, env=laptop)
    (run,) = cli.reports()
    for rating in ("--up", "--down"):
        cli.run("feedback", run["run_id"], rating, "--comment", "Slow", "--endpoint", server.url, env=laptop)
    assert cli.reports() == cli.reports(env=laptop)
    assert server.count("rating=down") == 1


def test_every_encoding_is_unpacked_within_the_limit(serve):
    server = serve()
    for number, (encoding, pack) in enumerate(PACKERS.items(), 1):
        headers, body = PROTOBUF | {"Content-Encoding": encoding}, pack(encode_request(foreign_trace(number)))
        assert server.post("/v1/traces", body, headers).status == 200
        assert server.post("/v1/traces", body[:-20], headers).status == 400, encoding
        assert server.post("/v1/traces", pack(bytes(MAX_BODY_BYTES + 1)), headers).status == 413
    assert server.post("/v1/traces", bytes(MAX_BODY_BYTES + 1), PROTOBUF).status == 413
    assert server.post("/v1/traces", iter([bytes(2**20)] * 21), PROTOBUF, chunked=True).status == 413
    assert set(stored()) == {1, 2}


def test_bad_requests_are_told_why_in_their_own_type(serve):
    server = serve()
    response = server.post("/v1/traces", b"\xff\xff", PROTOBUF)
    assert (response.status, "protobuf" in Status.FromString(response.data).message) == (400, True)
    for body in (b"{", b"[]", b'{"resourceSpans": 1}', b"[" * 100_000, b"\xff"):
        response = server.post("/v1/traces", body, JSON)
        assert (response.status, "OTLP JSON" in response.json()["message"]) == (400, True)
    assert server.post("/v1/traces", b"{}", {"Content-Type": "text/plain"}).status == 415
    assert server.post("/v1/traces", b"{}", JSON | {"Content-Encoding": "br"}).status == 415
    assert server.get("/v1/traces").status == 405
    assert server.post("/v1/traces", b"", PROTOBUF).status == 200


def test_a_bad_span_is_counted_and_the_rest_are_kept(serve):
    server, spans = serve(), foreign_trace(1)
    spans[0].span_id = "0" * 16
    outcome = ExportTraceServiceResponse.FromString(server.send(spans).data).partial_success
    assert (outcome.rejected_spans, "span id" in outcome.error_message) == (1, True)
    document = json.loads(json_lines(spans))
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["name"] = "half an emoji \ud83e"
    assert server.post("/v1/traces", json.dumps(document), JSON).json()["partialSuccess"]["rejectedSpans"] == "1"
    assert stored()[1].spans == 2


def test_a_store_that_cannot_be_written_asks_for_a_retry(serve):
    server = serve()
    with open_store() as store:
        store.database.execute("CREATE TRIGGER full BEFORE INSERT ON spans BEGIN SELECT raise(FAIL, 'full'); END")
        response = server.send(foreign_trace(1))
        assert (response.status, response.headers["Retry-After"], stored()) == (503, "1", {})
        store.database.execute("DROP TRIGGER full")
    assert server.send(foreign_trace(1)).status == 200


def test_sigkill_loses_nothing_that_was_acknowledged(serve):
    server, numbers, acknowledged = serve(), itertools.count(1), []

    def keep_sending():
        for number in numbers:
            try:
                assert server.send(foreign_trace(number, tools=19)).status == 200
            except urllib3.exceptions.HTTPError:
                return
            acknowledged.append(number)

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(keep_sending) for _ in range(3)]
        try:
            eventually(lambda: len(acknowledged) >= 40)
        finally:
            server.process.kill()
    assert [sender.result() for sender in senders] == [None] * 3
    assert serve().count() >= len(acknowledged)
    runs = stored()
    assert {runs[number].spans for number in acknowledged} == {20}


def test_four_writing_processes_and_a_reader_meet_no_lock(serve):
    writers, statuses = [serve() for _ in range(4)], set()

    def write(place):  # each holds a quarter of every trace
        return {writers[place].send(foreign_trace(number, tools=7)[place::4]).status for number in range(1, 26)}

    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(write, place) for place in range(4)]
        while not all(write.done() for write in writes):
            statuses |= {writers[0].get(path).status for path in ("/", "/runs")}
    assert statuses.union(*(write.result() for write in writes)) == {200}
    assert [run.spans for run in stored().values()] == [8] * 25


def test_a_trace_is_incomplete_until_its_root_arrives(serve):
    server, (*calls, root) = serve(), foreign_trace(1)
    server.send(calls)
    assert (stored()[1].status, server.count("status=incomplete")) == ("incomplete", 1)
    server.send([root])
    assert (stored()[1].status, stored()[1].spans) == ("success", 3)


@pytest.mark.parametrize("content", ["summary", "none"])
def test_spans_one_by_one_give_the_run_that_they_give_together(serve, content):
    server = serve("--content", content)
    with Log.open(SAMPLES["other spans"], Notices()) as log:
        spans = list(detect(log)(log, None))
    for span in sorted(spans, key=lambda span: (span.parent_id is None, span.end)):
        server.send([span])
    assert reports_of(content=content) == reports_of(SAMPLES["other spans"], content=content)


def test_a_trace_in_many_requests_is_merged_only_as_it_doubles(monkeypatch):
    merged, real = [], writing.to_runs
    monkeypatch.setattr(writing, "to_runs", lambda copies: merged.append(sum(map(len, copies))) or real(copies))
    with open_store(create=True) as store:
        for span in foreign_trace(1, tools=999):
            store.add([store_row(Pipeline(Settings()).prepare(run)) for run in runs_in([span])], more_to_come=True)
    assert (stored()[1].spans, stored()[1].status) == (1000, "success")
    assert sum(merged) < 3000


def test_a_store_that_is_replaced_shows_its_new_runs(serve, cli, tmp_path):
    cli.run("export", EXAMPLES / "success.jsonl")
    cli.run("export", EXAMPLES / "plan-retry-fallback.jsonl", env={"AGENT_TRACE_HOME": str(tmp_path)})
    server = serve()
    assert "support-bot" not in server.text("/")
    (tmp_path / "store.db").replace(home() / "store.db")
    assert "support-bot" in server.text("/")
    assert (server.count(), server.count("agent=support-bot")) == (1, 1)
