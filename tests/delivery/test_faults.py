"""100,000 spans, through every kind of fault."""

import random
import time

import pytest

from otel_agent_bridge.otlp.protobuf import decode_request
from tests.backends.servers import Collector, wait_until
from tests.delivery.logs import PiSession, append
from tests.delivery.receivers import LOSE_THE_REPLY, HttpReceiver

SPANS = 100_000


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A thousand runs of a hundred spans."""
    folder = tmp_path_factory.mktemp("history")
    for number in range(20):
        session = PiSession(f"session-{number}")
        records = [session.header()]
        for run in range(50):
            calls = [f"call-{run}-{call}" for call in range(95)]
            records += [session.prompt(), session.calls(*calls), *map(session.result, calls), session.answer()]
        append(folder / f"{number}.jsonl", *records)
    return folder


def spans_in(request):
    return {bytes.fromhex(span.trace_id + span.span_id) for span in decode_request(request, print)}


def repeated(receiver):
    copies = receiver.copies()
    assert len(copies) == SPANS
    return {name for name, count in copies.items() if count > 1}


def test_an_unreliable_endpoint(cli, start, closed_later, history):
    receiver = closed_later(HttpReceiver())
    receiver.limit = 300_000
    throttled, rejected = (429, {"retry-after": "1"}, b""), (500, {}, b"over quota")
    receiver.faults = [LOSE_THE_REPLY, None, throttled, None, 503, 503, None, rejected, None, 502]
    process = start(history, "--endpoint", receiver.url, "--retry-for", 120)
    assert b"Connection refused" in process.stderr.readline()
    receiver.start()
    assert b"over quota" in process.stderr.read()
    assert process.wait() == 1
    assert len(receiver.copies()) < SPANS
    assert "Skipped" in cli.run("export", history, "--endpoint", receiver.url).stderr
    assert repeated(receiver) == spans_in(receiver.accepted[0])


def test_killed_at_random_moments(cli, start, receiver, history):
    cut_off = set()
    for _ in range(4):
        process, wanted = start(history, "--endpoint", receiver.url), len(receiver.accepted) + random.randint(1, 5)
        while len(receiver.accepted) < wanted and process.poll() is None:
            time.sleep(0.001)
        time.sleep(random.uniform(0, 0.02))
        process.kill()
        process.wait()
        time.sleep(0.2)  # the receiver may be in the middle of the last request
        cut_off |= spans_in(receiver.accepted[-1])
    cli.run("export", history, "--endpoint", receiver.url)
    assert repeated(receiver) <= cut_off


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_restart(start, receiver, history, tmp_path, protocol):
    receiver.limit = 64 * 2**20
    with Collector(tmp_path, "tempo", TEMPO_OTLP_URL=receiver.url) as gateway:
        url = gateway.grpc_url if protocol == "grpc" else gateway.http_url
        process = start(history, "--endpoint", url, "--protocol", protocol, "--retry-for", 120)
        wait_until(lambda: receiver.accepted)
        gateway.kill()
        gateway.start()
        assert process.wait() == 0
        assert b"Delivered 100,000 spans" in process.stderr.read()
        gateway.drain()
    assert len(receiver.copies()) == SPANS
