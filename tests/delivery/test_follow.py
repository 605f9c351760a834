"""`export --follow`"""

import resource
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

from otel_agent_bridge.delivery.endpoint import configured
from otel_agent_bridge.delivery.job import Job
from otel_agent_bridge.delivery.loop import follow
from otel_agent_bridge.settings import Settings, home
from otel_agent_bridge.sources import watch
from tests.backends.servers import wait_until
from tests.delivery.logs import PiSession, append, claude_delegating, event, finished_log, lines
from tests.delivery.receivers import HttpReceiver, partial
from tests.support import reports_of

PATIENCE = 30


def arrived(receiver, count):
    wait_until(lambda: len(receiver.spans) >= count, PATIENCE)
    assert list(receiver.copies().values()) == [1] * count


def stop(process, status=0):
    process.send_signal(signal.SIGTERM)
    said = process.stderr.read().decode()
    assert "Traceback" not in said
    assert process.wait() == status, said
    return said


def test_new_files_half_lines_and_every_destination(start, receiver, log, tmp_path):
    process = start(log.parent, "--follow", "--endpoint", receiver.url, "--store", "-o", tmp_path / "out.jsonl")
    arrived(receiver, 6)
    session = PiSession()
    growing = append(log.parent / "deeper" / "new.jsonl", session.header(), session.prompt(), session.calls("a"))
    rest = lines(session.result("a"), session.answer())
    with growing.open("ab", buffering=0) as stream:
        stream.write(rest[:30])
        arrived(receiver, 7)
        assert {report["status"] for report in reports_of()} == {"success", "incomplete"}
        stream.write(rest[30:])
    arrived(receiver, 12)
    said = stop(process)
    assert "Delivered 12 spans" in said
    assert "warning" not in said
    assert reports_of() == reports_of(tmp_path / "out.jsonl") == reports_of(log.parent)


def test_a_run_that_spans_a_rotation_is_one_run(start, receiver, tmp_path):
    call = {"toolName": "bash"}
    begun = event(0, "agent_start"), event(1, "tool_execution_start", **call), event(2, "tool_execution_end", **call)
    path = append(tmp_path / "logs" / "events.jsonl", *begun)
    process = start(path, "--follow", "--endpoint", receiver.url)
    arrived(receiver, 1)
    append(path, event(3, "tool_execution_start", **call)).rename(path.with_name("events.1"))
    append(path, event(4, "tool_execution_end", **call), event(5, "agent_end"))
    arrived(receiver, 3)
    stop(process)
    assert reports_of(receiver.saved(tmp_path / "sent.jsonl")) == reports_of(path.parent)


def test_a_run_counts_once_though_its_id_changed_as_it_grew(start, receiver, tmp_path):
    kinds = "agent_start", "tool_execution_start", "tool_execution_end", "agent_end"
    events = [event(second, kind, runId=None, toolName="bash") for second, kind in enumerate(kinds)]
    path = append(tmp_path / "logs" / "open.jsonl", *events[:2])
    finished_log(path.with_name("done.jsonl"))
    process = start(path.parent, "--follow", "--endpoint", receiver.url)
    arrived(receiver, 6)
    append(path, *events[2:])
    arrived(receiver, 8)
    assert "2 runs (2 success), 8 spans" in stop(process)


def test_truncation_releases_what_was_held(start, receiver, tmp_path):
    session = PiSession()
    path = append(tmp_path / "log.jsonl", session.header(), session.prompt(), session.calls("a"))
    process = start(path, "--follow", "--endpoint", receiver.url)
    arrived(receiver, 1)
    path.write_bytes(b"")
    arrived(receiver, 4)
    finished_log(path)
    arrived(receiver, 10)
    stop(process)


def test_a_subagent_is_found_while_its_parent_is_silent(start, receiver, tmp_path):
    transcript, part, work = claude_delegating(tmp_path)
    process = start(transcript, "--follow", "--flush", "--endpoint", receiver.url, "--store")
    wait_until(reports_of, PATIENCE)
    append(part, *work)
    wait_until(lambda: reports_of()[0]["model_calls"] == 2, PATIENCE)
    stop(process)
    assert reports_of(receiver.saved(tmp_path / "sent.jsonl")) == reports_of(transcript)


