"""What agents write in the user's name, as far as its text tells. Converted logs keep that text."""

import re
from typing import Literal

# A "command" is a slash command or a shell escape, which may or may not reach the model.
Said = Literal["prompt", "command", "command_output", "notification", "interruption", "context"]

INTERRUPTION = "[Request interrupted by user"
NOTIFICATION = "<task-notification>"
CODEX_CONTEXT = (
    "<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>", "<subagent_notification>",
    "<user_shell_command>",
)  # fmt: skip

_CLAUDE_CODE_OPENINGS: dict[str, Said] = {
    INTERRUPTION: "interruption",
    NOTIFICATION: "notification",
    "<command-name>": "command",
    "<command-message>": "command",
    "<bash-input>": "command",
    "<local-command-std": "command_output",
    "<local-command-": "context",
    "<bash-std": "context",
}
# How a harness or a plugin begins a message that keeps the agent at the work it already has.
_NOTICES = (
    # Claude Code
    "This session is being continued from", "Your tool call was malformed", "Base directory for this skill:",
    "Stop hook feedback:", "Output token limit hit", "Your response was cut off because",
    # Codex
    "Warning: apply_patch was requested", "Warning: The maximum number of unified exec", "<skill>",
    "Another language model started to solve",
    # Gemini CLI
    "System: Potential loop detected", "System: Please continue.", "<state_snapshot>",
    # OpenHands and mini-swe-agent
    "Please continue working on the task on whatever approach", "Please always provide EXACTLY ONE action",
    # OpenCode and its plugins
    "Continue if you have next steps", "Summarize the task tool output above", "[SYSTEM DIRECTIVE", "[SYSTEM REMINDER",
    "[BACKGROUND TASK ", "[ALL BACKGROUND TASKS ", "<pty_exited>", "▣ DCP",
)  # fmt: skip
# A person may begin with these too, so they count only as the whole message.
_is_bare_notice = re.compile(r"Continue from where you left off\.|(?:\[Image: [^\]]*+\]\s*+)++").fullmatch
_REMINDER = "system-reminder>"
_FROM_A_PLUGIN = "<!-- OMO_INTERNAL_INITIATOR -->"
_TEXT_BLOCK = '{"type": "text", "text": "'  # a converter may leave a block as JSON


def is_notice(text: str) -> bool:
    text = text.strip().removeprefix(_TEXT_BLOCK)
    if text.startswith(f"<{_REMINDER}") and text.endswith(f"</{_REMINDER}"):  # a person's words may stand between two
        return not any(rest.partition(f"<{_REMINDER}")[0].strip() for rest in text.split(f"</{_REMINDER}")[1:])
    return text.startswith(_NOTICES) or text.endswith(_FROM_A_PLUGIN) or bool(_is_bare_notice(text))


def said_in_claude_code(text: str) -> Said:
    return next((said for opening, said in _CLAUDE_CODE_OPENINGS.items() if text.startswith(opening)), "prompt")


def tagged(text: str, tag: str) -> str:
    """What stands in the first `<tag>` element of the text."""
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def as_typed(command: str) -> str:
    if name := tagged(command, "command-name"):
        return f"{name} {tagged(command, 'command-args')}".rstrip()
    return f"!{typed}" if (typed := tagged(command, "bash-input")) else command
