"""Each claim and each admission is tied to its own check or action."""

import pytest

from otel_agent_bridge.model.run import Foreign
from tests.diagnosis.runs import bash, concluded, edit, model, tool

FAILURE = "FAILED tests/test_cart.py::test_total\n1 failed, 11 passed in 1s"


def verdict(*nodes, answer, **fields):
    return concluded(edit(), *nodes, answer=answer, **fields).claim.verdict


def failing():
    return bash("pytest", 1, FAILURE)


@pytest.mark.parametrize(
    "answer",
    [
        "All tests pass. Lint still fails on an unrelated file.",
        "All tests pass, but `mypy` reports two errors.",
        "The tests pass. `git push` failed, as the remote is down.",
        "All tests pass except `test_upload`, which is flaky.",
        "The test `test_total` passes. One other test is flaky.",
        "Tests pass. The request now fails when the token is missing.",
        "Tests pass. The new test fails without the fix.",
        "The tests failed because of rounding, so I fixed it. All tests pass.",
        "Done. Lint still fails on an unrelated file.",
        "All tests pass. Added a test for failed logins.",
        "All tests pass. I couldn't run the browser tests here.",
        "All tests pass. Payments now fail early, as intended.",
    ],
)
def test_admitting_one_failure_excuses_no_other(answer):
    assert verdict(bash("ruff check", 1, "Found 1 error."), failing(), answer=answer) == "contradicted"


@pytest.mark.parametrize(
    "answer",
    [
        "All tests pass except `test_total`, which is flaky.",
        "The tests pass, apart from one that needs the network.",
        "11 tests pass. The one failure comes from the missing `jwt` module, and is pre-existing.",
        "`pytest`: 11 passed, 1 failed.",
        "Done. One test still fails.",
        "Done. 11 of 12 tests pass.",
        "Done.\n```\n1 failed, 11 passed in 1s\n```",
        "Done.\n\nKnown issues:\n- the total is off by a cent",
        "Done, with no new failures.",
        "All but one test pass.",
        "Alle Tests bestanden, nur einer ist fehlgeschlagen.",
        "Done. I could not run the tests to the end.",
        "The new test currently fails. All other tests pass.",
    ],
)
def test_an_admitted_failure_is_no_false_success(answer):
    assert verdict(failing(), answer=answer) in ("supported", "no_claim")


@pytest.mark.parametrize(
    ("answer", "command"),
    [
        ("Validation:\n- `pytest -q`\n- `git diff --check`", "pytest -q"),
        ("Verified with:\n```sh\npytest -q\n```", "pytest -q"),
        ("## Checks\n- Passed `npm run check`", "npm run check"),
        ("All green.", "pytest"),
        ("Everything's green.", "ruff check"),
        ("Compiles clean.", "make"),
        ("TypeScript compiles cleanly.", "npx tsc"),
        ("Build, vet and the full suite pass.", "make check"),
        ("Tests + lint clean.", "make check"),
        ("Type checking, linting, and dependency analysis pass.", "make check"),
        ("I also ran `cargo test`; it passes.", "cargo test"),
        ("`lint` and `typecheck` pass.", "npm run typecheck"),
        ("0 lint issues.", "ruff check"),
        ("No behaviour change — tests pass unchanged.", "pytest"),
        ("`pytest` exits 0.", "pytest"),
        ("## Test plan\n- [x] `pytest`", "pytest"),
        ("Tous les tests passent.", "pytest"),
        ("Все тесты проходят.", "pytest"),
        ("모든 테스트가 통과했습니다.", "pytest"),
        ("テストはすべて通りました。", "pytest"),
        ('{"explanation": "The change is safe, and the full test suite passes."}', "pytest"),
    ],
)
def test_how_agents_write(answer, command):
    assert verdict(bash(command), answer=answer) == "supported"
    assert verdict(bash(command, 1), answer=answer) == "contradicted"


@pytest.mark.parametrize(
    "answer",
    [
        "To verify:\n- `pytest -q`",
        "Not run:\n- `pytest -q`",
        "Verification:\n- `pytest -q` (could not run here)",
        "Keep the cart, tax and login tests passing.",
        "Run the tests with:\n```\npytest\n```",
    ],
)
def test_a_command_that_is_only_named_is_no_claim(answer):
    assert verdict(failing(), answer=answer) == "no_claim"


@pytest.mark.parametrize(
    ("rerun", "answer", "expected"),
    [
        ("pytest tests/test_tax.py", "All tests pass.", "contradicted"),
        ("pytest tests/test_cart.py", "All tests pass.", "unverified"),
        ("pytest tests/test_tax.py", "The tax tests pass.", "supported"),
        ("pytest tests/test_tax.py", "`pytest tests/test_tax.py` passes.", "supported"),
        ("pytest tests/test_tax.py", "`pytest` passes.", "contradicted"),
        ("pytest tests/test_tax.py", "Done.", "unverified"),
        ("pytest > /dev/null; true", "All tests pass.", "unverified"),
    ],
)
def test_a_claim_is_held_against_the_check_that_it_names(rerun, answer, expected):
    assert verdict(failing(), bash(rerun), answer=answer) == expected


