"""What programs do: the tables that tell a check from any other command."""

from typing import NamedTuple

from otel_agent_bridge.diagnosis.patterns import words
from otel_agent_bridge.model.terms import CheckKind

Kinds = tuple[CheckKind, ...]

TEST: Kinds = ("test",)
BUILD: Kinds = ("build",)
LINT: Kinds = ("lint",)
TYPES: Kinds = ("typecheck",)
COMPILE: Kinds = ("build", "typecheck")
ANALYSE: Kinds = ("build", "lint", "typecheck")
EVERYTHING: Kinds = ("test", "build", "lint", "typecheck")


class Runner(NamedTuple):
    kinds: Kinds
    language: str  # "" for one that serves any


def _each(kinds: Kinds, names: str) -> dict[str, Kinds]:
    return {name.strip(): kinds for name in names.split(",")}


# By language: a program, alone or with its subcommand. The longest entry that fits wins.
_RUNNERS: dict[str, dict[Kinds, str]] = {
    "python": {
        TEST: """pytest, py.test, unittest, doctest, nose2, nosetests, behave, robot, trial, tox, nox, manage.py test,
            django test, django-admin test, setup.py test, hatch test""",
        BUILD: "build, uv build, poetry build, hatch build, setup.py build, setup.py build_ext, maturin develop",
        TYPES: "mypy, pyright, basedpyright, pyre, pytype, ty check, pyrefly check",
        LINT: """ruff, ruff check, ruff format --check, flake8, pylint, pyflakes, pycodestyle, bandit, black --check,
            isort --check, isort --check-only, lint-imports""",
        (): "ruff format, ruff rule, ruff clean",
    },
    "javascript": {
        TEST: """jest, vitest, mocha, ava, tap, jasmine, karma, playwright test, cypress run, wdio, node --test,
            tsx --test, bun test, deno test, ng test, react-scripts test, hardhat test, vscode-test""",
        BUILD: """vite build, astro build, nuxt build, webpack, rollup, esbuild, tsup, parcel build, bun build,
            react-scripts build""",
        COMPILE: "tsc, tsgo, vue-tsc, next build, ng build, nest build",
        TYPES: "svelte-check, astro check, flow check, deno check, nuxi typecheck",
        LINT: """eslint, oxlint, biome check, biome lint, biome ci, stylelint, prettier --check, prettier -c, next lint,
            ng lint, deno lint, deno fmt --check, oxfmt --check, knip, xo""",
        (): "tsc --init, vitest list",
    },
    "go": {
        TEST: "go test, gotestsum, ginkgo",
        COMPILE: "go build",
        ANALYSE: "go vet",
        LINT: "golangci-lint, golangci-lint run, staticcheck, revive, govulncheck, gofmt -l, gofumpt -l",
        (): "golangci-lint fmt, golangci-lint version, golangci-lint linters, golangci-lint config",
    },
    "rust": {
        TEST: "cargo test, cargo t, cargo nextest, cargo llvm-cov, cargo tarpaulin, cargo insta test, wasm-pack test",
        COMPILE: "cargo build, cargo b, cargo check, cargo c, rustc",
        ANALYSE: "cargo clippy",
        LINT: "cargo fmt --check, rustfmt --check",
    },
    "jvm": {TEST: "lein test", COMPILE: "javac, kotlinc, scalac", LINT: "ktlint, detekt, checkstyle"},
    "dotnet": {
        TEST: "dotnet test, dotnet vstest, vstest.console, nunit3-console",
        COMPILE: "dotnet build, dotnet publish, dotnet msbuild, msbuild",
        LINT: "dotnet format --verify-no-changes",
    },
    "ruby": {
        TEST: "rspec, cucumber, rails test",
        TYPES: "srb tc, steep check",
        LINT: "rubocop, standardrb, brakeman",
    },
    "php": {
        TEST: "phpunit, pest, paratest, behat, codecept, artisan test",
        ("lint", "typecheck"): "phpstan, psalm",
        LINT: "phpcs, pint",
    },
    "beam": {
        TEST: "mix test, rebar3 eunit, rebar3 ct, gleam test",
        BUILD: "mix compile, rebar3 compile",
        COMPILE: "gleam build",
        TYPES: "mix dialyzer",
        LINT: "mix credo, mix format --check-formatted",
    },
    "c": {COMPILE: "gcc, g++, cc, c++, clang, clang++", LINT: "clang-tidy, cppcheck"},
    "swift": {TEST: "swift test", COMPILE: "swift build, swiftc", LINT: "swiftlint"},
    "dart": {
        TEST: "flutter test, dart test",
        COMPILE: "flutter build",
        ("lint", "typecheck"): "dart analyze, flutter analyze",
    },
    "shell": {LINT: "shellcheck"},
    "": {
        TEST: """ctest, meson test, zig test, zig build test, stack test, cabal test, dune test, dune runtest,
            forge test, bats, prove, busted, terraform test, invoke-pester""",
        BUILD: """sphinx-build, mkdocs build, docker build, docker buildx build, docker-compose build, podman build,
            cmake --build, meson compile, nix build, nix flake check, forge build, hugo, jekyll build,
            pdflatex, latexmk, dbt run""",
        COMPILE: "zig build, stack build, cabal build, dune build, lake build, gfortran, cobc",
        ("test", "build"): "dbt build",
        LINT: """markdownlint, markdownlint-cli2, hadolint, yamllint, actionlint, tflint, terraform validate, helm lint,
            luacheck""",
        ("lint", "typecheck"): "pre-commit run, prek run, lefthook run",
    },
}  # fmt: skip
RUNNERS = {
    name: Runner(kinds, language)
    for language, table in _RUNNERS.items()
    for kinds, names in table.items()
    for name in _each(kinds, names)
}
# They only parse. A failure is a failed build, and a pass backs nothing.
SYNTAX_CHECKS = _each(BUILD, "py_compile, compileall, node --check, node -c, bash -n, sh -n, zsh -n, ruby -c, php -l")
RUNNERS |= {name: Runner(kinds, "") for name, kinds in SYNTAX_CHECKS.items()}
# In these languages, tests that pass have compiled.
COMPILED = words("go rust jvm dotnet swift beam")

