"""OTLP/HTTP."""

import gzip
import re
import ssl
import time
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import Any

import msgspec
import urllib3
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_agent_bridge import network
from otel_agent_bridge.delivery.endpoint import Endpoint
from otel_agent_bridge.delivery.transport import (
    DeliveryError,
    Encoding,
    RejectedError,
    Reply,
    ServerError,
    TooLargeError,
    UnavailableError,
)
from otel_agent_bridge.errors import UsageError
from otel_agent_bridge.otlp.json_writer import json_request, resource_spans
from otel_agent_bridge.otlp.protobuf import encode_request
from otel_agent_bridge.version import __version__

MAX_REPLY_BYTES = 4 * 2**20
RETRYABLE = (429, 502, 503, 504)  # OTLP, "Retryable Response Codes"
ABOUT_THE_REQUEST = {400: RejectedError, 422: RejectedError, 500: ServerError}

_MARKUP = re.compile(rb"\s*+<[!?A-Za-z]")  # a bare "\n<" also begins a protobuf reply of 62 bytes
_HINTS = {
    401: "Check the credentials in --header or OTEL_EXPORTER_OTLP_HEADERS",
    403: "Check the credentials in --header or OTEL_EXPORTER_OTLP_HEADERS",
    404: "Check that this is the OTLP/HTTP address, usually on port 4318",
    405: "Check that this is the OTLP/HTTP address, usually on port 4318",
    415: "If this is a gRPC port, add --protocol grpc",
}


class _Partial(msgspec.Struct, rename="camel"):
    rejected_spans: int = 0
    error_message: str = ""


class _JsonReply(msgspec.Struct, rename="camel"):
    partial_success: _Partial | None = None
    error: Any = None  # no part of OTLP: a gateway's way to refuse with a 200


class HttpTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._as_json = endpoint.protocol == "http/json"
        self.encoding = Encoding(resource_spans, json_request) if self._as_json else Encoding(encode_request, b"".join)
        self._connections = network.connections(endpoint.url, ssl_context=_tls(endpoint))
        self._headers = {
            "user-agent": f"otel-agent-bridge/{__version__}",
            **endpoint.headers,
            "content-type": "application/json" if self._as_json else "application/x-protobuf",
            **({"content-encoding": "gzip"} if endpoint.gzip else {}),
        }

    def __call__(self, request: bytes) -> Reply:
        reply, body = self._post(request)
        is_plain_yes = body.strip().strip(b'"').lower() in (b"", b"ok")  # whatever type a gateway gives it
        is_page = not is_plain_yes and ("html" in reply.headers.get("content-type", "") or _MARKUP.match(body))
        answered = f"answered {reply.status} {responses.get(reply.status, '')}".rstrip()
        if 200 <= reply.status < 300:
            if is_page:
                raise DeliveryError(f"{answered} with a web page, perhaps a login page, instead of an OTLP reply")
            return Reply() if is_plain_yes else self._acknowledgement(body, answered)
        if 300 <= reply.status < 400:
            target = self._quoted(reply.headers.get("location", "").partition("?")[0].rpartition("@")[2])
            raise DeliveryError(f"{answered}, a redirect to {target or 'nowhere'}, which is not followed")
        if not is_page and (reason := self._quoted(_reason(body))):
            answered += f": {reason}"
        if reply.status in RETRYABLE:
            raise UnavailableError(answered, _retry_after(reply.headers.get("retry-after", "").strip()))
        if reply.status == 413 or (reply.status == 400 and b"body too large" in body):  # the Collector's way
            raise TooLargeError(answered)
        if reply.status in ABOUT_THE_REQUEST:
            raise ABOUT_THE_REQUEST[reply.status](answered)
        raise DeliveryError(f"{answered}. {_HINTS[reply.status]}" if reply.status in _HINTS else answered)

    def _post(self, body: bytes) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        endpoint = self._endpoint
        try:
            reply = self._connections.request(
                "POST",
                endpoint.url,
                body=gzip.compress(body, 1, mtime=0) if endpoint.gzip else body,
                headers=self._headers,
                timeout=endpoint.timeout,
                redirect=False,
                preload_content=False,
            )
            with reply:
                return reply, reply.read(MAX_REPLY_BYTES)
        except urllib3.exceptions.HTTPError as error:
            cause = self._quoted(network.root_cause(error))
            if isinstance(error, urllib3.exceptions.SSLError) and not isinstance(error.args[0], ssl.SSLEOFError):
                raise DeliveryError(f"cannot be reached over TLS: {cause}") from None
            if "BadStatusLine" in repr(error):
                raise DeliveryError(f"does not speak HTTP/1. {_HINTS[415]}") from None
            raise UnavailableError(f"did not answer: {cause}") from None

    def _acknowledgement(self, body: bytes, answered: str) -> Reply:
        partial: Any
        try:
            if body.startswith(b"{"):
                reply = msgspec.json.decode(body, type=_JsonReply, strict=False)
                if reply.error:
                    raise DeliveryError(f"{answered} with an error: {self._quoted(str(reply.error))}")
                partial = reply.partial_success or _Partial()
            else:
                partial = ExportTraceServiceResponse.FromString(body).partial_success
        except (DecodeError, ValueError, RecursionError):
            raise DeliveryError(f"{answered}, but not with an OTLP reply") from None
        return Reply(partial.rejected_spans, self._quoted(partial.error_message))

    def _quoted(self, text: str) -> str:
        return network.quoted(text, self._endpoint.url, self._endpoint.headers)


def _tls(endpoint: Endpoint) -> ssl.SSLContext | None:
    if not endpoint.url.startswith("https:"):
        return None
    try:
        context = ssl.create_default_context(cafile=endpoint.certificate)
        if endpoint.client_certificate:
            context.load_cert_chain(endpoint.client_certificate, endpoint.client_key, password="")
    except OSError as error:
        raise UsageError(f"Cannot use the TLS certificates or key: {error.strerror}.") from None
    return context


def _reason(body: bytes) -> str:
    """OTLP asks for a `Status`; proxies answer with plain text."""
    try:
        return str(Status.FromString(body).message) or body.decode(errors="replace")
    except DecodeError:
        return body.decode(errors="replace")


def _retry_after(value: str) -> float | None:
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    date = parsedate_tz(value)
    try:
        return max(mktime_tz(date) - time.time(), 0) if date else None
    except (ValueError, OverflowError):
        return None
