"""`export -`"""

import json
import os
import signal
import subprocess
import time

import pytest

from otel_agent_bridge.settings import home
from tests.backends.servers import wait_until
from tests.delivery.logs import PiSession, event, lines
from tests.delivery.receivers import HANG, HttpReceiver
from tests.samples import FIXTURES
from tests.support import EXAMPLES, reports_of

PATIENCE = 30
THREAD = {"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}
END = {"type": "turn.completed", "usage": {"input_tokens": 5, "output_tokens": 1}}


def command(kind, number=0):
    """A line of Codex's stream, which has no times."""
    result = {"exit_code": 1, "status": "failed"} if kind == "completed" else {"status": "in_progress"}
    return {
        "type": f"item.{kind}",
        "item": {"id": f"i{number}", "type": "command_execution", "command": "make", **result},
    }


def stored():
    return wait_until(lambda: (home() / "store.db").exists() and reports_of(), PATIENCE)


def test_finished_spans_leave_while_the_pipe_is_silent_with_arrival_times(start, receiver):
    process = start("-", "--endpoint", receiver.url, "--store")
    process.stdin.write(lines(*THREAD, command("started")))
    stored()
    time.sleep(0.2)
    assert not receiver.spans
    process.stdin.write(lines(command("completed")))
    (tool,) = wait_until(lambda: receiver.spans, PATIENCE)
    assert tool.end - tool.start >= 0.2e9
    process.stdin.write(lines(command("started", 1), command("completed", 1), END))
    process.stdin.close()
    assert process.wait() == 0
    assert [call["duration_ms"] is None for call in reports_of()[0]["tools"]] == [False, True]
    assert set(receiver.copies().values()) == {1}
    assert len(receiver.named("invoke_agent")) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, None])
def test_open_spans_are_not_lost_at_the_end(start, receiver, tmp_path, ending):
    process = start("-", "--endpoint", receiver.url, "--store", "-o", tmp_path / "out.jsonl")
    process.stdin.write(lines(event(0, "agent_start")))
    stored()
    process.stdin.write(lines(event(1, "tool_execution_start", toolName="bash")))
    process.send_signal(ending) if ending else process.stdin.close()
    assert process.wait() == 0
    assert reports_of()[0]["tool_calls"] == 1
    assert reports_of(receiver.saved(tmp_path / "sent.jsonl")) == reports_of(tmp_path / "out.jsonl") == reports_of()


def test_a_finished_log_gives_the_same_runs_as_its_file(cli, tmp_path):
    shuffled, spans = tmp_path / "shuffled.jsonl", tmp_path / "spans.jsonl"
    shuffled.write_bytes(b"".join(reversed((EXAMPLES / "recovery.jsonl").read_bytes().splitlines(keepends=True))))
    cli.run("export", EXAMPLES, "-o", spans)
    for path in shuffled, spans:
        piped = cli.run("export", "-", "-o", "-", stdin=path.read_bytes())
        assert piped.stdout == cli.run("export", path, "-o", "-").stdout


@pytest.mark.parametrize("flags", [[], ["--tee"]])
def test_a_log_with_no_times_gets_none(cli, tmp_path, flags):
    path = tmp_path / "codex.jsonl"
    path.write_bytes(lines(*THREAD, command("started"), command("completed"), END))
    os.utime(path, (1_700_000_000, 1_700_000_000))
    with path.open() as stdin:
        assert cli.start("export", "-", *flags, stdin=stdin, stdout=subprocess.DEVNULL).wait() == 0
    assert reports_of() == reports_of(path)
    cli.run("export", "-", "-o", tmp_path / "piped.jsonl", *flags, stdin=path.read_bytes())
    (piped,) = reports_of(tmp_path / "piped.jsonl")
    assert (piped["run_id"], piped["duration_ms"]) == (reports_of(path)[0]["run_id"], None)


def test_an_old_stream_played_slowly_keeps_its_own_times(start, tmp_path):
    session = PiSession()
    ends = [{"type": "message_end", "message": line["message"] | {"timestamp": 1_700_000_000_000 + 1000 * number}}
            for number, line in enumerate(session.run())]  # fmt: skip
    (path := tmp_path / "stream.jsonl").write_bytes(lines(session.header(), *ends, {"type": "agent_end"}))
    process = start("-")
    process.stdin.write(path.read_bytes())
    stored()
    process.stdin.close()
    assert process.wait() == 0
    assert reports_of() == reports_of(path)


