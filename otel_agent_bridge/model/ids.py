"""Ids derived from the records, so that the same log gives the same spans on any machine."""

import re
from hashlib import blake2b

_TRACE_ID = re.compile(r"(?!0{32})[0-9a-fA-F]{32}")
_SPAN_DIGEST = blake2b(digest_size=8)
SPAN_ID_PATTERN = r"^[0-9a-f]{16}\Z"


def derive_run_id(key: str) -> str:
    return blake2b(key.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def derive_span_id(run_id: str, key: str) -> str:
    digest = _SPAN_DIGEST.copy()  # quicker than making one
    digest.update(f"{run_id}/{key}".encode("utf-8", "surrogatepass"))
    return digest.hexdigest()


def short_digest(text: str) -> bytes:
    """Stands for an id in a checkpoint, which may hold no text from a log."""
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()


def is_span_id(text: str) -> bool:
    return re.match(SPAN_ID_PATTERN, text) is not None


def is_trace_id(text: str) -> bool:
    return _TRACE_ID.fullmatch(text) is not None
