"""A log that has grown costs only its new part, and gives what reading all of it would."""

import pytest

from otel_agent_bridge.files.log import Log
from otel_agent_bridge.settings import Price, Settings, home
from tests.delivery.exports import export
from tests.delivery.logs import PiSession, append, claude_delegating, claude_line, event, lines
from tests.samples import FIXTURES
from tests.support import at, reports_of


def codex_turn(number):
    def line(second, **payload):
        return {"timestamp": at(10 * number + second), "type": "event_msg", "payload": payload}

    counts = {"last_token_usage": {"input_tokens": 7}, "total_token_usage": {"input_tokens": 7 * number + 7}}
    context = {"timestamp": at(0), "type": "turn_context", "payload": {"model": "gpt-5"}}
    header = {"timestamp": at(0), "type": "session_meta", "payload": {"id": "thread", "cwd": "/srv/shop"}}
    return [
        *[header] * (number == 0),
        line(0, type="task_started", turn_id=f"{number:036x}"),
        *[context] * (number == 0),
        line(1, type="user_message", message=f"Task {number}"),
        line(2, type="agent_message", message="Here."),
        line(3, type="token_count", info=counts),
        line(4, type="task_complete"),
    ]


def claude_turn(number):
    answer = claude_line(10 * number + 1, f"a{number}", "assistant", [{"type": "text", "text": "Here."}])
    return [claude_line(10 * number, f"u{number}", "user", f"Task {number}"), answer]


def gemini_turn(number):
    asked = {"id": f"u{number}", "type": "user", "timestamp": at(10 * number), "content": f"Task {number}"}
    answer = {"id": f"a{number}", "type": "gemini", "timestamp": at(10 * number + 1), "content": "Here."}
    return [*[{"sessionId": "chat", "projectHash": "p"}] * (number == 0), asked, answer]


def pi_turn(number):
    session = PiSession()
    session.count = 4 * number
    return [*[session.header()] * (number == 0), *session.run()]


def event_turn(number, run_id=None):
    kinds = "agent_start", "message_end", "agent_end"
    return [event(10 * number + second, kind, runId=run_id, text="Here.") for second, kind in enumerate(kinds)]


def named_event_turn(number):
    return event_turn(number, f"run-{number}")


@pytest.fixture
def lines_read(monkeypatch):
    counts, records = [], Log.records

    def counting(*arguments, **options):
        for record in records(*arguments, **options):
            counts.append(1)
            yield record

    monkeypatch.setattr(Log, "records", counting)
    return counts


@pytest.mark.parametrize("turn", [claude_turn, codex_turn, pi_turn, gemini_turn, event_turn, named_event_turn])
def test_only_the_end_of_a_grown_log_is_read(receiver, tmp_path, lines_read, turn):
    log = append(tmp_path / "log.jsonl", *(line for number in range(200) for line in turn(number)))
    export(log, to=receiver, store=True)
    for number in 200, 201:
        lines_read.clear()
        assert export(append(log, *turn(number)), to=receiver, store=True).stored == 1
        assert len(lines_read) <= 4 * len(turn(number))
    assert reports_of() == reports_of(receiver.saved(tmp_path / "sent.jsonl")) == reports_of(log)


def test_an_event_file_is_read_only_with_those_that_share_a_run(tmp_path, lines_read):
    for number in range(50):
        append(tmp_path / f"{number}.jsonl", *named_event_turn(number)[: 2 if number == 7 else 3])
    export(tmp_path)
    append(tmp_path / "late.jsonl", named_event_turn(7)[2])
    lines_read.clear()
    export(tmp_path)
    assert len(lines_read) == 3
    assert reports_of() == reports_of(tmp_path)


def checked_then_claimed(secret=""):
    """Two runs' lines, then those of a third whose claim rests on the first's failed check."""
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": f"pytest tests/test_cart.py {secret}"}}
    result = {
        "type": "tool_result",
        "tool_use_id": "t1",
        "is_error": True,
        "content": f"Exit code 1\n1 failed {secret}",
    }
    first = [
        claude_line(0, "u", "user", f"Run the cart tests {secret}", cwd=f"/srv/cart/{secret}"),
        *(claude_line(1, "c", "assistant", [call]), claude_line(2, "r", "user", [result])),
        claude_line(3, "a", "assistant", [{"type": "text", "text": "One fails."}]),
    ]
    third = claude_turn(2)
    third[1]["message"]["content"][0]["text"] = "All tests pass."
    return [*first, *claude_turn(1)], third


def test_a_claim_is_held_against_a_check_from_before_the_checkpoint(tmp_path):
    earlier, later = checked_then_claimed()
    export(log := append(tmp_path / "log.jsonl", *earlier))
    assert export(append(log, *later)).resumed == 1
    assert reports_of()[-1]["claim"]["verdict"] == "contradicted"
    assert reports_of() == reports_of(log)


