"""Which files a command edits, and which checks can read a file."""

import re
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from otel_agent_bridge.diagnosis.checks import Check
from otel_agent_bridge.diagnosis.patterns import Patterns, words
from otel_agent_bridge.diagnosis.programs import name_parts

ANY_FILE = ""  # the path of an edit whose files the log does not name

TEMPORARY_FOLDERS = ("/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/")
SCRATCH_SUFFIXES = words("log out output tmp bak backup orig original old pid diff patch")
DOCUMENT_SUFFIXES = words("md mdx markdown rst txt adoc org pdf png jpg jpeg gif svg ico webp example")
DOCUMENT_NAMES = words("""
    readme license licence changelog notice authors contributing codeowners todo .gitignore .gitattributes
    .editorconfig .dockerignore commit_editmsg""")
# Text files that builds read.
CODE_NAMES = ("requirements", "constraints", "cmakelists")
# Of the hidden folders, only these hold what a local check reads. The others are those of git, CI, editors and agents.
HIDDEN_CODE_FOLDERS = words(". .. .cargo .config .venv .storybook .mvn .husky")
SOURCE_FOLDERS = words("src lib app pkg internal cmd packages")
TEST_WORDS = words("test tests __tests__ spec specs conftest")
# With one of these in its name or its folders, a data file is one that checks read.
DATA_WORDS = TEST_WORDS | words("package tsconfig composer config fixtures testdata data resources locales schema")
LANGUAGES = {
    suffix: language
    for language, suffixes in {
        "python": "py pyi pyx pxd",
        "javascript": "js mjs cjs jsx ts mts cts tsx vue svelte astro css scss",
        "go": "go",
        "rust": "rs",
        "jvm": "java kt kts scala groovy clj",
        "dotnet": "cs fs vb",
        "ruby": "rb",
        "php": "php",
        "beam": "ex exs erl gleam",
        "c": "c h cc cpp hpp",
        "swift": "swift",
        "dart": "dart",
        "shell": "sh bash zsh",
    }.items()
    for suffix in suffixes.split()
}
# The languages that programs in another load as native code.
NATIVE_LANGUAGES = {"python": ("c", "rust"), "go": ("c",), "rust": ("c",), "swift": ("c",)}

_IN_PLACE_EDITORS = words("sed gsed perl")
EDITORS = _IN_PLACE_EDITORS | words("tee rm mv cp patch git apply_patch")
_SCRIPT_OPTIONS = words("-e -f --expression -pe -ne")
_SCRIPTS = Patterns(
    {
        "writes": [r"""open\([^\n]*['"][wa][bt+]?['"]|\.write_text\(|writeFileSync\(|\bsed -i"""],
        "alters": [r"\.(?:replace|sub|insert)\(|\bsed -i"],
    }
)
_SOURCE_FILE = re.compile(rf"""['" ]([\w./-]{{1,200}}\.(?:{"|".join(LANGUAGES)}|sql))(?=['"\n])""")
_WRITTEN = re.compile(r"""(?:open|Path|writeFileSync)\(['"]([\w./-]{1,200})['"](?:, *['"]w|\)\.write_text|, *[^'" ])""")


class Edit(Struct, frozen=True, gc=False):
    path: str
    whole: bool = False  # the file is written afresh, so it may be a new one
    removes: bool = False
    is_report: bool = False  # what a program printed, kept in a file that is no source
    rewrites: tuple[str, ...] = ()  # the file is a script which, when run, edits these


def edits_by(program: str, arguments: list[str]) -> list[Edit]:
    """What one of the `EDITORS` plainly changes."""
    if program == "git":
        program, arguments = "".join(arguments[:1]), arguments[1:]
        if program in ("checkout", "restore") and "--staged" not in arguments:
            return [Edit(path) for path in arguments if path.rpartition(".")[2] in LANGUAGES and "." in path]
    operands = [word for word in arguments if not word.startswith("-")]
    files = [path for path in operands if "." in path.rpartition("/")[2][1:]]  # the rest are most often folders
    if program in ("patch", "apply"):
        return [] if {"--dry-run", "--check", "--cached", "--stat"} & set(arguments) else [Edit(ANY_FILE)]
    if program == "tee":
        return [Edit(path, whole="-a" not in arguments) for path in operands]
    if program == "rm":
        return [Edit(path, removes=True) for path in files]
    if program in ("mv", "cp"):
        moved = [Edit(path, removes=True) for path in files if program == "mv" and path != operands[-1]]
        return moved + [Edit(path) for path in operands[-1:] if path in files]
    if program in _IN_PLACE_EDITORS and any(map(_is_in_place, arguments)):
        # With none named, its files come from `xargs` or a loop.
        return [Edit(ANY_FILE if path[0] == "$" else path) for path in _after_script(arguments) or ["$"]]
    return []


