import json
import os
import pty
import shutil
import subprocess

import pytest

from otel_agent_bridge.sources.reader import PARALLEL_FROM_BYTES
from tests.samples import FIXTURES
from tests.support import EXAMPLES, at, write_lines


def test_the_timeline(cli, tmp_path):
    bash, usage = {"toolCallId": "c", "toolName": "bash"}, {"input": 1200, "output": 340, "cost": 0.0087}
    log = write_lines(tmp_path / "log.jsonl", [
        {"at": at(0), "type": "agent_start"},
        {"at": at(0.12), "type": "turn_start", "turn": 1},
        *({"at": at(1.43 + n / 100), "type": "message_update"} for n in range(30)),
        {"at": at(2), "type": "message_end", "usage": usage},
        {"at": at(3.5), "type": "tool_execution_start", **bash, "command": "npm test"},
        {"at": at(5.8), "type": "tool_execution_end", **bash, "exitCode": 1},
        {"at": at(5.9), "type": "agent_end"},
    ])  # fmt: skip
    assert cli.run("replay", log).stdout.splitlines() == [
        "00.000 agent_start",
        "00.120 turn_start #1",
        "01.430 message_update       assistant (30 updates)",
        "02.000 message_end          1,200 in, 340 out, $0.0087",
        "03.500 tool_execution_start bash npm test",
        "05.800 tool_execution_end   bash exit 1 2300ms  command_failed",
        "05.900 agent_end            failed",
    ]


def test_the_report_leads_with_the_failure(cli):
    lines = cli.run("view", EXAMPLES / "timeout.jsonl").stdout.splitlines()
    assert lines[:3] == [
        "✗ failed: timeout",
        "  Before     00:01.630 tool_execution_start bash pytest tests/integration",
        "  Failure    02:01.630 tool_execution_end bash error 2m 00s  timeout (turn 1)",
    ]
    assert "  Next step  Raise the time limit, or find out why that step is slow." in lines[:7]


def test_a_terminal_gets_colour_and_a_pipe_does_not(cli):
    ours, theirs = pty.openpty()
    cli.start("view", EXAMPLES / "timeout.jsonl", stdout=theirs, env={"TERM": "xterm"}).wait()
    assert b"\x1b[1;31m" in os.read(ours, 200)
    assert "\x1b" not in cli.run("view", EXAMPLES / "timeout.jsonl").stdout


def test_a_narrow_terminal_loses_figures_before_the_prompt(cli):
    ours, theirs = pty.openpty()
    cli.start("list", EXAMPLES / "success.jsonl", stdout=theirs, env={"TERM": "xterm", "COLUMNS": "80"}).wait()
    shown = os.read(ours, 4096)
    assert (b"PROMPT" in shown, b"COST" in shown, b"TOKENS" in shown) == (True, True, False)


@pytest.mark.parametrize("command", ["list", "stats", "stats --json", "view", "replay"])
def test_lists_of_stored_runs_obey_the_settings_in_force(cli, tmp_path, command):
    plan = {"timestamp": at(10**7), "traceId": "t", "stepId": "s"}
    log = write_lines(tmp_path / "log.jsonl", [
        {**plan, "eventType": "agent_started", "inputSummary": "Falcon's prompt"},
        {**plan, "eventType": "step_fallback"},
        {**plan, "eventType": "tool_failed", "toolName": "find", "inputSummary": "Falcon's query", "durationMs": 10**7},
        {**plan, "eventType": "agent_finished", "status": "failed"},
    ])  # fmt: skip
    cli.run("export", EXAMPLES, log)
    (settings := tmp_path / "settings.toml").write_text('masking.patterns = ["Falcon"]')
    assert "Falcon" in cli.run(*command.split()).stdout
    assert "Falcon" not in cli.run(*command.split(), "--content", "none").stdout
    assert "Falcon" not in cli.run(*command.split(), "--settings", settings).stdout


@pytest.mark.parametrize(("command", "option", "start"), [("view", "--html", "<!doctype"), ("evalset", "-o", '{"')])
def test_a_dash_is_standard_output(cli, command, option, start):
    assert cli.run(command, EXAMPLES / "timeout.jsonl", option, "-").stdout.lower().startswith(start)