# They run the project's tasks, whose names tell what is checked. The kinds are what they do with no task named.
TASK_RUNNERS = {
    name: Runner(kinds, language)
    for kinds, language, names in (
        ((), "javascript", "npm pnpm yarn bun deno turbo nx lerna rush gulp grunt run-s run-p npm-run-all"),
        ((), "python", "invoke inv poe pdm hatch"),
        ((), "jvm", "mvn mvnw gradle gradlew sbt mill"),
        ((), "php", "composer"),
        ((), "beam", "mix"),
        ((), "", "moon just task mise mage pixi bazel bazelisk buck2 pants xtask fastlane"),
        (BUILD, "", "make gmake ninja ant"),
        (BUILD, "swift", "xcodebuild"),
        (TEST, "ruby", "rake"),
    )
    for name in names.split()
}

# A word in the name of a task, a script, a tool or an unknown program's subcommand.
TASK_WORDS: dict[str, Kinds] = {
    **_each(TEST, "test, tests, spec, specs, e2e, unittest, pytest, jest, vitest, runtests, coverage, cov, smoke"),
    **_each(BUILD, "build, compile, assemble, bundle"),
    **_each(LINT, "lint, linter, eslint, clippy, vet, ruff, biome, checkstyle, ktlint, detekt, spotbugs, rubocop"),
    **_each(TYPES, "typecheck, typechecks, types, type, tsc, mypy, pyright, typing"),
}
# Beside those, the name of a tool that runs a check holds only these.
TOOL_FILLERS = words("run execute exec runner all unit integration suite project code check tool")
# These name a task that checks, without saying what. Its output tells.
GENERAL_TASK_WORDS = words("check checks ci verify validate precommit preflight qa")
# A task whose name holds only these runs the project's usual checks of its kind.
PLAIN_TASK_WORDS = GENERAL_TASK_WORDS | words("""
    test tests lint build type types typecheck run all unit race coverage cov fix git commit push""")
