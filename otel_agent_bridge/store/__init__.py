"""The local store: runs as their spans, in SQLite."""

from otel_agent_bridge.store.rows import store_row
from otel_agent_bridge.store.runs import Store, open_store, temporary_store

__all__ = ["Store", "open_store", "store_row", "temporary_store"]