@pytest.mark.parametrize("content", ["summary", "none"])
def test_checkpoints_hold_no_more_text_than_the_runs(receiver, tmp_path, content):
    secret = "ghp_" + "a1B2" * 9
    append(tmp_path / "claude.jsonl", *checked_then_claimed(secret)[0])
    begun = {"toolName": "bash", "command": f"pytest tests/test_cart.py {secret}", "toolCallId": secret}
    append(
        tmp_path / "events.jsonl",
        event(0, "agent_start", text=secret, model=secret),
        event(1, "tool_execution_start", **begun),
    )
    export(tmp_path, to=receiver, store=True, settings=Settings(content=content))
    kept = b"".join(path.read_bytes() for path in home().iterdir())
    assert secret.encode() not in kept
    assert (b"test_cart" in kept) == (content != "none")


def test_a_log_that_was_written_over_is_read_from_its_start(tmp_path):
    export(log := append(tmp_path / "log.jsonl", *claude_turn(1), *claude_turn(2)))
    log.write_bytes(lines(*(line for number in (3, 4, 5) for line in claude_turn(number))))
    assert (export(log).resumed, len(reports_of())) == (0, 5)


def test_a_subagents_late_work_reaches_a_run_from_before_the_checkpoint(tmp_path):
    transcript, part, work = claude_delegating(tmp_path)
    result = claude_line(2, "r", "user", [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Started"}])
    export(append(transcript, result, *claude_turn(1), *claude_turn(2)).parent)
    for line in work:
        append(part, line)
        export(tmp_path)
        assert reports_of() == reports_of(transcript)


def test_new_prices_bring_stored_runs_up_to_date(tmp_path):
    append(tmp_path / "log.jsonl", *claude_turn(0), *claude_turn(1))
    export(tmp_path)
    export(tmp_path, settings=Settings(prices={"claude-*": Price(1e6, 0)}))
    assert [run["cost_usd"] for run in reports_of()] == [100, 100]


def test_picking_one_run_does_not_pass_its_log_off_as_exported(tmp_path):
    log = append(tmp_path / "log.jsonl", *claude_turn(0), *claude_turn(1))
    export(tmp_path, reports_of(log)[0]["run_id"])
    export(tmp_path)
    assert reports_of() == reports_of(log)


def test_a_link_leads_to_no_file_that_was_only_stored(receiver):
    first, second = sorted((FIXTURES / "codex" / "streams").glob("resumed_*"))
    export(first)
    export(second, to=receiver, store=True)
    assert len(receiver.named("invoke_agent")) == 1


def test_a_log_that_an_editor_replaced_is_read_from_its_start(tmp_path):
    export(log := append(tmp_path / "log.jsonl", *claude_turn(1), *claude_turn(2)))
    (edited := tmp_path / "edited").write_bytes(log.read_bytes().replace(b"Task 1", b"Task 9"))
    export(append(edited.replace(log), *claude_turn(3)))
    assert reports_of()[0]["prompt"] == "Task 9"


def test_pruning_other_runs_keeps_a_sessions_evidence(cli, tmp_path):
    def run(number, *work, answer):
        steps = ("agent_start", {"text": "Fix it"}), *work, ("agent_end", {"text": answer})
        return [
            event(10 * number + second, kind, runId=None, sessionId="s", **fields)
            for second, (kind, fields) in enumerate(steps)
        ]

    bash = {"toolName": "bash", "command": "pytest"}
    check = ("tool_execution_start", bash), ("tool_execution_end", {**bash, "exitCode": 0, "output": "3 passed"})
    export(log := append(tmp_path / "log.jsonl", *run(0, *check, answer="Done."), *run(1, answer="Yes.")))
    export(append(tmp_path / "old.jsonl", {"at": "2001-01-01T00:00:00Z", "type": "agent_start"}))
    assert "Deleted 1 of 3" in cli.run("prune", "--older-than", "2002-01-01").stderr
    assert export(append(log, *run(2, answer="All tests pass."))).resumed == 1
    assert reports_of()[-1]["claim"]["verdict"] == "supported"


@pytest.mark.parametrize("at_first", [None, 2])
def test_an_open_runs_text_goes_with_keep_days(receiver, tmp_path, at_first):
    log = append(tmp_path / "log.jsonl", {"at": "2001-01-01T00:00:00Z", "type": "agent_start", "text": "Old words"})
    for days in at_first, 2:
        export(log, to=receiver, store=True, settings=Settings(keep_days=days))
    assert not any(b"Old words" in path.read_bytes() for path in home().iterdir())
