"""Codex's code-mode scripts, in the releases that log no item for what they run, and how a rollout may end."""

import json
import time

import pytest

from otel_agent_bridge.readers.codex import rollout, scripts
from tests.readers.support import assembled
from tests.readers.test_codex import answer, call, count, event, item, meta, turn, write

PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n-cmd: 'old'\n+cmd: 'new'\n*** End Patch"
RUN = 'const r = await tools.exec_command({cmd: "make test"}); '


def said(state, *prints):
    return [{"text": text} for text in (f"Script {state}\nWall time 1.0 seconds\nOutput:\n", *prints)]


def script(call_id, source, *prints, state="completed", during=()):
    started = item("custom_tool_call", call_id=call_id, name="exec", input=source)
    return [started, *during, item("custom_tool_call_output", call_id=call_id, output=said(state, *prints))]


def whole(output, **fields):
    return json.dumps({"wall_time_seconds": 1, "output": output, **fields})


def calls_of(tmp_path, *work):
    [run] = assembled(rollout, write(tmp_path / "r.jsonl", meta(0), *turn(1, "Go", *work)))
    return run.tool_spans


def commands_of(tmp_path, *work):
    return [(c.command, c.exit_code, c.output, c.unfinished) for c in calls_of(tmp_path, *work) if c.is_command]


@pytest.mark.parametrize("logged", [True, False])
def test_a_patch_in_a_script_changes_its_files_once(tmp_path, logged):
    told = [event("patch_apply_end", call_id="exec-1", success=True, changes={"cart.py": {}})] * logged
    work = script("s", f"const p = {json.dumps(PATCH)}; text(await tools.apply_patch(p))", "{}", during=told)
    assert [(c.name, c.files) for c in calls_of(tmp_path, *work)] == [("exec", ()), ("apply_patch", ("cart.py",))]


def test_a_script_that_failed_patched_nothing(tmp_path):
    [only] = calls_of(tmp_path, *script("s", f"await tools.apply_patch(`{PATCH}`)", "no such lines", state="failed"))
    assert (only.failed, only.files) == (True, ())


@pytest.mark.parametrize(
    ("source", "prints", "expected"),
    [
        (RUN + "text(r.output)", ["1 failed"], [("make test", None, "1 failed")]),
        (RUN + "text(r)", [whole("no", exit_code=2)], [("make test", 2, "no")]),
        (RUN + "text(`exit=${r.exit_code}`)", ["exit=2"], [("make test", 2, "exit=2")]),
        (RUN + "text(r.output)", ["exit=0"], [("make test", None, "exit=0")]),
        ("const cmd = 'echo \\'a\\''; tools.exec_command({cmd})", ["a"], [("echo 'a'", None, "a")]),
        (
            'const all = ["a", "b"]; all.map(cmd => tools.exec_command({cmd}))',
            [f"[{whole('x', exit_code=0)}, {whole('y', exit_code=1)}]"],
            [("a", 0, "x"), ("b", 1, "y")],
        ),
        (RUN + 'tools.exec_command({"cmd": "ls"})', ["x", "y"], [("make test", None, "x"), ("ls", None, "y")]),
        (RUN + 'tools.exec_command({"cmd": "ls"})', ["x y"], [("make test\nls", None, "x y")]),
        ('tools.exec_command({cmd: "go test " + name})', ["a"], [("go test ${rest}", None, "a")]),
        ('s.split(/"/); tools.exec_command({cmd: "make"})', ["a"], [("make", None, "a")]),
        ('// cmd: "rm"\ntext("cmd: \'rm\'"); tools.exec_command(other)', ["x"], []),
    ],
)
def test_commands_get_what_the_script_printed(tmp_path, source, prints, expected):
    assert [found[:3] for found in commands_of(tmp_path, *script("s", source, *prints))] == expected


