"""What stands: which pass clears which failure, and which edit makes which check stale."""

import pytest

from otel_agent_bridge.diagnosis import Diagnosis
from otel_agent_bridge.diagnosis.table import MAX_CHECKS
from otel_agent_bridge.settings import Settings
from tests.diagnosis.runs import bash, concluded, edit, tool, write

FAILURE = "FAILED tests/test_cart.py::test_total\n1 failed, 11 passed in 1s"


def table(*nodes, **fields):
    return [(check.command, check.result, check.fresh) for check in concluded(*nodes, **fields).checks]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("pytest -q", "python -m pytest -x -v"),
        ("pytest tests/test_cart.py::test_total", "pytest tests/test_cart.py"),
        ("pytest tests/unit/test_cart.py", "pytest tests/unit"),
        ("pytest -k total", "pytest --tb short"),
        ("pytest tests/test_cart.py", "make test"),
        ("python -m unittest", "pytest tests/"),
        ("go test ./cart -run TestTotal", "go test ./... -run 'TestTotal|TestTax'"),
        ("go test -race ./cart/...", "go test ./..."),
        ("cd /shop/api && go test .", "cd /shop && go test ./..."),
        ("go build ./...", "go test ./..."),
        ("cargo test -p core", "cargo test --workspace"),
        ("npm test", "pnpm run test"),
        ("cd apps/web && pnpm test", "pnpm --filter @shop/web test"),
        ("pnpm test", "node_modules/.bin/vitest run"),
        ("npx eslint src/cart.ts", "npm run lint"),
        ("npm run check", "npm run check"),
        ("./gradlew test --tests CartTest", "./gradlew test"),
        ("mvn -Dtest=CartTest test", "mvn verify"),
        ("./gradlew :app:testDebugUnitTest", "./gradlew test"),
        ("npx vitest run", "pnpm turbo run test"),
        ("dotnet test --filter Cart", "dotnet test"),
    ],
)
def test_a_pass_clears_what_it_covers(failed, passed):
    assert [result for _, result, _ in table(bash(failed, 1), bash(passed))] == ["passed"]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("pytest", "pytest tests/test_tax.py"),
        ("pytest", "pytest -k tax"),
        ("pytest", "pytest -x tests/test_tax.py"),
        ("npx vitest", "npx vitest --run tax"),
        ("npm test", "cd web && npm test"),
        ("./gradlew :app:test", "./gradlew :core:test"),
        ("pytest", "pytest --deselect tests/test_cart.py::test_total"),
        ("pytest tests/test_cart.py", "pytest tests/test_tax.py"),
        ("pytest", "ruff check"),
        ("pytest", "npm test"),
        ("go test ./...", "go test ./tax"),
        ("go test ./...", "go test -short ./..."),
        ("cargo test", "cargo check"),
        ("cd api && npm test", "cd web && npm test"),
        ("npm test", "npm test -- tax.test.ts"),
        ("npm run test:e2e", "npm test"),
        ("pnpm test", "pnpm --filter web test"),
        ("npx eslint .", "npx prettier --check ."),
        ("golangci-lint run", "make lint-docs"),
        ("npm run build", "node --check cart.js"),
    ],
)
def test_a_failure_outlasts_a_pass_of_something_else(failed, passed):
    assert table(bash(failed, 1, FAILURE), bash(passed)) == [(failed, "failed", True), (passed, "passed", True)]


@pytest.mark.parametrize(
    "later",
    [
        bash("python -c 'import cart; print(cart)'"),
        bash("pytest --help"),
        bash("pytest", 127, "pytest: command not found"),
        bash("git stash && pytest; git stash pop", 0, "12 passed in 1s"),
        bash("git checkout main && pytest; git checkout -", 0, "12 passed in 1s"),
        bash("pytest", None, "This command requires approval", failed=True),
    ],
)
def test_what_does_not_check_the_work_clears_nothing(later):
    assert table(bash("pytest", 1, FAILURE), later) == [("pytest", "failed", True)]


def test_a_formatter_clears_its_own_check():
    assert table(bash("black --check .", 1), bash("black .")) == []


def test_a_check_of_a_removed_file_is_dropped():
    assert table(write("test_idea.py"), bash("pytest test_idea.py", 1), bash("rm test_idea.py")) == []


