"""What was sent to make the ledger in each folder of `released/`."""

from tests.samples import FIXTURES
from tests.support import EXAMPLES

URL = "http://127.0.0.2:4318"  # a ledger knows an endpoint by its URL, so the tests reach theirs as this one's proxy
FINISHED = [
    *sorted(EXAMPLES.glob("*.jsonl")),
    *(FIXTURES / "claude_code" / "subagent" / "transcripts").glob("*.jsonl"),
    *(FIXTURES / "codex" / name for name in ("polled_command.jsonl", "sandbox_block.jsonl", "streams/api_error.jsonl")),
    *(FIXTURES / name for name in ("atif.json", "gemini_cli.jsonl", "opencode.json")),
]
# Of each of these, so many lines were sent, under an id that the whole log does not have.
BEGUN = {FIXTURES / "codex" / "streams" / "fail_fix_pass.jsonl": 5, FIXTURES / "codex" / "v063_shell_command.jsonl": 5}