@pytest.mark.parametrize("command", ["view", "replay"])
def test_picking_among_several_runs(cli, command):
    listed = cli.run(command, EXAMPLES)
    assert (len(listed.stdout.splitlines()), "--last or --failed" in listed.stderr) == (11, True)
    first_id = listed.stdout.splitlines()[1].split()[0]
    for choice, name in (
        (["--last"], "plan-retry-fallback"),
        (["--last", "--failed"], "context-overflow"),
        ([first_id], "success"),
    ):
        assert cli.run(command, EXAMPLES, *choice).stdout == cli.run(command, EXAMPLES / f"{name}.jsonl").stdout


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("false-success", [], 0),
        ("false-success", ["--fail-on", "false_success"], 1),
        ("false-success", ["--json", "--fail-on", "timeout,contradicted"], 1),
        ("false-success", ["--fail-on", "timeout", "failed"], 1),
        ("success", ["--strict", "--fail-on", "false_success"], 0),
        ("success", ["--fail-on", "flaky"], 2),
    ],
)
def test_fail_on(cli, name, options, status):
    cli.run("view", EXAMPLES / f"{name}.jsonl", *options, status=status)


def test_a_gate_with_nothing_to_judge_does_not_pass(cli):
    assert "no run for --fail-on to judge" in cli.run("view", "--fail-on", "failed", status=1).stderr


def test_strict_applies_to_logs_span_files_and_the_store(cli, tmp_path):
    edit = {"toolName": "edit", "path": "cart.py"}
    events = [
        {"type": "tool_execution_start", **edit},
        {"type": "tool_execution_end", **edit},
        {"type": "agent_end", "text": "Done."},
    ]
    log = write_lines(tmp_path / "log.jsonl", [{"at": at(n), **event} for n, event in enumerate(events)])
    cli.run("export", log, "-o", tmp_path / "spans.jsonl", "--store")
    for source in ([log], [tmp_path / "spans.jsonl"], []):
        cli.run("view", *source, "--fail-on", "false_success")
        cli.run("view", *source, "--fail-on", "false_success", "--strict", status=1)


def test_the_same_logs_give_the_same_bytes_anywhere_and_on_any_number_of_cores(cli, tmp_path):
    for name in ("a", "b"):
        shutil.copytree(FIXTURES, tmp_path / name)  # which keeps the times of the files
    shutil.copytree(EXAMPLES, tmp_path / "a", dirs_exist_ok=True)
    (tmp_path / "a" / "ballast").write_bytes(b"x" * PARALLEL_FROM_BYTES)
    cli.run("export", tmp_path / "a", "-o", tmp_path / "two", "--jobs", "2")
    cli.run("export", EXAMPLES, tmp_path / "b", "-o", tmp_path / "one", "--jobs", "1", env={"TZ": "Asia/Tokyo"})
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes() != b""


def test_a_log_is_never_overwritten_by_its_own_spans(cli, tmp_path):
    log = shutil.copy(EXAMPLES / "success.jsonl", tmp_path)
    cli.run("export", log, "-o", log, status=2)
    assert (tmp_path / "success.jsonl").read_bytes() == (EXAMPLES / "success.jsonl").read_bytes()


def test_standard_input_and_named_pipes(cli):
    log = EXAMPLES / "success.jsonl"
    assert (
        cli.reports("-", stdin=log.read_bytes())
        == cli.reports("/dev/stdin", stdin=log.read_bytes())
        == cli.reports(log)
    )


def test_an_agents_folder_is_read_only_when_named(cli, scratch_home):
    assert "There are no pi logs" in cli.run("list", "pi", status=1).stderr
    shutil.copytree(FIXTURES / "pi", scratch_home / ".pi" / "agent" / "sessions" / "--srv--")
    assert cli.reports() == []
    assert cli.reports("pi") == cli.reports(FIXTURES / "pi")


def test_a_stream_beside_its_rollout_counts_once(cli):
    rollout = FIXTURES / "codex" / "fail_fix_pass.jsonl"
    assert cli.reports(FIXTURES / "codex" / "streams" / "fail_fix_pass.jsonl", rollout) == cli.reports(rollout)


