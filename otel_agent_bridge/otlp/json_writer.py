"""Writes OTLP JSON lines: hex ids, numeric enums, 64-bit integers as strings (OTLP, "JSON Protobuf Encoding").

OTLP wraps every attribute in two objects, and building those costs more than all the rest. So spans with the same keys
and types share a template, and the values of a whole line are encoded in one call and filled in.
"""

import base64
import json
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from otel_agent_bridge.model.run import Attributes, SpanEvent
from otel_agent_bridge.otlp.span import SCHEMA_URL, SCOPE_NAME, STATUS_ERROR, Span, by_resource
from otel_agent_bridge.version import __version__

SPANS_PER_LINE = 256  # keeps a line under the 1 MiB that the Collector's file receiver takes by default
CACHED_TEMPLATES = 1024

_SCOPE = {"name": SCOPE_NAME, "version": __version__}
_OPENING = (b'"},{"traceId":', b',"spanId":', b',"name":', b',"kind":')  # it closes the span before
_HOLE = b"\0"  # where a value goes; JSON itself never holds this byte
_PLAIN_VALUES = {str: b'{"stringValue":\0}', int: b'{"intValue":"\0"}', bool: b'{"boolValue":\0}'}
_encoder = msgspec.json.Encoder()


def json_lines(spans: list[Span]) -> bytes:
    lines = (resource_spans(spans[first : first + SPANS_PER_LINE]) for first in range(0, len(spans), SPANS_PER_LINE))
    return b"".join([b'{"resourceSpans":[%s]}\n' % line for line in lines])


def json_request(pieces: Iterable[bytes]) -> bytes:
    """One document, from results of `resource_spans`."""
    return b'{"resourceSpans":[%s]}' % b",".join(pieces)


def resource_spans(spans: list[Span]) -> bytes:
    groups = [
        {
            "resource": {"attributes": _pairs(resource)},
            "scopeSpans": [{"scope": _SCOPE, "spans": msgspec.Raw(_spans(members)), "schemaUrl": SCHEMA_URL}],
        }
        for resource, members in by_resource(spans)
    ]
    return b",".join(map(_encoder.encode, groups))


def _spans(spans: list[Span]) -> bytes:
    between: list[bytes] = []  # the text before each value
    values: list[Any] = []
    for span in spans:
        between += _OPENING
        values += span.trace_id, span.span_id, span.name, span.kind
        if span.parent_id:
            between.append(b',"parentSpanId":')
            values.append(span.parent_id)
        if span.events:
            between.append(b',"events":')
            values.append(list(map(_event, span.events)))
        if span.failed:
            between.append(b',"status":')
            values.append({"code": STATUS_ERROR, "message": span.message} if span.message else {"code": STATUS_ERROR})
        first, attributes = len(values), span.attributes.values()
        template, others = _template(tuple(span.attributes), tuple(map(type, attributes)))
        between += template
        values += attributes
        values += span.start, span.end
        for place in others:
            values[first + place] = _value(values[first + place])
    between[0] = b'[{"traceId":'
    between.append(b'"}]')
    parts = [b""] * (2 * len(between))
    parts[::2], parts[1::2] = between, _encoder.encode_lines(values).split(b"\n")
    return b"".join(parts)


@lru_cache(CACHED_TEMPLATES)
def _template(keys: tuple[str, ...], types: tuple[type, ...]) -> tuple[list[bytes], list[int]]:
    """The text around a span's attributes and times, and the places of the values that must go through `_value`."""
    pairs = [
        b'{"key":%b,"value":%b}' % (_encoder.encode(key), _PLAIN_VALUES.get(kind, _HOLE))
        for key, kind in zip(keys, types, strict=True)
    ]
    text = b',"attributes":[%b],"startTimeUnixNano":"\0","endTimeUnixNano":"' % b",".join(pairs)
    return text.split(_HOLE), [place for place, kind in enumerate(types) if kind not in _PLAIN_VALUES]


def _event(event: SpanEvent) -> dict[str, Any]:
    return {"timeUnixNano": str(event.at), "name": event.name, "attributes": _pairs(event.attributes)}


def _pairs(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> dict[str, Any]:
    if type(value) is float:
        return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
    if type(value) is str:
        return {"stringValue": value}
    if isinstance(value, list | tuple):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    if isinstance(value, int):
        return {"boolValue": value} if type(value) is bool else {"intValue": str(int(value))}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    return {} if value is None else {"stringValue": str(value)}
