import pytest

from otel_agent_bridge.diagnosis.outputs import key_lines
from otel_agent_bridge.settings import Settings
from tests.diagnosis.runs import bash, edit, examined, tool

COMMANDS = {
    "test": [
        "cd api && CI=1 timeout 60 uv run --with httpx python -m pytest -q",
        ".venv/bin/python3.12 -u -m unittest discover",
        "python manage.py test",
        "npx --yes jest --runInBand",
        "pnpm --filter web run test:unit",
        "yarn workspace web vitest run",
        "node --test",
        "cargo +nightly test -p core",
        "go test ./...",
        "./mvnw -q -pl core -e test",
        "./gradlew :app:testDebugUnitTest",
        "dotnet test Shop.sln",
        "bundle exec rspec",
        "php artisan test",
        "vendor/bin/phpunit",
        "MIX_ENV=test mix test",
        "make -C lib -k test",
        "ctest --output-on-failure",
        "docker compose -f dev.yml exec -T web pytest",
        "bash -lc 'mise run test:ci'",
        "bash scripts/run-tests.sh",
        "RUNNER=pytest; $RUNNER -q",
        "(cd web; npm test)",
        'out="$(pytest -q)"; echo "$out"',
        "echo `pytest`",
        "bash <<'SH'\ncd api\npytest\nSH",
        "cat > a.txt <<EOF && pytest\ntext\nEOF",
        "time (pytest)",
        "secret-vault exec --profile dev -- pytest",
        "corepack pnpm test",
        "node --run test",
        "dbt test --select orders",
        "./dev test",
        "pytest \\\n  -q",
    ],
    "build": ["npm run build", "make -j 8", "cmake --build out", "./gradlew assembleDebug"],
    "lint": ["ruff check .", "npx prettier --check .", "npm run format:check", "golangci-lint run"],
    "typecheck": ["mypy src", "pnpm check-types"],
    "build typecheck": ["npx tsc --noEmit", "mvn clean package -DskipTests", "gradle build -x test", "dotnet build"],
    "test build typecheck": ["mvn clean verify", "./gradlew build"],
    "test lint": ["npm run lint && npm test"],
    "": [
        "echo 'run pytest'",
        "git commit -m 'pytest; npm test'",
        "cat > notes.md <<'EOF'\nnpm test\nEOF",
        "pip install pytest",
        "npm install jest",
        "npm ci",
        "pytest --version",
        "ruff format .",
        "test -f a",
        "cat tests/test_cart.py",
        "make clean",
        "cat <<end\npytest\nend",
        "pytest -h",
        "make -n test",
        "ls || pytest",
        "if [ -f nothing ]; then pytest; fi",
        "check() { pytest; }",
        "echo '$(pytest)'",
        "# pytest",
        "python test_idea.py",
        "python verify_totals.py",
        "ssh build-host pytest",
    ],
}


@pytest.mark.parametrize(("kinds", "command"), [(k, c) for k, commands in COMMANDS.items() for c in commands])
def test_commands_are_known_through_their_wrappers(kinds, command):
    assert examined(bash(command)).checks == tuple(kinds.split())


