"""How the agents inside ATIF files word their results, and what they say in the user's name."""

import pytest

from otel_agent_bridge.readers import atif
from tests.readers.support import assembled
from tests.readers.test_atif import ASK, calling, step, write

MAKE = {"command": "make"}
PROMPT = "(env) root@box:/app# "


def runs_of(tmp_path, *steps, agent="helper"):
    return assembled(atif, write(tmp_path / "t.json", ASK, *steps, agent=agent))


def calls_of(tmp_path, *steps, agent="helper"):
    [run] = runs_of(tmp_path, *steps, agent=agent)
    return run.tool_spans


def together(name, arguments, content):
    calls = [{"function_name": name, "arguments": each} for each in arguments]
    return step(tool_calls=calls, observation={"results": [{"content": content}]})


def typing(commands, screen):
    return together("bash_command", [{"keystrokes": f"{command}\n"} for command in commands], screen)


@pytest.mark.parametrize(
    ("agent", "tool", "content", "expected"),
    [
        ("claude-code", "Bash", "Exit code 1\nno\n\n[error] tool reported failure", (1, True, "no")),
        ("claude_code", "Bash", "Exit code 1\nno", (1, True, "no")),
        ("claude-code", "Bash", "no\n\n[error] tool reported failure", (None, True, "no")),
        ("claude-code", "Bash", "no\n\n[stdout]\nno\n[exit_code] 3", (3, True, "no")),
        ("claude-code", "Bash", "Exit code 1\n\n[stdout]\nExit code 1\n[metadata] {}", (0, False, "Exit code 1")),
        ("claude-code", "Bash", 'a\n\n[metadata] {"returnCodeInterpretation": "None"}', (None, False, "a")),
        ("codex", "shell", "just the output", (None, False, "just the output")),
        ("gemini-cli", "run_shell_command", "Output: a\n[truncated, 9 more]", (None, False, "a\n[truncated, 9 more]")),
        ("gemini-cli", "run_shell_command", "<exit_code>2</exit_code>\n<stderr>no</stderr>", (2, True, "no")),
        ("other", "run", '{"returncode": 2, "output": "no"}', (2, True, "no")),
        ("other", "bash", "<returncode>2</returncode>", (2, True, "<returncode>2</returncode>")),
        ("other", "bash", "no\nExit code: 2", (2, True, "no\nExit code: 2")),
        ("other", "bash", "a\nexit code 0\nb", (None, False, "a\nexit code 0\nb")),
    ],
)
def test_exit_code_failure_and_output(tmp_path, agent, tool, content, expected):
    [call] = calls_of(tmp_path, calling(tool, MAKE, content), agent=agent)
    assert (call.exit_code, call.failed, call.output) == expected


def test_a_flag_may_be_on_the_step(tmp_path):
    [call] = calls_of(
        tmp_path, calling("Bash", MAKE, "no") | {"extra": {"tool_result_is_error": True}}, agent="claude-code"
    )
    assert (call.exit_code, call.failed) == (None, True)


def test_joined_results_go_to_their_own_commands(tmp_path):
    joined = "<exit_code>1</exit_code>\n<stdout>a</stdout>\n\n<exit_code>0</exit_code>\n<stdout>b</stdout>"
    calls = calls_of(tmp_path, together("run_shell_command", [MAKE] * 2, joined), agent="gemini-cli")
    assert [(call.exit_code, call.output) for call in calls] == [(1, "a"), (0, "b")]
    calls = calls_of(tmp_path, together("run_shell_command", [MAKE] * 3, joined), agent="gemini-cli")
    assert [call.exit_code for call in calls] == [None] * 3


def test_a_notice_ends_a_background_command(tmp_path):
    started = calling("Bash", MAKE, 'Started\n\n[metadata] {"backgroundTaskId": "b1"}')
    notice = "<task-notification><task-id>b1</task-id><status>failed</status><summary>exit code 2</summary>"
    [call] = calls_of(tmp_path, started, {"source": "user", "message": notice}, agent="claude-code")
    assert (call.exit_code, call.unfinished) == (2, False)


def test_each_typed_command_gets_its_part_of_the_screen_without_its_echo(tmp_path):
    screen = (
        f"New Terminal Output:\n{PROMPT}cat > a <<E\n> FAILED\n> E\n{PROMPT}ma\nke\nno{PROMPT}echo hi\nhi\n{PROMPT}\n"
    )
    calls = calls_of(tmp_path, typing(["cat > a <<E\nFAILED\nE", "make", "echo hi"], screen))
    assert [(call.output, call.exit_code) for call in calls] == [("", None), ("no", None), ("hi", None)]


def test_a_later_screen_goes_to_the_command_that_was_still_running(tmp_path):
    first = typing(["make", "ls"], f"New Terminal Output:\n{PROMPT}make\none\n")
    later = typing([""], f"New Terminal Output:\ntwo\n{PROMPT}ls\na.c\n{PROMPT}")
    assert [call.output for call in calls_of(tmp_path, first, later)] == ["one\ntwo", "a.c", None]


def test_the_rest_of_an_echo_is_no_output(tmp_path):
    line = "print('this line is long, and the screen begins inside it: FAILED')"
    work = typing([f"python <<E\n{line}\nE"], f"Current Terminal Screen:\n{line[9:]}\n> E\nok\n{PROMPT}")
    assert calls_of(tmp_path, work)[0].output == "ok"


def test_a_screen_may_hold_old_work_or_have_scrolled(tmp_path):
    again = typing(["make"], f"Current Terminal Screen:\n{PROMPT}make\nold\n{PROMPT}make\nnew\n{PROMPT}")
    scrolled = typing(["make", "ls"], f"Current Terminal Screen:\nthe end\n{PROMPT}ls\na.c\n{PROMPT}")
    assert [call.output for call in calls_of(tmp_path, again, scrolled)] == ["new", "the end", "a.c"]


@pytest.mark.parametrize(
    ("message", "runs"),
    [
        ("", 1),
        ("<system-reminder>Mind the list.</system-reminder>", 1),
        ("This session is being continued from another.", 1),
        ("Warning: apply_patch was requested the wrong way.", 1),
        ("<system-reminder>a</system-reminder> Now test it <system-reminder>b</system-reminder>", 2),
        ("Warning: the page is blank. Fix it.", 2),
        ("Continue from where you left off.", 1),
        ("Continue from where you left off. Also rename it.", 2),
        ("[Image: source: a.png]", 1),
        ("[Image: source: a.png] Now fix the header.", 2),
    ],
)
def test_a_notice_is_no_prompt(tmp_path, message, runs):
    steps = calling("bash", MAKE), {"source": "user", "message": message}, step("Done.")
    assert len(runs_of(tmp_path, *steps)) == runs


def test_output_in_the_users_name_belongs_to_the_command(tmp_path):
    told = {"source": "user", "message": "<returncode>2</returncode>\n<output>no</output>"}
    [call] = calls_of(tmp_path, step("Let me see.\n```bash\nmake\n```"), told, step("It fails."))
    assert (call.command, call.exit_code) == ("make", 2)
