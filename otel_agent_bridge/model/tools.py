"""What agents call their shell and editing tools, and where in the arguments the command and the files are."""

import re
import shlex
from typing import Any

from otel_agent_bridge.model.run import ToolCall

SHELL_TOOLS = frozenset({
    "bash", "bash_command", "container.exec", "exec_command", "execute_bash", "execute_command", "local_shell",
    "powershell", "run_command", "run_shell_command", "run_terminal_cmd", "sh", "shell", "shell_command", "terminal",
})  # fmt: skip
EDIT_TOOLS = frozenset({
    "apply_diff", "apply_patch", "create_file", "delete_file", "edit", "edit_file", "multiedit", "notebookedit",
    "patch", "replace", "replace_in_file", "search_replace", "str_replace", "str_replace_based_edit_tool",
    "str_replace_editor", "write", "write_file", "write_to_file",
})  # fmt: skip

COMMAND_ARGUMENTS = ("command", "cmd", "keystrokes")
PATH_ARGUMENTS = ("file_path", "path", "filePath", "notebook_path", "absolute_path", "target_file", "filename")
FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "working_directory")
CONTENT_ARGUMENTS = ("content", "contents", "file_text")
PATCH_ARGUMENTS = ("input", "patchText", "patch")

_SHELL_ARGUMENTS = {*COMMAND_ARGUMENTS, *FOLDER_ARGUMENTS, "description", "timeout", "timeout_ms", "env", "shell"}
_SQL_VERBS = {"select", "insert", "update", "delete", "create", "alter", "drop", "with"}
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)


def is_shell(tool: str) -> bool:
    return tool.lower() in SHELL_TOOLS


def is_edit(tool: str) -> bool:
    return tool.lower() in EDIT_TOOLS


def describe(call: ToolCall, arguments: Any, command: str | None) -> None:
    """Give a named call its arguments, and the command or the changed files that they hold."""
    call.arguments = arguments
    if command is not None or is_shell(call.name):
        call.is_command, call.command = True, command_in(arguments) if command is None else command
    elif is_edit(call.name):
        call.files = call.files or files_edited(arguments)
    elif _takes_command(arguments):
        call.is_command, call.command = True, command_in(arguments)


def _takes_command(arguments: Any) -> bool:
    """Any tool that takes a command is a shell, unless that only picks what it does with a file or a record."""
    command = command_in(arguments) if isinstance(arguments, dict) else None
    if not command or command.partition(" ")[0].rfind("/") == 0:  # a slash command
        return False
    if command.partition(" ")[0].lower() in _SQL_VERBS:
        return False
    return " " in command or arguments.keys() <= _SHELL_ARGUMENTS


def command_text(command: object) -> str | None:
    """A command as a person would type it: an argument list is joined, less any `bash -lc` around it."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else None
    words = [str(word) for word in command]
    if len(words) == 3 and words[0].endswith("sh") and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words)


def command_in(arguments: Any) -> str | None:
    return command_text(_first(arguments, COMMAND_ARGUMENTS))


def folder_in(arguments: Any) -> str:
    """The folder that a shell tool is told to work in, or ""."""
    return folder if isinstance(folder := _first(arguments, FOLDER_ARGUMENTS), str) else ""


def content_in(arguments: Any) -> str | None:
    """The text that a tool writes as a whole file."""
    return content if isinstance(content := _first(arguments, CONTENT_ARGUMENTS), str) else None


def files_edited(arguments: Any) -> tuple[str, ...]:
    """The files that an editing tool changes when given these arguments."""
    if _first(arguments, ("command",)) == "view":  # `str_replace_editor` also reads
        return ()
    if isinstance(path := _first(arguments, PATH_ARGUMENTS), str):
        return (path,)
    patch = _first(arguments, PATCH_ARGUMENTS)
    return files_patched(patch) if isinstance(patch, str) else ()


def files_patched(patch: str) -> tuple[str, ...]:
    """The files named in a patch of the `*** Begin Patch` kind."""
    return tuple(path.strip() for path in _PATCHED_FILE.findall(patch))


def _first(arguments: Any, names: tuple[str, ...]) -> object:
    if isinstance(arguments, dict):
        for name in names:
            if name in arguments:
                return arguments[name]
    elif names is COMMAND_ARGUMENTS or names is PATCH_ARGUMENTS:  # some tools take their one argument bare
        return arguments
    return None
