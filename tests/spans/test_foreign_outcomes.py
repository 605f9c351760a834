"""What other programs' spans say of a tool's result and of a run's end."""

import pytest

from otel_agent_bridge import read
from tests.spans.test_foreign import agent, chat, hex_ids, recorded, tool
from tests.support import write_lines


def run_of(tmp_path, tree):
    [run] = read(write_lines(tmp_path / "spans.json", [hex_ids(recorded(*tree))]))
    return run


def raising(name):
    return "loop!", {"error.type": name}


@pytest.mark.parametrize("name", ["MaxTurnsExceeded", "langgraph.errors.GraphRecursionError", "UsageLimitExceeded"])
def test_out_of_turns_is_incomplete(tmp_path, name):
    run = run_of(tmp_path, agent(chat(5), raising(name)))
    assert (run.status, run.stop_reason, run.root_cause) == ("incomplete", "max_turns", None)


@pytest.mark.parametrize(
    "work",
    [
        (raising("MaxTurnsExceeded"), chat(5)),
        (chat(5), tool("ask", raising("MaxTurnsExceeded"))),
        (chat(5), raising("RecursionError")),
    ],
)
def test_other_errors_are_not_the_runs_limit(tmp_path, work):
    assert run_of(tmp_path, agent(*work)).stop_reason != "max_turns"


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"gen_ai.tool.call.result": '{"isError": true}'}, ("tool_error", None)),
        ({"is_error": True}, ("tool_error", None)),
        ({"gen_ai.tool.call.result": '{"status": "sent"}'}, (None, None)),
        ({"full_command": "make", "gen_ai.tool.call.result": "no\nexit code 2"}, ("command_failed", 2)),
        ({"full_command": "make", "gen_ai.tool.call.result": '{"exit_code": 0, "stdout": "ok"}'}, (None, 0)),
    ],
)
def test_a_result_tells_of_its_own_failure(tmp_path, attributes, expected):
    name, usual = tool("call")
    [call] = run_of(tmp_path, agent((name, usual | attributes))).tool_spans
    assert (call.error_class, call.exit_code) == expected