def test_an_outage_is_waited_out_and_a_rejection_is_not_repeated(start, closed_later, log):
    receiver = closed_later(HttpReceiver())
    process = start(log.parent, "--follow", "--endpoint", receiver.url)
    assert any(b"Connection refused" in line for line in process.stderr)
    receiver.start()
    arrived(receiver, 6)
    receiver.faults = [(200, {}, partial(1, "too old"))]
    finished_log(log.with_name("second.jsonl"))
    assert any(b"too old" in line for line in process.stderr)
    assert "1 rejected" in stop(process, status=1)
    assert len(receiver.requests) == 2


def test_a_stream_whose_id_is_not_settled_is_one_run(start, receiver, log):
    item = {"type": "command_execution", "command": "ls", "exit_code": 0, "status": "completed"}
    done = [{"type": "item.completed", "item": {"id": f"item_{n}", **item}} for n in range(2)]
    path = append(log.with_name("codex.jsonl"), {"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"})
    append(path, done[0])
    process = start(log.parent, "--follow", "--endpoint", receiver.url, "--store")
    arrived(receiver, 7)  # the finished command does not wait for the run's last id
    append(path, done[1], {"type": "turn.completed", "usage": {"input_tokens": 5, "output_tokens": 1}})
    wait_until(lambda: len(receiver.named("invoke_agent")) == 2, PATIENCE)
    stop(process)
    assert len(receiver.named("execute_tool")) == 3
    assert len({span.trace_id for span in receiver.spans}) == len(reports_of()) == 2


def test_the_output_may_not_be_followed(cli, log):
    assert "would be followed" in cli.run("export", log.parent, "-f", "-o", log.with_name("o"), status=2).stderr


def test_a_batch_that_met_a_500_is_tried_again_later(start, receiver, log):
    receiver.faults = [500, 500]
    process = start(log.parent, "--follow", "--endpoint", receiver.url)
    arrived(receiver, 6)
    assert "Delivered 6 spans" in stop(process)


def test_a_follower_outlives_a_failed_temporary_write(start, receiver, log):
    process = start(log.parent, "--follow", "--endpoint", receiver.url)
    arrived(receiver, 6)
    # The limit holds for the ledger too, and spans whose acknowledgement cannot be recorded are sent again.
    with closing(sqlite3.connect(home() / "ledger.db")) as ledger:
        wait_until(lambda: ledger.execute("SELECT 1 FROM checkpoints").fetchall(), PATIENCE)
    limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, limits[1]))
    finished_log(log.with_name("second.jsonl"))
    assert any(b"Cannot write to the temporary folder" in line for line in process.stderr)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
    arrived(receiver, 12)
    stop(process)


def test_a_large_folder_is_followed_by_what_the_system_reports(receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "SCAN_REST", 10**9)  # as if it were too large to scan again
    (transcript, part, work), stopped = claude_delegating(tmp_path / "logs"), Event()
    job = Job(Settings(), endpoint=configured(receiver.url), store=True)
    with ThreadPoolExecutor() as pool:
        following = pool.submit(follow, job, [str(transcript.parent)], stopped, print)
        try:
            wait_until(reports_of, PATIENCE)
            append(tmp_path / "ready" / part.relative_to(part.parents[1]), *work).parents[1].rename(part.parents[1])
            finished_log(tmp_path / "elsewhere" / "new.jsonl").parent.rename(transcript.with_name("moved"))
            wait_until(lambda: reports_of() == reports_of(transcript.parent), PATIENCE)
            shutil.rmtree(transcript.parent)
            wait_until(lambda: len(receiver.named("invoke_agent")) == 3, PATIENCE)  # what was held
        finally:
            stopped.set()
    assert not following.result().sent.problems("")