@pytest.mark.parametrize("first", [whole("one\n", session_id=5), "one\n"])
def test_a_result_comes_through_a_poll_and_a_wait(tmp_path, first):
    poll = script("p", "text(await tools.write_stdin({session_id: 5}))", state="running with cell ID 3")
    still = call("w1", "wait", {"cell_id": "3"}, said("running with cell ID 3"))
    done = call("w2", "wait", {"cell_id": "3"}, said("completed", whole("two", exit_code=1)))
    assert commands_of(tmp_path, *script("s", RUN, first), *poll, *still, *done) == [
        ("make test", 1, "one\ntwo", False)
    ]


def test_a_late_item_ends_the_command_that_a_script_left_running(tmp_path):
    asked = event("item_completed", item={"type": "UserMessage", "content": []})
    late = {
        "type": "CommandExecution",
        "id": "exec-1",
        "command": "make test",
        "exit_code": 3,
        "aggregated_output": "ab",
    }
    work = [asked, *script("s", RUN, "a")]
    assert commands_of(tmp_path, *work) == [("make test", None, "a", True)]
    assert commands_of(tmp_path, *work, event("item_completed", item=late)) == [("make test", 3, "ab", False)]


def test_an_item_that_spells_its_command_differently_is_the_same_command(tmp_path):
    told = {"type": "CommandExecution", "id": "exec-1", "command": ["pwsh", "make test"], "exit_code": 0}
    work = script("s", RUN, "a", during=[event("item_completed", item=told)])
    assert [code for _, code, _, _ in commands_of(tmp_path, *work)] == [0]


def test_a_command_that_never_ends_keeps_its_polled_output(tmp_path):
    running = "Chunk ID: a\nProcess running with session ID 5\nOutput:\n"
    work = call("c", "exec_command", {"cmd": "serve"}, running + "a") + call(
        "p", "write_stdin", {"session_id": 5}, running + "b"
    )
    assert commands_of(tmp_path, *work) == [("serve", None, "ab", True)]


@pytest.mark.parametrize("reason", ["SandboxDenied {", "Codex(Sandbox(Denied {", 'Rejected("not today'])
def test_a_long_refusal_is_a_refusal(tmp_path, reason):
    message = f"exec_command failed for `{'a ' * 500}`: {reason} {'b ' * 500}"
    direct, in_script = call("c", "exec_command", {"cmd": "a"}, message), script("s", RUN, message, state="failed")
    assert [c.error_class for c in calls_of(tmp_path, *direct, *in_script)] == ["permission_blocked"] * 2


def test_an_mcp_result_in_a_script_may_be_an_error(tmp_path):
    told = event("mcp_tool_call_end", call_id="exec-1", invocation={"tool": "pay"}, result={"Ok": {"isError": True}})
    calls = calls_of(tmp_path, *script("s", "await tools.pay({})", during=[told]))
    assert [(c.name, c.failed) for c in calls] == [("exec", False), ("pay", True)]


@pytest.mark.parametrize(
    ("ending", "growing", "stop_reason"),
    [
        ([event("agent_message", message="Done.", phase="final_answer")], False, "completed"),
        (answer("Done.", 5, 5), False, "completed"),
        ([event("agent_message", message="Done.", phase="final_answer")], True, "unfinished"),
        ([event("agent_message", message="Done.", phase="commentary"), count(5, 5)], False, "unfinished"),
        ([event("agent_message", message="Done.")], False, "unfinished"),
        ([*answer("Done.", 5, 5), event("user_message", message="And more")], False, "unfinished"),
    ],
)
def test_a_final_answer_ends_a_run_that_has_no_closing_line(tmp_path, ending, growing, stop_reason):
    [run] = assembled(rollout, write(tmp_path / "r.jsonl", meta(0), *turn(1, "Go")[:-1], *ending), growing=growing)
    assert (run.stop_reason, run.final_answer) == (stop_reason, "Done.")


@pytest.mark.parametrize("piece", ['"\\', "a = ['", "cmd: ", "a", 'a = ["b", ', " "])
def test_an_odd_script_is_read_in_linear_time(piece):
    began = time.process_time()
    scripts.work_in("tools.exec_command" + piece * 50_000)
    assert time.process_time() - began < 2