# A command, the end of its output when it passes, and when it fails.
SUMMARIES = [
    ("pytest", "==== 4 passed, 1 xfailed in 0.1s ====", "==== 1 failed, 3 passed in 0.1s ===="),
    ("pytest -q", "4 passed in 0.1s", "2 errors in 0.1s"),
    ("python -m unittest", "Ran 2 tests in 0.1s\n\nOK", "Ran 2 tests in 0.1s\n\nFAILED (errors=1)"),
    ("npx jest", "Tests:       4 passed, 4 total", "Tests:       1 failed, 3 passed, 4 total"),
    ("npx vitest run", "  Tests  4 passed (4)", "  Tests  \x1b[31m1 failed\x1b[39m | 3 passed (4)"),
    ("npx mocha", "  4 passing (9ms)", "  3 passing (9ms)\n  1 failing\n"),
    ("node --test", "# pass 4\n# fail 0", "# pass 3\n# fail 1"),
    ("bun test", " 4 pass\n 0 fail", " 3 pass\n 1 fail"),
    ("go test ./...", "ok  \tshop/cart\t0.1s", "FAIL\tshop/cart\t0.1s\nok  \tshop/tax\t0.1s"),
    ("cargo test", "test result: ok. 0 passed; 0 failed", "test result: FAILED. 3 passed; 1 failed"),
    ("mvn test", "[INFO] Tests run: 4, Failures: 0, Errors: 0", "[ERROR] Tests run: 4, Failures: 0, Errors: 1"),
    ("mvn -q test", "[INFO] BUILD SUCCESS", "[INFO] BUILD FAILURE"),
    ("./gradlew test", "BUILD SUCCESSFUL in 3s", "4 tests completed, 1 failed"),
    ("dotnet test", "Passed!  - Failed:     0, Passed:     4", "Failed!  - Failed:     1, Passed:     3"),
    ("dotnet test", "已通过! - 失败:     0，通过:     4", "失败!  - 失败:     1，通过:     3"),
    ("rspec", "4 examples, 0 failures", "4 examples, 1 failure"),
    ("phpunit", "OK (4 tests, 9 assertions)", "FAILURES!\r\nTests: 4"),
    ("mix test", "4 tests, 0 failures", "4 tests, 1 failure"),
    ("ctest", "100% tests passed, 0 tests failed out of 4", "75% tests passed, 1 tests failed out of 4"),
    ("npx tsc", "", "a.ts(1,1): error TS2322: no"),
    ("npx eslint .", "✖ 2 problems (0 errors, 2 warnings)", "✖ 2 problems (1 error, 1 warning)"),
    ("dotnet build", "Build succeeded.\n    0 Error(s)", "A.cs(1,1): error CS1002: ; expected"),
    ("dbt test", "Done. PASS=9 WARN=0 ERROR=0 SKIP=0 TOTAL=9", "Done. PASS=7 WARN=0 ERROR=2 SKIP=0 TOTAL=9"),
    ("mise run test", "[test] ok  \tshop/cart\t0.1s", "[test] FAIL\tshop/cart\t0.1s"),
    ("turbo run test", "web:test:  4 pass\nweb:test:  0 fail", "web:test:  3 pass\nweb:test:  1 fail"),
    ("go vet ./...", "", "cart/cart.go:9:2: unreachable code"),
    ("go test ./...", "PASS", 'cart/cart.go:4:2: "time" imported and not used'),
    ("npx vitest run", "FAIL: a line that a test logs\n Tests  4 passed (4)", " FAIL  cart.test.ts > total"),
    ("dotnet build", "    0 Error(s)", "    2 Error(s)"),
    ("npx oxlint", "Found 2 warnings and 0 errors.", "Found 0 warnings and 2 errors."),
    ("make", "cc -o a a.c", "make: *** [a] Error 1"),
]


@pytest.mark.parametrize("hider", ["2>&1 | tail -5", "|| true"])
@pytest.mark.parametrize(("command", "good", "bad"), SUMMARIES)
def test_output_tells_what_the_exit_code_hides(command, good, bad, hider):
    passing, failing = (examined(bash(f"{command} {hider}", 0, output)) for output in (good, bad))
    assert (passing.failed_checks, passing.check_strength) == ((), "output")
    assert failing.failed_checks
    assert failing.error_class is None


