"""OTLP/gRPC."""

import os
from typing import Any
from urllib.parse import urlsplit

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or the library writes its own account of each failure

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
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
from otel_agent_bridge.otlp.protobuf import encode_request
from otel_agent_bridge.version import __version__

METHOD = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
RETRYABLE = (
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
)  # OTLP, "Failures"
ABOUT_THE_REQUEST = {"INVALID_ARGUMENT": RejectedError, "INTERNAL": ServerError, "UNKNOWN": ServerError}


class GrpcTransport:
    encoding = Encoding(encode_request, b"".join)

    def __init__(self, endpoint: Endpoint) -> None:
        if not all(name.replace("-", "").replace("_", "").replace(".", "").isalnum() for name in endpoint.headers):
            raise UsageError("Over gRPC, a header's name may hold only letters, digits, and - _ .")
        self._endpoint = endpoint
        self._channel: grpc.Channel | None = None

    def __call__(self, request: bytes) -> Reply:
        endpoint = self._endpoint
        self._channel = self._channel or _channel(endpoint)
        export: Any = self._channel.unary_unary(METHOD, None, ExportTraceServiceResponse.FromString)
        metadata = tuple((k, v.encode() if k.endswith("-bin") else v) for k, v in endpoint.headers.items())
        try:
            partial = export(request, timeout=endpoint.timeout, metadata=metadata).partial_success
        except grpc.RpcError as error:
            self._channel.close()  # a new one connects at once, where this one would back off by rules of its own
            self._channel = None
            raise self._failure(error) from None
        return Reply(partial.rejected_spans, self._quoted(partial.error_message))

    def _failure(self, error: grpc.RpcError) -> DeliveryError:
        code, details, wait = error.code().name, error.details() or "", _retry_delay(error)
        message = f"failed with {code}: {self._quoted(details.rpartition('last error: ')[2])}"
        if code in RETRYABLE or (code == "RESOURCE_EXHAUSTED" and wait is not None):
            return UnavailableError(message, wait)
        if code == "RESOURCE_EXHAUSTED" and "large" in details.lower():
            return TooLargeError(message)
        return ABOUT_THE_REQUEST.get(code, DeliveryError)(message)

    def _quoted(self, text: str) -> str:
        return network.quoted(text, self._endpoint.url, self._endpoint.headers)


def _channel(endpoint: Endpoint) -> grpc.Channel:
    address = urlsplit(endpoint.url)
    options = [("grpc.primary_user_agent", f"otel-agent-bridge/{__version__}"), ("grpc.use_local_subchannel_pool", 1)]
    compression = grpc.Compression.Gzip if endpoint.gzip else None
    if address.scheme == "http":
        return grpc.insecure_channel(address.netloc + ":80" * (not address.port), options, compression)
    key = endpoint.client_key or endpoint.client_certificate
    files = [path.read_bytes() if path else None for path in (endpoint.certificate, key, endpoint.client_certificate)]
    return grpc.secure_channel(address.netloc, grpc.ssl_channel_credentials(*files), options, compression)


def _retry_delay(error: grpc.RpcError) -> float | None:
    info = RetryInfo()
    trailers: Any = error.trailing_metadata()
    for name, value in trailers or ():
        try:
            if name == "grpc-status-details-bin" and any(d.Unpack(info) for d in Status.FromString(value).details):
                return float(info.retry_delay.ToNanoseconds() / 1e9)
        except DecodeError:
            continue
    return None