def test_each_check_of_a_line_has_its_row():
    line = bash("ruff check | tail; cd api && pytest -q | tail", 0, f"All checks passed!\n{FAILURE}")
    assert table(line) == [("ruff check", "passed", True), ("cd api && pytest -q", "failed", True)]


def test_a_log_that_is_read_gives_the_result():
    assert table(bash("pytest > /tmp/t.log 2>&1 &"))[0][1] == "unknown"
    assert table(bash("pytest > /tmp/t.log 2>&1 &"), bash("tail /tmp/t.log", 0, FAILURE))[0][1] == "failed"


@pytest.mark.parametrize(
    ("command", "changes", "fresh"),
    [
        ("pytest", [edit("auth/verify_email.py")], False),
        ("pytest", [edit("temp_sensor.py")], False),
        ("pytest", [edit("pyproject.toml")], False),
        ("pytest", [edit("native/hash.c")], False),
        ("pytest", [edit("web/app.ts")], True),
        ("pytest", [edit(".github/workflows/ci.yml")], True),
        ("pytest", [edit("/tmp/try/a.py")], True),
        ("pytest", [edit("deploy/values.yaml")], True),
        ("pytest", [edit("tests/fixtures/cart.json")], False),
        ("pytest", [bash("gh pr view --json title > pr.json")], True),
        ("pytest", [write("idea.py"), bash("python idea.py")], True),
        ("pytest", [write("idea.py"), bash("rm idea.py")], True),
        ("pytest", [write("src/new.py")], False),
        ("pytest", [bash("rm src/cart.py")], False),
        ("pytest", [bash("ruff format .")], True),
        (
            "pytest",
            [write("/tmp/a.py", "p = Path('src/cart.py')\np.write_text(p.read_text().replace('a', 'b'))")],
            True,
        ),
        (
            "pytest",
            [
                write("/tmp/a.py", "p = Path('cart.py')\np.write_text(p.read_text().replace('a', 'b'))"),
                bash("python /tmp/a.py"),
            ],
            False,
        ),
        ("pytest tests/test_cart.py", [edit("tests/test_tax.py")], True),
        ("pytest tests/test_cart.py", [edit("tests/test_cart.py")], False),
        ("pytest tests/test_cart.py", [edit("tests/conftest.py")], False),
        ("pytest tests/unit", [edit("tests/unit/test_tax.py")], False),
        ("ruff check cart.py", [edit("tax.py")], True),
        ("cargo check", [edit("plots/draw.py")], True),
        ("go build ./...", [edit("cart/cart_test.go")], True),
        ("go vet ./...", [edit("cart/cart_test.go")], False),
        ("make test", [edit("web/app.ts")], False),
    ],
)
def test_an_edit_makes_stale_only_what_can_read_it(command, changes, fresh):
    assert table(bash(command), *changes, folder="/shop") == [(command, "passed", fresh)]


def test_a_tool_is_a_check_by_its_name():
    assert table(tool("run_tests", failed=True)) == [("run_tests", "failed", True)]


def test_the_table_is_bounded_and_keeps_its_failures():
    passes = [bash(f"pytest tests/test_{n}.py") for n in range(2 * MAX_CHECKS)]
    rows = table(bash("mypy", 1), *passes)
    assert (len(rows), rows[0]) == (MAX_CHECKS, ("mypy", "failed", True))


def test_an_earlier_runs_check_is_shown_only_when_the_verdict_cites_it():
    session = {"diagnosis": Diagnosis(Settings()), "session_id": "s"}
    concluded(edit(), bash("pytest"), **session)
    assert table(at=100, answer="Hello.", **session) == []
    assert table(at=200, answer="The tests pass.", **session) == [("pytest", "passed", True)]


def test_a_check_with_the_work_stashed_is_of_other_code():
    detour = [bash("git stash"), bash("pytest", 1, FAILURE), bash("git stash pop")]
    assert table(bash("pytest"), *detour) == [("pytest", "passed", True)]


def test_a_stash_that_only_makes_room_hides_no_check():
    calls = [bash("git stash"), bash("git rebase main"), bash("pytest", 1, FAILURE), bash("git stash pop")]
    assert table(*calls) == [("pytest", "failed", True)]


def test_the_last_of_two_runs_in_one_line_stands():
    line = bash("pytest; sed -i s/a/b/ cart.py; pytest", 0, f"{FAILURE}\n12 passed in 1s")
    assert table(line) == [("pytest", "passed", True)]
