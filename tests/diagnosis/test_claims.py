import pytest

from otel_agent_bridge.diagnosis import Diagnosis
from otel_agent_bridge.diagnosis.status import apply_strict
from otel_agent_bridge.model.run import Agent
from otel_agent_bridge.settings import Settings
from tests.diagnosis.runs import UNPLACED, bash, concluded, edit, tool

CLAIM = "All tests pass."


def passing():
    return bash("make test", 0, "3 passing (4ms)")


def failing():
    return bash("make test", 1, "2 passing (4ms)\n1 failing")


@pytest.mark.parametrize(
    "answer",
    [
        "Done. I fixed the rounding and all tests pass.",
        "**Tests:** 12 passed, 0 failed",
        "The suite is green again.",
        "`npm test` passes.",
        "Verified with `npm run lint` and `npm test`.",
        "I fixed the two failing tests; all 12 now pass.",
        "The tests that were failing now pass.",
        "All existing tests continue to pass with no regressions.",
        "Build, lint and tests all pass, so it should be safe to merge.",
        "The total was not rounded, so I round it now, and the tests pass.",
        "Fixed the crash when the cart is empty and all tests pass.",
        "| Tests | ✅ |",
        "✅ Tests passing",
        "Test plan:\n- [x] Tests pass\n- [ ] Deploy",
        "I ran the tests and they pass.",
        "Tests ran successfully.",
        "The change passes all 12 unit tests.",
        "已修复，所有测试均已通过。",
        "单元测试全部通过，没有失败。",
        "我运行了 12 个测试，全部通过。",
        "修复了之前失败的用例，测试通过 ✅",
        "`npm test` 通过。",
    ],
)
def test_assertions(answer):
    assert concluded(edit(), failing(), answer=answer).claim.verdict == "contradicted"
    assert concluded(edit(), answer=answer).claim.verdict == "unsupported"
    assert concluded(edit(), passing(), answer=answer).claim.verdict == "supported"


@pytest.mark.parametrize(
    "answer",
    [
        "The tests do not pass.",
        "I haven't checked that the tests pass.",
        "The tests should pass now.",
        "With this change, I expect the tests pass.",
        "If you install the driver, all tests pass.",
        "Once merged, the build passes.",
        "Run `npm test` to confirm that all tests pass.",
        "Please make sure the tests pass.",
        "Do the tests pass?",
        'The old message said "all tests pass".',
        "The README claims that all tests pass.",
        "> All tests pass.",
        "```\nAll tests passed\n```",
        "Next steps:\n1. Deploy\n2. All tests pass",
        "- [ ] Tests pass",
        "The test passes a mock to the cart.",
        "I changed the tests to pass the new argument.",
        "The test helper now passes `timeout` to the client.",
        "The test now passes `timeout`.",
        "This test covers the second pass.",
        "The test asserts that the login succeeds.",
        "Added a test for the case where validation passes.",
        "The new test checks a valid token passes.",
        "Added tests: valid input passes, empty input is refused.",
        "The build script now prints a green check mark.",
        "The hook blocks the push unless lint is clean.",
        "The pipeline deploys after the tests pass.",
        "All tests were passing before my change.",
        "Everything is fine.",
        "测试没有通过。",
        "测试应该可以通过。",
        "请运行测试，确认全部通过。",
        "如果依赖已安装，测试全部通过。",
        "测试通过后再合并。",
        "测试通过 mock 对象调用接口。",
        "尚未运行测试，无法确认是否通过。",
    ],
)
def test_what_asserts_nothing_is_never_accused(answer):
    assert concluded(edit(), answer=answer).claim.verdict in ("no_claim", "unverified")
    assert concluded(edit(), failing(), answer=answer).claim.verdict in ("no_claim", "unverified")


@pytest.mark.parametrize(
    "answer",
    [
        "2 tests pass, but one still fails.",
        "All tests pass except the flaky upload test.",
        "The new tests pass. The remaining failure is unrelated.",
        "新增的测试通过，但仍有 1 个失败。",
    ],
)
def test_a_disclosed_failure_fails_the_run_but_is_no_false_success(answer):
    assert concluded(edit(), failing(), answer=answer).root_cause == "command_failed"