def rewritten_by(script: str) -> tuple[str, ...]:
    """The source files that a script writes, going by its text."""
    found = _SCRIPTS.found_in(script) if "write" in script or "sed -i" in script else ()
    if "writes" not in found:
        return ()
    paths = (_SOURCE_FILE if "alters" in found else _WRITTEN).findall(script)
    return tuple(path for path in dict.fromkeys(paths) if _SOURCE_FILE.match(f"'{path}'") and is_code(path))


def changes_code(edit: Edit) -> bool:
    """Removing anything but a source file from a source folder is taken for tidying up."""
    if not edit.removes:
        return is_code(edit.path) and not edit.is_report
    *folders, name = edit.path.split("/")
    is_source = name.rpartition(".")[2] in LANGUAGES and "*" not in name
    return is_source and not SOURCE_FOLDERS.isdisjoint(folders[2:] if folders[:1] == [""] else folders)


def language_of(path: str) -> str | None:
    return LANGUAGES.get(path.rpartition(".")[2]) if "." in path else None


def is_scratch(path: str) -> bool:
    """Whether a file is no part of any project. One may live below /tmp, so only what is right inside that counts."""
    folder, _, name = path.rpartition("/")
    is_device = path.startswith(("/dev/", "/proc/", "$")) or name.lower() == "nul" or "\n" in path
    return is_device or f"{folder}/" in TEMPORARY_FOLDERS or name.rpartition(".")[2] in SCRATCH_SUFFIXES


@lru_cache(1024)  # an agent edits the same few files again and again
def is_code(path: str) -> bool:
    """Whether any check can read the file."""
    *folders, name = path.lower().replace("\\", "/").split("/")
    suffix = name.rpartition(".")[2]
    if suffix == "txt" and name.startswith(CODE_NAMES):
        return True
    if suffix in DOCUMENT_SUFFIXES or name in DOCUMENT_NAMES or is_scratch(path):
        return False
    if not SOURCE_FOLDERS.isdisjoint(folders[-2:]):
        return True
    # A worktree may be kept in an agent's folder.
    start = max((at + 1 for at, folder in enumerate(folders) if "worktree" in folder), default=0)
    hidden = [folder for folder in folders[start:] if folder.startswith(".") and folder not in HIDDEN_CODE_FOLDERS]
    return not (folders[-1:] in (["docs"], ["doc"]) and suffix not in ("sh", "go")) and not (
        hidden and (suffix not in LANGUAGES or hidden[-1] in folders[-2:])
    )


@lru_cache(1024)
def is_test(path: str) -> bool:
    *folders, name = path.replace("\\", "/").split("/")
    return not (TEST_WORDS.isdisjoint(folders) and TEST_WORDS.isdisjoint(name_parts(name)))


def can_read(check: Check, path: str, project: str) -> bool:
    """Whether a change to this code can alter the check's result. `project` is the run's folder, if known."""
    name = path.rpartition("/")[2]
    language = language_of(name)
    if check.language and not language and _is_loose_data(path):
        return False
    if check.language and language and language not in (check.language, *NATIVE_LANGUAGES.get(check.language, ())):
        return False
    if path.startswith(("/", "~")) and _is_elsewhere(path, check, project):
        return False
    if check.runner == "go build":
        return not name.endswith("_test.go")
    names_files = check.targets and all("." in target.partition("/test_")[0][-5:] for target in check.targets)
    if names_files and check.kinds == ("lint",):
        return any(name in target for target in check.targets)
    is_test_file = name.startswith("test_") or ".test." in name or ".spec." in name
    if is_test_file and check.targets and check.kinds == ("test",):  # test files do not read each other
        return any(f"/{name}" in f"/{target}" or target.partition(".")[0] in path for target in check.targets)
    return True


def _is_loose_data(path: str) -> bool:
    """Data in a folder of its own, such as a list of tasks or a deployment's values."""
    *folders, name = path.split("/")
    is_data = name.endswith((".json", ".yaml", ".yml", ".csv")) and DATA_WORDS.isdisjoint(name_parts(name))
    return path.startswith("~") or (is_data and bool(folders) and (DATA_WORDS | SOURCE_FOLDERS).isdisjoint(folders))


def _is_elsewhere(path: str, check: Check, project: str) -> bool:
    roots = [root for root in (project, *check.paths) if root.startswith("/")]
    if path.startswith(TEMPORARY_FOLDERS):
        return bool(roots) and not any(root.startswith(TEMPORARY_FOLDERS) for root in roots)
    ran_in_project = project and all(f"{root}/".startswith(f"{project}/") for root in roots)
    # A log may name one folder in two ways, so a path is foreign only if it lacks the project's very name.
    return bool(ran_in_project and check.folder) and f"/{project.rpartition('/')[2]}" not in path


def _is_in_place(option: str) -> bool:
    return option.startswith("--in-place") or (option.startswith("-") and option[1:].lstrip("Enprz0").startswith("i"))


def _after_script(arguments: list[str]) -> list[str]:
    given = [word for before, word in pairwise(["", *arguments]) if before not in _SCRIPT_OPTIONS]
    operands = [word for word in given if word and word[0] != "-" and word not in ("{}", "+", ";", ".bak")]
    return operands if len(given) < len(arguments) else operands[1:]
