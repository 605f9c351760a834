import json

import pytest

from otel_agent_bridge.model.identity import completeness
from otel_agent_bridge.model.totals import totals
from otel_agent_bridge.readers.claude_code import stream as claude_code_stream
from otel_agent_bridge.readers.claude_code import transcript as claude_code
from tests.readers.claude_code_support import (
    CASES,
    calls_so_far,
    read_runs,
    streams,
    subagents,
    tokens,
    transcripts,
    write,
)


def lines_of(case):
    return [json.loads(text) for path in streams(case) for text in path.read_text().splitlines()]


def without(lines, *names):
    return [{name: value for name, value in line.items() if name not in names} for line in lines]


def outcome(run):
    exit_codes = [call.exit_code for call in run.tool_spans]
    ending = run.status, run.stop_reason, run.root_cause, run.final_answer
    return tokens(run), round(run.cost_usd, 8), exit_codes, totals(run).error_classes, ending


@pytest.fixture
def runs_of(tmp_path):
    return lambda lines: read_runs(claude_code_stream, write(tmp_path / "stream.jsonl", *lines))


@pytest.mark.parametrize("case", CASES)
def test_a_stream_is_the_same_run_as_its_transcript_and_the_poorer_copy(case, runs_of):
    on_disk = {run.run_id: run for run in read_runs(claude_code, *transcripts(case)) if not run.copied}
    streamed = {run.run_id: run for run in runs_of(lines_of(case))}
    assert streamed.keys() == on_disk.keys()
    for run_id, run in streamed.items():
        assert outcome(run) == outcome(on_disk[run_id])
        assert completeness(run) < completeness(on_disk[run_id])


@pytest.mark.parametrize("case", CASES)
def test_a_finished_call_never_changes_as_the_stream_goes_on(case):
    lines = streams(case)[0].read_bytes().splitlines(keepends=True)
    final = calls_so_far(claude_code_stream, lines)
    assert final
    for written in range(1, len(lines)):
        assert calls_so_far(claude_code_stream, lines[:written]).items() <= final.items()


def test_tokens_and_the_logged_cost_go_on_one_total(runs_of):
    (run,) = runs_of(lines_of("success"))
    (total,) = [call for call in run.model_spans if call.usage]
    assert (total.total_only, total.cost_source, total.context_window) == (True, "logged", 200_000)


def test_partial_messages_give_each_call_its_own_tokens(runs_of):
    (run,) = runs_of(lines_of("partial_messages"))
    assert [(call.usage.output, call.finish_reason) for call in run.model_spans] == [(47, "tool_use"), (54, "end_turn")]


def test_a_subagent_is_nested_under_its_call(runs_of):
    (run,) = runs_of(lines_of("subagent"))
    (agent,) = subagents(run)
    assert (agent.parent_id, agent.result) == (run.tool_spans[0].id, "2 tests ran, both pass.")


def test_a_killed_stream_keeps_the_counts_that_it_had(runs_of):
    (run,) = runs_of(lines_of("success")[:-1])
    assert (run.status, tokens(run)) == ("incomplete", (3380, 2, 2000, 1150))


@pytest.mark.parametrize("missing", [["timestamp", "written_at"], ["timestamp"]])
def test_a_stream_with_no_times_has_no_durations(runs_of, missing):
    (run,) = runs_of(without(lines_of("success"), *missing))
    assert {node.duration_ms for node in run.model_spans + run.tool_spans} == {run.duration_ms} == {None}
    assert (run.status, tokens(run)[1]) == ("success", 101)


def test_with_no_time_at_its_start_only_the_first_response_has_no_duration(runs_of):
    (run,) = runs_of(without(lines_of("success"), "written_at"))
    assert [call.duration_ms is None for call in run.model_spans if not call.total_only] == [True, False]


@pytest.mark.parametrize("missing", [[], ["modelUsage"]])
def test_older_results_count_each_prompt_of_a_session_once(runs_of, missing):
    lines = [line | {"session_id": "one"} for line in lines_of("forked")]
    runs = runs_of(without(lines, "model_usage_since_last_result", *missing))
    assert [tokens(run)[1] for run in runs] == [101, 129]
    assert [run.cost_usd for run in runs] == pytest.approx([0.0075675, 0.0112575])


def test_a_result_alone_is_a_run(runs_of):
    (run,) = runs_of(lines_of("success")[-1:])
    assert (run.final_answer, tokens(run)[1], run.duration_ms) == ("Both tests pass.", 101, None)


def test_a_result_that_reports_a_crash_fails_the_run(runs_of):
    crash = {"subtype": "error_during_execution", "is_error": True, "errors": ["Out of memory"], "result": None}
    *lines, last = lines_of("success")
    (run,) = runs_of([*lines, last | crash])
    assert (run.status, run.root.error_message) == ("failed", "Out of memory")


@pytest.mark.parametrize(
    "other",
    [
        {"type": "system", "subtype": "init", "session_id": "s", "apiKeySource": "env", "model": "GPT-5"},
        {"type": "system", "subtype": "init", "session_id": "s", "tools": [], "qwen_code_version": "1"},
        {"type": "assistant", "session_id": "s", "parent_tool_use_id": None, "message": {"model": "qwen3"}},
        {"type": "result", "session_id": "s", "subtype": "success", "result": "Done"},
    ],
)
def test_streams_that_imitate_this_one_are_not_recognised(other):
    assert not claude_code_stream.recognises(other)


def test_partial_messages_cut_anywhere_leave_no_span_that_the_whole_run_lacks(runs_of):
    lines = lines_of("partial_messages")
    (whole,) = runs_of(lines)
    first_response = [line["type"] for line in lines].index("assistant")
    for last in range(first_response, len(lines)):
        (run,) = runs_of(lines[: last + 1])
        assert {node.id for node in run.nodes} <= {node.id for node in whole.nodes}
        assert tokens(run)[0] in (660, 3380)


def test_a_denial_needs_no_known_wording(runs_of):
    block = {"type": "tool_result", "tool_use_id": "c1", "content": "Not on Fridays", "is_error": True}
    lines = [
        lines_of("success")[0],
        {"type": "system", "subtype": "permission_denied", "tool_use_id": "c1"},
        {"type": "user", "message": {"content": [block]}},
    ]
    assert [call.error_class for call in runs_of(lines)[0].tool_spans] == ["permission_blocked"]
