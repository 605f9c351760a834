"""What a way of sending provides, the ways in which a request can fail, and trying it again."""

import random
import time
from collections.abc import Callable, Iterable
from typing import IO, NamedTuple, Protocol

from otel_agent_bridge.delivery.endpoint import Endpoint
from otel_agent_bridge.errors import AgentTraceError
from otel_agent_bridge.otlp import json_writer
from otel_agent_bridge.otlp.span import Span

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.1, 5.0
LONGEST_ASKED_WAIT_SECONDS = 300


class Encoding(NamedTuple):
    encode: Callable[[list[Span]], bytes]  # it runs in worker processes, so it must pickle
    join: Callable[[Iterable[bytes]], bytes]  # makes one request of several results


class Reply(NamedTuple):
    """OTLP, "Partial Success": the request was taken, and must not be repeated. A message alone is a warning."""

    rejected: int = 0
    message: str = ""


class Transport(Protocol):
    encoding: Encoding

    def __call__(self, request: bytes) -> Reply: ...


class DeliveryError(AgentTraceError):
    """The endpoint will take nothing until something is put right. The message follows the endpoint's name."""


class RejectedError(DeliveryError):
    """This request must not be repeated, but others may fare better."""


class ServerError(RejectedError):
    """The server failed over this request. OTLP has no retry for that, but it may work at another time."""


class TooLargeError(DeliveryError):
    pass


class UnavailableError(DeliveryError):
    """The request may be repeated."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait  # the seconds that the server asked for


def connect(endpoint: Endpoint) -> Transport:
    if endpoint.protocol == "grpc":
        from otel_agent_bridge.delivery.over_grpc import GrpcTransport

        return GrpcTransport(endpoint)
    from otel_agent_bridge.delivery.over_http import HttpTransport

    return HttpTransport(endpoint)


class StreamTransport:
    """Writes what would be sent, as OTLP JSON lines."""

    encoding = Encoding(json_writer.json_lines, b"".join)

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def __call__(self, request: bytes) -> Reply:
        self._stream.write(request)
        self._stream.flush()
        return Reply()


def back_off(attempt: int) -> float:
    return min(FIRST_WAIT_SECONDS * 2.0 ** min(attempt, 16), LONGEST_WAIT_SECONDS) * random.uniform(0.8, 1.2)


def with_retries(
    transport: Transport, request: bytes, seconds: float, waiting: Callable[[UnavailableError], object] = str
) -> Reply:
    """`waiting` is told why, when the request first has to be repeated."""
    began, attempt = time.monotonic(), 0
    while True:
        try:
            return transport(request)
        except UnavailableError as error:
            left = seconds - (time.monotonic() - began)
            if (error.wait or 0) > max(left, LONGEST_ASKED_WAIT_SECONDS):
                raise UnavailableError(f"{error}, and asks to wait {error.wait:,.0f} s", error.wait) from None
            if left <= 0:
                raise
            if not attempt:
                waiting(error)
            time.sleep(max(error.wait or 0, min(back_off(attempt), left)))
            attempt += 1