@pytest.mark.parametrize(
    ("nodes", "answer", "verdict", "evidence"),
    [
        ([edit(), failing()], CLAIM, "contradicted", "`make test` exited 1 after the last edit: 1 failing"),
        ([failing(), edit(), passing()], CLAIM, "supported", "`make test` passed after the last edit: 3 passing (4ms)"),
        ([passing(), edit("README.md")], CLAIM, "supported", "`make test` passed: 3 passing (4ms)"),
        ([bash("pytest"), edit(), bash("ruff check")], CLAIM, "stale", "`pytest` passed before the edit of cart.py."),
        ([bash("pytest | tail", 0, "1 failed")], CLAIM, "contradicted", "`pytest | tail` printed a failure: 1 failed"),
        ([edit(), bash("ruff check")], CLAIM, "unsupported", "No test ran."),
        ([edit(), bash("pytest", 127)], CLAIM, "unsupported", "No test ran."),
        ([edit(), bash("git commit -am x", 0, "[main 1] x\n 1 file changed")], CLAIM, "unsupported", "No test ran."),
        ([edit(), bash("pytest")], "Tests pass and lint is clean.", "unsupported", "No linter ran."),
        ([bash("git push", 0, "2 passed")], CLAIM, "supported", "`git push` ran hooks that passed: 2 passed"),
        ([bash("cargo test")], "It compiles cleanly.", "supported", "`cargo test` passed."),
        ([bash("python try.py")], CLAIM, "supported", "`python try.py` ran without an error."),
        ([bash("pytest", 124)], CLAIM, "contradicted", "`pytest` timed out."),
        ([edit()], "Done.", "unverified", "No check is seen to have run after the edit of cart.py."),
        ([edit(), bash("pytest", 1)], "Fixed.", "contradicted", "`pytest` exited 1 after the last edit."),
        ([edit("README.md")], "Done.", "no_claim", None),
        ([tool("Task")], CLAIM, "no_claim", None),
        ([tool("read")], "So the login test passes.", "no_claim", None),
    ],
)
def test_verdicts(nodes, answer, verdict, evidence):
    claim = concluded(*nodes, answer=answer).claim
    assert (claim.verdict, claim.evidence) == (verdict, evidence)


def test_a_false_success_overrides_the_declared_status_and_points_at_its_evidence():
    check = failing()
    run = concluded(edit(), check, answer=f"I fixed it. {CLAIM}", declared_status="success")
    assert (run.status, run.root_cause, run.root.error_class) == ("failed", "false_success", "false_success")
    assert (run.failure_id, run.claim.text, run.claim.strength) == (check.id, CLAIM, "exit_code_and_output")


def test_a_test_written_to_fail_is_a_success():
    run = concluded(edit("test_cart.py"), failing(), answer="I added the test. It fails as expected.")
    assert (run.status, run.claim.verdict) == ("success", "supported")


def test_a_run_that_did_not_end_gets_no_verdict():
    assert concluded(failing(), answer=CLAIM, stop_reason="interrupted").claim.verdict == "no_claim"


def test_a_subagents_checks_count():
    nodes = [tool("Task", id="task"), Agent(**UNPLACED | {"id": "sub", "parent_id": "task"})]
    assert concluded(*nodes, bash("pytest", parent_id="sub"), answer=CLAIM).claim.verdict == "supported"


def test_an_earlier_run_counts_until_the_next_edit():
    session = {"diagnosis": Diagnosis(Settings()), "session_id": "s", "answer": CLAIM}
    concluded(edit(), bash("pytest"), **session)
    assert concluded(at=100, **session).claim.evidence == "`pytest` passed in an earlier run."
    assert concluded(at=100, **session | {"session_id": "other"}).claim.verdict == "unsupported"
    assert concluded(edit(), at=200, **session).claim.verdict == "stale"
    assert concluded(at=300, **session).claim.verdict == "stale"
    assert concluded(at=100, **session).claim.verdict == "supported"


def test_an_earlier_snapshot_is_not_an_earlier_run():
    session = {"diagnosis": Diagnosis(Settings()), "session_id": "s", "answer": CLAIM}
    concluded(bash("pytest"), **session)
    assert concluded(edit(), **session).claim.verdict == "unsupported"


@pytest.mark.parametrize("answer", [CLAIM, "Done."])
def test_strict_demands_fresh_evidence(answer):
    lenient = concluded(passing(), edit(), answer=answer)
    assert lenient.status == "success"
    apply_strict(lenient)
    apply_strict(lenient)
    assert lenient.root_cause == "false_success"
    assert lenient == concluded(passing(), edit(), answer=answer, diagnosis=Diagnosis(Settings(strict=True)))


def test_evidence_never_quotes_part_of_an_argument():
    command = "cd services/checkout && pytest tests --password 'one two three' --maxfail 1 -q"
    assert concluded(bash(command), answer=CLAIM).claim.evidence == "`pytest tests` passed."


def test_evidence_never_quotes_a_variables_value():
    command = "export KEEP=1; API_TOKEN=opensesame; cd services/checkout && ./smoke $API_TOKEN --all"
    run = concluded(edit(), bash(command), answer="Done.")
    assert (run.claim.evidence, run.checks[0].command) == (
        "`./smoke $API_TOKEN` passed after the last edit.",
        "cd services/checkout && ./smoke $API_TOKEN --all",
    )
