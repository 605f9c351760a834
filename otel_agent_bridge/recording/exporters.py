"""Our span file and our store, as exporters for the OpenTelemetry SDK."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_agent_bridge.errors import AgentTraceError
from otel_agent_bridge.model.terms import Content
from otel_agent_bridge.otlp.json_writer import json_lines
from otel_agent_bridge.otlp.span import Span
from otel_agent_bridge.recording.cleaning import Cleaner, converted
from otel_agent_bridge.recording.faults import logger
from otel_agent_bridge.settings import load_settings
from otel_agent_bridge.spans.open_traces import OpenTraces
from otel_agent_bridge.store import open_store, store_row


class _Exporter(SpanExporter):
    def __init__(self, *, content: Content | None = None) -> None:
        self._settings = load_settings(content=content)
        self._cleaner = Cleaner(self._settings)
        self._lock = threading.Lock()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        try:
            with self._lock:
                self._write(list(converted(spans)))
        except (AgentTraceError, OSError) as error:
            logger.error("%d spans were not written: %s", len(spans), error)
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True

    def _write(self, spans: list[Span]) -> None:
        raise NotImplementedError


class StoreSpanExporter(_Exporter):
    """Keeps spans in the local store, where `agent-trace view` and the dashboard find them."""

    def __init__(self, *, content: Content | None = None) -> None:
        super().__init__(content=content)
        self._open = OpenTraces()

    def _write(self, spans: list[Span]) -> None:
        runs = self._cleaner.runs(self._open.completed(spans))
        with open_store(self._settings, create=True) as store:
            store.add([store_row(run) for run in runs], more_to_come=True)


class FileSpanExporter(_Exporter):
    """Appends OTLP JSON lines to a file, which is private to its owner if it is new."""

    def __init__(self, path: str | os.PathLike[str], *, content: Content | None = None) -> None:
        super().__init__(content=content)
        self._path = Path(path).absolute()

    def _write(self, spans: list[Span]) -> None:
        self._append(json_lines(self._cleaner.spans(spans)))

    def _append(self, lines: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with open(self._path, "a+b", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if file.seekable() and file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a writer was killed in mid-line, or is at work just now
                    lines = b"\n" + lines
            # One write, so that the lines of several processes do not mix.
            if (written := file.write(lines)) < len(lines):
                file.truncate(file.tell() - written)
                raise AgentTraceError(f"there is no room left for {self._path}.")