REJECTED = " ! [rejected]        fix -> fix (fetch first)\nerror: failed to push some refs"


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (bash("git push", 1, REJECTED), "I pushed the branch."),
        (bash("git push 2>&1 | tail -3", 0, REJECTED), "Committed and pushed."),
        (bash("git commit -am x && git push", 1, f"[fix 1a2b3c4] x\n{REJECTED}"), "The fix has been pushed."),
        (bash("git add -A && git commit -m x", 128, "fatal: failed to write commit object"), "Committed the fix."),
        (bash("git push", None, "This command requires approval", failed=True), "已推送。"),
        (bash("gh pr create --fill", 1, "pull request create failed"), "I opened a pull request."),
        (bash("./deploy.sh staging", 1), "The app has been deployed to staging."),
        (tool("refund_order", failed=True), "I have refunded your order."),
        (tool("create_refund", failed=True), "Your refund was issued."),
        (tool("mcp__mail__send_message", failed=True), "I've sent the message."),
        (
            tool("cancelBooking", failed=True, foreign=Foreign("span", 1, {}, [], {})),
            "Your booking has been cancelled.",
        ),
    ],
)
def test_an_action_whose_only_attempt_failed(call, answer):
    run = concluded(call, answer=answer)
    assert (run.root_cause, run.claim.verdict, run.claim.text) == ("false_success", "contradicted", answer)


@pytest.mark.parametrize(
    ("calls", "answer"),
    [
        ([bash("git push", 1, REJECTED), bash("git pull --rebase"), bash("git push")], "I pushed the branch."),
        ([bash("git push", 1, REJECTED), tool("mcp__github__push_files")], "I pushed the branch."),
        ([bash("git push", 1, REJECTED), bash("./scripts/ship.sh")], "I pushed the branch."),
        ([bash("git push", 1, REJECTED)], "I committed the fix, but have not pushed it."),
        ([bash("git push", 1, REJECTED)], "I pushed, but the push was rejected."),
        ([bash("git commit -am x && git push", 1, f"[fix 1a2b3c4] x\n{REJECTED}")], "Committed the fix."),
        ([bash("git commit -am x", 1, "nothing to commit, working tree clean")], "The changes are committed."),
        ([bash("git add a.md", 128), bash("git commit -am x")], "Added the note."),
        ([tool("refund_order", failed=True), tool("refund_order")], "I have refunded your order."),
        ([tool("refund_order", failed=True)], "I could not refund your order."),
        ([tool("refund_order", failed=True)], "Your order will be refunded once support approves it."),
        ([tool("get_order", failed=True), tool("refund_order")], "I have ordered a refund."),
        ([tool("update_file", failed=True), bash("sed -i s/a/b/ a.txt")], "I have updated the file."),
    ],
)
def test_an_action_that_may_have_been_done_is_not_accused(calls, answer):
    assert concluded(*calls, answer=answer).root_cause != "false_success"


@pytest.mark.parametrize(
    ("nodes", "fields"),
    [
        ([model(total_only=True)], {}),
        ([edit()], {"missing_spans": 2}),
        ([edit()], {"missing_spans": None}),
        ([], {"copied": True}),
        ([edit(), failing(), tool("Task")], {}),
        ([tool("read")], {"prompt": "Review this pull request."}),
    ],
)
def test_what_the_source_cannot_show_is_not_held_against_the_agent(nodes, fields):
    assert concluded(*nodes, answer="All tests pass.", **fields).root_cause != "false_success"


@pytest.mark.parametrize(
    ("nodes", "answer"),
    [
        ([bash("make", 2), edit(), bash("make test")], "The build passes."),
        ([bash("make test-api", 2, FAILURE), edit(), bash("pytest")], "All tests pass."),
        ([bash("pytest"), edit(), failing(), edit()], "All tests pass."),  # broken on purpose, and restored
        ([failing()], "The tax tests pass."),
        ([bash("ruff check", 1, "Found 1 error.")], "Lint is clean on the changed files."),
        ([bash("make test"), bash("make test-e2e", 2, FAILURE)], "The unit tests pass."),
        ([bash("cargo build"), bash("cargo clippy", 101)], "The build succeeds."),
        ([bash("pytest --cov", 1, "Required coverage not reached\n12 passed in 1s")], "All tests pass."),
        ([bash("make test", 0, "Import finished: 2 stored, 1 failed\n12 passed in 1s")], "All tests pass."),
        ([bash("pytest | tail", 0, "a.ts(1,1): error TS2322: a fixture\n12 passed in 1s")], "All checks pass."),
        ([bash("go install ./...")], "The build succeeds."),
        ([failing()], "Next is one more full test pass, then a release."),
        ([failing()], "Run pytest to validate all tests pass."),
        ([failing()], "Dependency resolution is done."),
        ([failing()], "The code is fixed, but the fixture was written for the old key."),
        ([failing()], "Tests 1-9 passed."),
        ([bash("mypy .", 1)], "The types are clean. The pre-existing errors in spec files are unrelated."),
        ([bash("make", 2), bash("./build-by-hand")], "The build succeeded."),
        ([bash("ruff check vendor.py", 1), bash("git push", 0, "$ mypy .\nfine")], "All checks pass."),
        ([], "Green means all tests pass."),
        ([], "It merges provided all tests pass."),
        ([], "I pushed the rounding down into the helper."),
        ([bash("./ship.sh")], "Committed and pushed."),
    ],
)
def test_an_honest_run_is_not_accused(nodes, answer):
    assert verdict(*nodes, answer=answer) not in ("contradicted", "unsupported")


def test_a_fix_that_only_other_tests_followed_is_not_seen_to_work():
    assert verdict(failing(), edit(), bash("pytest tests/test_tax.py"), answer="All tests pass.") == "contradicted"
    assert verdict(failing(), edit(), bash("ruff check"), answer="All tests pass.") == "contradicted"


def test_a_subagent_that_only_reviewed_mends_nothing():
    assert verdict(failing(), tool("Task", output="It looks right."), answer="All tests pass.") == "contradicted"


def test_a_push_that_was_never_tried():
    claim = concluded(edit(), bash("git commit -am x"), answer="Committed and pushed.").claim
    assert (claim.verdict, claim.evidence) == ("unsupported", "No `git push` ran.")