def test_settings(cli, tmp_path):
    settings = tmp_path / "settings.toml"
    settings.write_text(
        '[prices."claude-*"]\ninput = 0\noutput = 1e6\n[masking]\npatterns = ["cart"]\n', encoding="utf-8-sig"
    )
    (run,) = cli.reports(EXAMPLES / "success.jsonl", "--settings", settings)
    assert (run["cost_usd"], "cart" in json.dumps(run)) == (run["tokens"]["output"], False)
    settings.write_text("[masking]\npattern = []\n")
    assert "masking.pattern" in cli.run("view", "--settings", settings, status=2).stderr
    no_content = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT": "no_content"}
    assert cli.reports(EXAMPLES / "success.jsonl", env=no_content)[0]["prompt"] is None


def test_evalset_puts_the_most_frequent_failure_first(cli, tmp_path):
    def failing(second, command):
        call = {"runId": str(second), "toolName": "bash", "command": command, "exitCode": 1}
        return [
            {"at": at(second), "type": "tool_execution_end", **call},
            {"at": at(second), "runId": str(second), "type": "agent_end"},
        ]

    commands = ("cargo test", "cd api && npm run test -- a.js", "CI=1 npm run test -- b.js")
    log = write_lines(
        tmp_path / "log.jsonl", [event for n, command in enumerate(commands) for event in failing(n, command)]
    )
    cases = [json.loads(line) for line in cli.run("evalset", log, EXAMPLES / "success.jsonl").stdout.splitlines()]
    assert [(case["signature"], case["signature_runs"], case["checks"]) for case in cases] == [
        ("command_failed / npm run test", 2, [commands[2]]),
        ("command_failed / npm run test", 2, [commands[1]]),
        ("command_failed / cargo test", 1, [commands[0]]),
    ]


@pytest.mark.parametrize(("suffix", "magic"), [("gz", b"\x1f\x8b"), ("zst", b"\x28\xb5")])
@pytest.mark.parametrize("source", [EXAMPLES / "timeout.jsonl", "-"])
def test_a_file_is_compressed_as_its_name_says(cli, tmp_path, suffix, magic, source):
    log, written = EXAMPLES / "timeout.jsonl", tmp_path / f"spans.jsonl.{suffix}"
    cli.run("export", source, "-o", written, stdin=log.read_bytes())
    assert written.read_bytes().startswith(magic)
    assert cli.reports(written) == cli.reports(log)


def test_diff(cli):
    runs = EXAMPLES / "command-failed.jsonl", EXAMPLES / "recovery.jsonl"
    pairs = json.loads(cli.run("diff", *runs, "--json").stdout)
    assert (pairs["status"], pairs["checks"], pairs["tools"]["edit"]) == (
        ["failed", "success"],
        {"pytest -q": ["failed", "passed"]},
        [1, 2],
    )
    assert cli.run("diff", *pairs["run_id"], "--in", EXAMPLES).stdout == cli.run("diff", *runs).stdout
    assert "holds 10 runs" in cli.run("diff", EXAMPLES, runs[0], status=2).stderr


def test_diff_fits_a_narrow_terminal(cli, tmp_path):
    edit = {"toolName": "edit", "path": "/srv/" + "deep/" * 20 + "cart.py"}
    events = [{"at": at(n), "type": f"tool_execution_{end}", **edit} for n, end in enumerate(["start", "end"])]
    log, (ours, theirs) = write_lines(tmp_path / "log.jsonl", events), pty.openpty()
    rerun = EXAMPLES / "permission-blocked.jsonl"
    cli.start("diff", log, rerun, stdout=theirs, env={"TERM": "xterm", "COLUMNS": "80"}).wait()
    shown = os.read(ours, 4096).decode()
    assert ("change\x1b" in shown, "/cart.py" in shown, "…\r" in shown) == (True, True, False)


def test_shell_completion(cli):
    asked = {"_AGENT_TRACE_COMPLETE": "bash_complete", "COMP_WORDS": "agent-trace rep", "COMP_CWORD": "1"}
    with cli.start(env=asked, stdout=subprocess.PIPE, text=True) as program:
        assert "replay" in program.stdout.read()


def test_a_stream_that_joins_its_exported_rollout_counts_once(cli, tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    shutil.copy(FIXTURES / "codex" / "fail_fix_pass.jsonl", folder / "rollout.jsonl")
    cli.run("export", folder)
    shutil.copy(FIXTURES / "codex" / "streams" / "fail_fix_pass.jsonl", folder / "stream.jsonl")
    cli.run("export", folder)
    assert cli.reports() == cli.reports(folder / "rollout.jsonl")