@pytest.mark.parametrize(
    ("call", "checks", "failed", "strength"),
    [
        (bash("pytest", 0, "2 passed in 1s"), "test", "", "exit_code_and_output"),
        (bash("pytest", 0, "FAIL: as a test printed\n2 passed in 1s"), "test", "", "exit_code_and_output"),
        (bash("npm test", 0, "Tests: 1 failed, 1 total"), "test", "test", "output"),
        (bash("npm test", None, None, failed=True), "test", "test", "exit_code"),
        (bash("npm test", None, None), "test", "", "exit_code"),
        (bash("pytest | head -1", 0, "collecting"), "test", "", None),
        (bash("pytest", 127, "sh: pytest: command not found"), "", "", None),
        (bash("ruff check && pytest", 1, "Found 2 errors."), "lint", "lint", "exit_code_and_output"),
        (bash("ruff check && pytest", 1, "1 failed in 1s"), "test lint", "test", "exit_code_and_output"),
        (bash("pytest && git push", 1, "2 passed in 1s\nrejected"), "test", "", "output"),
        (
            bash("git commit -m x", 0, "2 passed in 1s\n$ tsc --noEmit\n[main 1] x"),
            "test typecheck",
            "",
            "exit_code_and_output",
        ),
        (bash("./go.sh", 1, "1 failed in 1s"), "test", "test", "exit_code_and_output"),
        (bash("cat README.md", 0, "1 failed in 1s"), "", "", None),
        (bash("cat ci.log", 0, "1 failed in 1s"), "", "", None),
        (bash("pytest; git diff", 0, "1 failed in 1s\n" + "+ a line\n" * 9000), "test", "test", "output"),
        (bash("make test", 0, "a\n" * 9000 + "1 failed, 2 passed in 1s\n" + "b\n" * 9000), "test", "test", "output"),
        (bash("set -o pipefail; pytest | tail -1", 1, ""), "test", "test", "exit_code"),
        (bash("set -e\nruff check\necho fine", 0, "fine"), "lint", "", "exit_code"),
        (bash("go build ./... && go test ./... | tail", 0, "FAIL\tshop\t1s"), "test build typecheck", "test", "output"),
        (bash("make && ls out/app", 2, "ls: out/app: No such file or directory"), "", "", None),
        (bash("test -d x || pytest", 0, "2 passed in 1s"), "test", "", "output"),
        (bash("pytest &", 0, ""), "test", "", None),
        (tool("run_tests", failed=True), "test", "test", "exit_code"),
        (tool("run_tests", failed=True, output="Tool run_tests not found"), "", "", None),
        (tool("get_test_drive"), "", "", None),
    ],
)
def test_results(call, checks, failed, strength):
    examined(call)
    assert (" ".join(call.checks), " ".join(call.failed_checks), call.check_strength) == (checks, failed, strength)


def test_users_name_their_own_checks():
    own = Settings(checks={"test": ("./gate", "acme * prove"), "lint": ("tidy",)})
    assert examined(bash("cd a && X=1 ./gate --all"), own).checks == ("test",)
    assert examined(bash("acme -v prove"), own).checks == ("test",)
    assert examined(tool("tidy"), own).checks == ("lint",)
    assert examined(bash("./gateway"), own).checks == ()


@pytest.mark.parametrize(
    ("command", "files", "changes_code"),
    [
        ("sed -i 's/a/b/' a.py b.py", "a.py b.py", True),
        ("sed -i '' -e 's/a/b/' a.py", "a.py", True),
        ("perl -0pi -e 's/a/b/' a.py", "a.py", True),
        ("sed -n 1,5p a.py", "", False),
        ("cat > a.py <<'EOF'\nif a > b: pass\nEOF", "a.py", True),
        ("echo x | tee -a a.py", "a.py", True),
        ("echo '>' a.py", "", False),
        ("git mv a.py b.py", "a.py b.py", True),
        ("git restore a.py", "a.py", True),
        ("git checkout release/1.2", "", False),
        ("grep -l x -r . | xargs sed -i s/x/y/", "", True),
        ("apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.py\n*** End Patch\nEOF", "a.py", True),
        ("python - <<'EOF'\np = Path('a.py')\np.write_text(p.read_text().replace('a', 'b'))\nEOF", "a.py", True),
        ("echo x >> README.md", "README.md", False),
        ("rm try.py", "try.py", False),
        ("pytest > /tmp/out.txt 2>/dev/null", "", False),
        ("cd /tmp && echo x > a.py", "", False),
        ("cd api && echo x > a.py", "api/a.py", True),
        ("python edit_distance.py", "", False),
        ("git apply --cached fix.patch", "", False),
    ],
)
def test_shell_edits(command, files, changes_code):
    call = examined(bash(command))
    assert (" ".join(call.files), call.changes_code) == (files, changes_code)


def test_only_edits_of_code_that_succeed_count():
    paths = ["/tmp/shop/cart.py", "requirements.txt", "docs/conf.py", "CHANGELOG.md", "/tmp/try.py"]
    assert [examined(edit(path)).changes_code for path in paths] == [True, True, False, False, False]
    assert not examined(edit(failed=True)).changes_code


def test_key_lines():
    output = "collected 3\n\nE   assert 1 == 2\nnoise\nFAILED t.py::test_a\n=== 1 failed, 2 passed in 1s ===\nbye"
    assert key_lines(output, 1) == ["1 failed, 2 passed in 1s"]
    assert key_lines(output, 5) == ["E assert 1 == 2", "FAILED t.py::test_a", "1 failed, 2 passed in 1s"]
    assert key_lines("a\nb\nc", 2) == ["b", "c"]