def test_tee_passes_every_byte_while_the_endpoint_hangs(start, receiver):
    receiver.faults = [HANG] * 100
    process = start("-", "--tee", "--endpoint", receiver.url, "--timeout", 600)
    process.stdin.write(first := lines(*THREAD, command("started"), command("completed")))
    assert process.stdout.read(len(first)) == first
    wait_until(lambda: receiver.requests, PATIENCE)
    for _ in range(200):  # far more than a pipe holds
        process.stdin.write(noise := b"\xff\x00" * 2000 + b"\n")
        assert process.stdout.read(len(noise)) == noise


def test_tee_ends_with_its_input_while_the_endpoint_hangs(start, receiver):
    receiver.faults = [HANG]
    process = start("-", "--tee", "--endpoint", receiver.url, "--timeout", 600)
    process.stdin.write(whole := lines(*THREAD, END))
    process.stdin.close()
    assert process.stdout.read() == whole
    assert process.poll() is None


def test_tee_outlasts_input_that_is_no_log(start):
    process = start("-", "--tee")
    for _ in range(3):
        process.stdin.write(b"plain words\n" * 100)
        assert process.stdout.read(1200) == b"plain words\n" * 100
        time.sleep(0.4)
    process.stdin.close()
    assert process.wait() == 1
    assert b"not an agent log" in process.stderr.read()


@pytest.mark.parametrize("live", [False, True])
def test_what_a_dead_endpoint_missed_is_stored_for_later(cli, start, closed_later, live):
    receiver = closed_later(HttpReceiver())
    process = start("-", "--endpoint", receiver.url, "--retry-for", 0)
    process.stdin.write(lines(*THREAD, command("started"), command("completed")))
    if live:
        assert b"Connection refused" in process.stderr.readline()
    process.stdin.close()
    assert process.wait() == 1
    (report,) = reports_of()
    assert report["run_id"] in process.stderr.read().decode()
    cli.run("export", report["run_id"], "--endpoint", receiver.start().url)
    assert len(receiver.named("execute_tool")) == len(receiver.named("invoke_agent")) == 1


def test_the_command_for_later_sends_to_the_same_endpoint(cli, receiver):
    receiver.faults, log = [401], EXAMPLES / "timeout.jsonl"
    said = cli.run("export", "-", "--endpoint", receiver.url, stdin=log.read_bytes(), status=1).stderr
    later = said.partition("agent-trace ")[2].splitlines()[0].split()
    assert receiver.url in later[-1]
    cli.run(*later)
    assert list(receiver.copies().values()) == [1] * 6


@pytest.mark.parametrize(
    "records",
    [
        [*THREAD, command("started"), command("completed"), END],
        [
            event(n, kind, runId=None, toolName="ls")
            for n, kind in enumerate(("agent_start", "message_end", "agent_end"))
        ],
    ],
    ids=["codex", "events"],
)
def test_a_live_run_and_its_saved_log_are_one(cli, start, tmp_path, records):
    process = start("-")
    process.stdin.write(lines(*records[:-2]))
    (live,) = stored()
    process.stdin.write(lines(*records[-2:]))
    process.stdin.close()
    assert process.wait() == 0
    (saved := tmp_path / "saved.jsonl").write_bytes(lines(*records))
    cli.run("export", saved)
    assert [run["run_id"] for run in reports_of()] == [live["run_id"]]


def test_a_live_run_shows_while_it_is_stuck_on_429s(cli, start):
    (stream,) = (FIXTURES / "claude_code" / "success" / "streams").iterdir()
    first, *rest = stream.read_bytes().splitlines(keepends=True)
    retry = {
        "type": "system",
        "subtype": "api_retry",
        "error_status": 429,
        "session_id": json.loads(first)["session_id"],
    }
    process = start("-")
    process.stdin.write(first + lines(retry))
    (stuck,) = stored()
    assert (stuck["model_calls"], stuck["error_classes"]) == (1, ["model_error"])
    process.stdin.write(b"".join(rest))
    process.stdin.close()
    assert process.wait() == 0
    cli.run("export", stream.parent.with_name("transcripts"))
    assert [(run["run_id"], run["tool_calls"]) for run in reports_of()] == [(stuck["run_id"], 1)]