# Tasks that concern the code's layout, and tasks that only prepare for a check.
STYLE_WORDS = words("format fmt prettier spotless style")
CHORE_WORDS = words("clean install setup generate gen update watch list create seed")
# Arguments of a task runner after which no task is named.
NOT_TASKS = words("add remove uninstall info view show why ls list init create outdated audit require help use link")
# Words that stand before a task's name.
TASK_PREFIXES = words("run run-script run-many task affected foreach workspaces recursive")
# Goals that compile and also run the tests, unless told to skip them.
LIFECYCLES = {"mvn": words("package install verify deploy"), "gradle": words("build check")}
SKIP_TESTS = ("-DskipTests", "-Dmaven.test.skip")

# They run the rest of the line. A wrapper that is not listed is still found, if what it runs is a known runner.
WRAPPERS = words("""
    sudo env time timeout gtimeout nice nohup stdbuf exec xargs xvfb-run caffeinate cross-env dotenv npx bunx pnpx
    uvx corepack rtk c8 nyc valgrind call""")
WRAPPING_SUBCOMMANDS = words("""
    uv:run poetry:run pipenv:run pipx:run rye:run conda:run mamba:run micromamba:run coverage:run bundle:exec
    npm:exec pnpm:exec pnpm:dlx yarn:exec yarn:dlx bun:x mise:exec mise:x asdf:exec rbenv:exec devbox:run
    nix:develop go:tool rtk:proxy rtk:test rtk:err rtk:summary composer:exec""")
# Its first argument names a container, and the rest is run there.
CONTAINERS = words("docker:exec docker:run podman:exec podman:run compose:exec compose:run kubectl:exec")
SHELLS = words("sh bash zsh dash pwsh powershell cmd")
INLINE_SHELL_OPTIONS = words("-c -lc -ec -ic -command /c")
INTERPRETERS = SHELLS | words("python py pypy node tsx ts-node bun deno ruby php perl elixir lua r rscript julia")
INLINE_SCRIPT_OPTIONS = words("-c -e -p -r --eval eval")

# The value of such an option is the folder to work in, the part of the project to check, or the tests to pick.
FOLDER_OPTIONS = words("-C --prefix --cwd --dir --directory")
TARGET_OPTIONS = words("--workspace --package -pl --project --manifest-path workspace")
FILTER_OPTIONS = words("""
    -k -m -t -g -R -run -skip --grep --tests --test --bin --example --select --models --testNamePattern --deselect
    --testPathPattern --testPathPatterns --test-name-pattern --ignore --exclude --only -Dtest --shard -e""")
# These mean a part of the project to some runners only.
OWN_TARGET_OPTIONS = {
    "pnpm": words("--filter -F"),
    "turbo": words("--filter -F"),
    "bun": words("--filter -F"),
    "npm": words("-w"),
    "cargo": words("-p"),
    "tsc": words("-p"),
}
# With one of these, a runner leaves some of its work out.
NARROWING_FLAGS = words("--lf --last-failed --onlyChanged --onlyFailures --changed --lib --doc -short --no-verify")
# With one of these, the same tests may come out otherwise.
MODE_FLAGS = words("-race --release --all-features --no-default-features --coverage --strict")
# As a target, these mean the whole project.
WHOLE_TARGETS = words(". tests test spec src run discover all")
# These take no value, so a plain word after one is a target.
PLAIN_FLAGS = words("-x -q -v -vv -s --run --release --quiet --verbose --")
# Other options whose value is the next word.
VALUE_OPTIONS = FOLDER_OPTIONS | TARGET_OPTIONS | FILTER_OPTIONS | words("""
    -F -f -p -I -o -c -tags --with --extra --group --python --from --filter --env --env-file --file --name --network
    --user --workdir --volume --exclude-task --config --rootdir --cov --junitxml --output --outfile --target
    --features --profiles-dir --reporter -coverprofile -timeout -scheme -destination -project
    -workspace""")  # fmt: skip
