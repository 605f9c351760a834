"""`agent-trace serve`"""

import multiprocessing
import signal
import socket
import sys
from threading import Event, Thread

import click

from otel_agent_bridge.cli import common, options
from otel_agent_bridge.errors import AgentTraceError, UsageError
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.settings import Settings, home

OTLP_HTTP_PORT = 4318  # where an SDK with no settings sends
TOKEN_VARIABLE = "AGENT_TRACE_TOKEN"
FIRST_READING_SECONDS = 5  # a longer one goes on behind the pages
SHUTDOWN_SECONDS = 10


@click.command()
@options.sources
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=OTLP_HTTP_PORT,
    show_default=True,
    metavar="N",
    help="0 picks a free one.",
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on. Any but loopback needs a token."
)
@click.option(
    "--token",
    envvar=TOKEN_VARIABLE,
    show_envvar=True,
    help="Demand this of every request. The variable keeps it out of `ps`.",
)
@click.option(
    "--allow-host", multiple=True, metavar="NAME", help="A further name that this server goes by. Needs a token."
)
@options.settings(judging=True)
def command(
    sources: tuple[str, ...], port: int, host: str, token: str | None, allow_host: tuple[str, ...], settings: Settings
) -> None:
    """Serve a dashboard, and receive OTLP.

    It shows the stored runs, follows the sources, and takes OTLP/HTTP at /v1/traces.
    """
    import uvicorn

    from otel_agent_bridge.store import open_store
    from otel_agent_bridge.web.app import application
    from otel_agent_bridge.web.guards import Access, is_loopback

    token, names = (token or "").strip() or None, {name.lower() for name in allow_host}
    if not is_loopback(host):
        names |= {host.lower(), socket.gethostname().lower()}
    if names and not token:
        raise UsageError(f"Other machines could reach this server, so it needs a token: set {TOKEN_VARIABLE}.")
    for number in (signal.SIGINT, signal.SIGTERM):  # Uvicorn passes these on once it has finished its requests
        signal.signal(number, lambda *_: sys.exit(0))
    with _listen(host, port) as listener:
        with open_store(settings, create=True) as store:
            store.expire()
        _start_upkeep(list(sources), settings)
        app = application(settings, Access(token, frozenset(names)))
        _announce(listener)
        quiet = {"log_level": "error", "ws": "none", "lifespan": "off", "server_header": False}
        uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=SHUTDOWN_SECONDS, **quiet)).run([listener])  # type: ignore[arg-type]


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise AgentTraceError(f"Cannot listen on {host} port {port}: {cause}. See --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a short reply waits 40 ms behind its headers
    return listener


def _start_upkeep(names: list[str], settings: Settings) -> None:
    from otel_agent_bridge.delivery.job import Job
    from otel_agent_bridge.delivery.loop import export
    from otel_agent_bridge.sources.locate import Sources, locate
    from otel_agent_bridge.web.upkeep import keep_following, keep_pruning

    job, located, notices = Job(settings, store=True, jobs=common.cores()), locate(names, Notices()), Notices()
    if settings.keep_days is not None:
        Thread(target=keep_pruning, args=(settings, common.show_notices), daemon=True).start()
    if located.urls or located.stdin:  # these cannot be followed
        export(job, Sources(urls=located.urls, stdin=located.stdin), notices)
    notices.warnings += [f"There is no file or folder {name} yet." for name in located.ids]
    common.show_notices(notices)
    if names:
        multiprocessing.set_start_method("spawn")  # a fork would copy locks that other threads hold
        caught_up = Event()
        Thread(target=keep_following, args=(job, names, common.show_notices, caught_up), daemon=True).start()
        if not caught_up.wait(FIRST_READING_SECONDS):
            common.tell(("Still reading the sources; their runs will appear when that is done.", "quiet"))


def _announce(listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    common.tell(("Dashboard  ", "quiet"), (f"http://{name}:{port}/", "strong"))
    common.tell(("OTLP/HTTP  ", "quiet"), f"http://{name}:{port}/v1/traces")
    common.tell(("Store      ", "quiet"), str(home()))
