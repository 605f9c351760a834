"""The errors with which agent frameworks stop a run that has used up its turns. Such a run is incomplete."""

import re

MESSAGE_READ = 300  # characters

# The name of an error, by framework, and the words of its message where a span has no more than those.
OUT_OF_TURNS = {
    "MaxTurnsExceeded": r"max(?:imum)? turns (?:\(\d+\) )?(?:exceeded|reached)",  # OpenAI Agents
    "GraphRecursionError": r"recursion limit of \d+ reached",  # LangGraph
    "UsageLimitExceeded": r"would exceed the (?:request|tool_calls)_limit",  # pydantic-ai
    "ModelCallLimitExceededError": r"model call limits exceeded|stopped due to iteration limit",  # LangChain
    "LlmCallsLimitExceededError": r"max number of llm calls limit",  # Google ADK
    "AgentMaxStepsError": r"reached max steps",  # smolagents
    "MaxIterationsReached": r"max(?:imum)? iterations (?:of \d+ )?reached",  # LlamaIndex and others
    "error_max_turns": r"reached maximum number of turns",  # Claude Agent SDK
}  # fmt: skip
_NAMES = re.compile(rf"\b(?:{'|'.join(OUT_OF_TURNS)}|max_turns$)\b")
_WORDS = re.compile("|".join(OUT_OF_TURNS.values()), re.IGNORECASE)


def is_out_of_turns(error_type: str | None, message: str | None) -> bool:
    message = (message or "")[:MESSAGE_READ]
    return bool(_NAMES.search(error_type or "") or _NAMES.match(message) or _WORDS.search(message))