TASK_VALUE_OPTIONS = (VALUE_OPTIONS - words("-t --target -k -m -g -R -o -e")) | {"-x"}
WRAPPER_VALUE_OPTIONS = (VALUE_OPTIONS - {"-t", "-m"}) | words("-e -u -v -w -n")
# With one of these, a program only prints information.
NO_RUN_OPTIONS = words("""
    --version -version --help -h -help --collect-only --co --listTests --list --list-tests -list --dry-run
    --showConfig --print-config --fixtures --markers""")

# Exit status 1 is their way to say "no".
ANSWERING = words("grep egrep fgrep zgrep rg ag ack findstr diff cmp test [ [[ which type command pgrep pidof lsof")
ANSWERING_GIT = words("grep diff check-ignore merge-base show-ref config diff-index")
# Beside a check, a failed line is not put down to these.
NEVER_FAILING = words("echo printf head tail tee")
# They only show things, or set the shell up, so a failure of one is no failure of the task.
READ_ONLY = ANSWERING | words("""
    cd pushd popd pwd ls tree cat bat nl head tail less more wc sort uniq cut tr sed awk jq yq find fd echo printf
    stat file du df date sleep wait true false : export set unset source . ps basename dirname realpath whoami uname
    printenv exit xxd od hexdump strings free hostname readlink clear id column comm base64 md5sum sha256sum shasum
    nproc seq read c-c c-d q get-content get-childitem select-string select-object""")  # fmt: skip
READ_ONLY_GIT = ANSWERING_GIT | words("""
    status log show branch blame rev-parse rev-list ls-files ls-tree ls-remote remote describe reflog cat-file
    shortlog for-each-ref fetch""")
READ_ONLY_SUBCOMMANDS = words("list ls show view info get describe status logs ps inspect search doc env version diff")
# They move, install or arrange things, so running one tries nothing out.
CHORES = words("""
    tee mkdir rmdir rm cp mv ln touch chmod chown git gh kill pkill killall open patch apply_patch pip pip3 apt
    apt-get brew tar unzip zip gzip wget rsync mktemp trap""")
FORMATTERS = words("gofmt gofumpt goimports black isort prettier rustfmt clang-format oxfmt")
LOG_VIEWERS = words("cat tail head grep rg")
LOG_SUFFIXES = (".log", ".out", ".output")
# They try a running program out.
PROBES = words("curl http xh grpcurl java")
# Subcommands that try nothing out.
HOUSEKEEPING = NOT_TASKS | words("install i ci sync lock mod update upgrade clean restore pull deps venv")
# The commands that put other code in place for a while, and those that bring the work back.
DETOURS = {"git stash": ("git stash pop",), **dict.fromkeys(_CHECKOUTS := ("git checkout", "git switch"), _CHECKOUTS)}
# Git runs hooks for these, and a hook may run checks.
HOOKED = ("git commit", "git push")
# Answers report these, and their output tells how they went.
REPORTED_ACTIONS = (*HOOKED, "gh pr create")
# After one of these, the files may be other ones than a check saw.
GIT_SWITCHES = words("stash checkout switch rebase merge pull reset revert cherry-pick clean am")

# A tool with one of these in its name does work that the log does not show, and may run checks.
DELEGATING_TOOL_WORDS = words("task agent subagent delegate workflow codemode")
OPAQUE_TOOL_WORDS = DELEGATING_TOOL_WORDS | words("""
    skill exec execute run eval python ipython repl script shell bash terminal stdin output diagnostics lsp browser
    playwright chrome ci test tests build check verify validate""")  # fmt: skip
# A tool with one of these in its name changes nothing outside the conversation.
READ_ONLY_TOOL_WORDS = words("""
    read get list ls search find grep glob fetch view lookup query show describe snapshot screenshot wait poll
    output stdin todo todowrite todoread plan think ask question webfetch websearch""")
# A tool such as `TaskUpdate` keeps a list, and starts no task.
LIST_KEEPING_WORDS = words("create update list get stop close complete mark")
# An inline script that calls only these looks at the code, and does not try it.
INSPECTING_CALLS = words("""
    print hasattr getattr callable dir type len str repr list sorted set isinstance issubclass insert append exit
    open read readlines write dump dumps load loads close join format signature getsource keys items values split
    strip enumerate exists log require import if in for and or not all any""")
