"""However and whenever logs arrive, the store and the endpoint end as after one export of them all."""

import json
import os
import time
from collections import Counter

import pytest

from otel_agent_bridge.delivery import loop
from otel_agent_bridge.delivery.endpoint import configured
from otel_agent_bridge.delivery.job import Job
from otel_agent_bridge.delivery.ledger import Ledger
from otel_agent_bridge.files.notices import Notices
from otel_agent_bridge.hooks import notes, worker
from otel_agent_bridge.settings import Settings
from otel_agent_bridge.sources.locate import locate
from otel_agent_bridge.store.checkpoints import Checkpoints
from otel_agent_bridge.store.writing import Writer
from tests.backends.servers import wait_until
from tests.delivery.growing import GrowingFolder
from tests.support import reports_of
from tests.web.serving import Server

SEEDS = int(os.environ.get("CONVERGENCE_SEEDS", "30"))
TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
COMPARED = (
    "agent", "session_id", "status", "root_cause", "tokens", "cost_usd", "model_calls", "tool_calls",
    "failed_tool_calls", "subagents", "prompt", "final_answer", "retries",
)  # fmt: skip

pytestmark = pytest.mark.filterwarnings("ignore::otel_agent_bridge.SkippedInputWarning")


class KilledError(BaseException):
    pass


def described(*sources, fields=COMPARED):
    """All but the ids, since a run keeps the one that it had when it was first seen."""
    return Counter(json.dumps([run["claim"]["verdict"], *map(run.get, fields)]) for run in reports_of(*sources))


def as_sent(*sources):
    """A span is not sent again for a fuller text. A killed run's root is never sent if its log is taken away."""
    runs = described(*sources, fields=[field for field in COMPARED if field not in ("session_id", "prompt")])
    return Counter({run: count for run, count in runs.items() if '"incomplete"' not in run})


def assert_same(found, wanted):
    assert found == wanted, "\n".join(
        [*(f"extra {run}" for run in found - wanted), *(f"lacks {run}" for run in wanted - found)]
    )


def assert_delivered(receiver, folder, *, repeats=False):
    """A back end adds up what it has, and a reader of those spans gets the runs."""
    assert repeats or set(receiver.copies().values()) == {1}
    spans = {(span.trace_id, span.span_id): span for span in receiver.spans}.values()
    tokens = sum(span.attributes.get(name, 0) for span in spans for name in TOKENS)
    assert tokens == sum(
        (run["tokens"]["input"] or 0) + (run["tokens"]["output"] or 0) for run in reports_of(folder.whole)
    )
    assert_same(as_sent(receiver.saved(folder.path.with_name("sent.jsonl"))), as_sent(folder.whole))


def export(receiver, *sources, **options):
    notices = Notices()
    loop.export(
        Job(Settings(), endpoint=configured(receiver.url), store=True, **options), locate(sources, notices), notices
    )


def live_through(folder, step, before_a_rotation=None):
    while not folder.is_complete:
        folder.grow()
        if folder.rng.random() < 0.2:
            folder.repeat()
        if folder.rng.random() < 0.3:
            folder.rotate(before_a_rotation)
        step()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_exports_of_any_files_in_any_order(receiver, tmp_path, seed):
    folder = GrowingFolder(seed, tmp_path)

    def step():
        files = folder.files()
        for file in folder.rng.sample(files, min(len(files), folder.rng.randint(0, 3))):
            if "unnamed" not in file.name:  # nothing in a later part of that log names its run
                export(receiver, file, growing=folder.rng.random() < 0.5)
        if folder.rng.random() < 0.6:
            export(receiver, folder.path)

    live_through(folder, step, lambda: export(receiver, folder.path))
    export(receiver, folder.path, flush=True)
    assert_same(described(), described(folder.whole))
    assert_delivered(receiver, folder)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_exports_that_die_between_any_two_writes(receiver, tmp_path, monkeypatch, seed):
    folder = GrowingFolder(seed, tmp_path)

    def die(*_, **__):
        raise KilledError

    def step():
        with monkeypatch.context() as patch:
            if folder.rng.random() < 0.5:
                places = (
                    (Writer, "add"),
                    (Ledger, "turn"),
                    (Checkpoints, "save"),
                    (Checkpoints, "keep"),
                    (Checkpoints, "flush"),
                )
                patch.setattr(*folder.rng.choice(places), die)
            try:
                export(receiver, folder.path)
            except KilledError:
                return

    live_through(folder, step, lambda: export(receiver, folder.path))
    export(receiver, folder.path, flush=True)
    assert_same(described(), described(folder.whole))
    assert_delivered(receiver, folder)


@pytest.mark.parametrize("seed", range(2))
def test_a_follower_that_is_killed_again_and_again(start, cli, receiver, tmp_path, seed):
    folder = GrowingFolder(seed, tmp_path)
    arguments = folder.path, "--store", "--endpoint", receiver.url
    followers = [start(*arguments, "--follow")]

    def step():
        time.sleep(folder.rng.uniform(0, 0.7))
        if folder.rng.random() < 0.3:
            followers[-1].kill()
            followers.append(start(*arguments, "--follow"))

    live_through(folder, step)
    followers[-1].kill()
    followers[-1].wait()
    cli.run("export", *arguments, "--flush")
    assert_same(described(), described(folder.whole))
    assert_delivered(receiver, folder, repeats=True)  # a kill can fall between a request and its record


@pytest.mark.parametrize("seed", range(2, 4))
def test_serve_following_the_logs(cli, tmp_path, seed):
    folder = GrowingFolder(seed, tmp_path)
    server = Server(cli, tmp_path / "said", folder.path).wait_until_up()
    with server.process:
        try:
            live_through(folder, lambda: time.sleep(0.3))
            for path in folder.files():  # a log that has long been quiet is read as it stands
                os.utime(path, (time.time() - 3600,) * 2)
            wanted, deadline = described(folder.whole), time.monotonic() + 30
            wait_until(lambda: described() == wanted or time.monotonic() > deadline)
            assert_same(described(), wanted)
        finally:
            server.process.kill()
    assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("seed", range(4, 4 + SEEDS // 6))
def test_serve_receiving_the_exports(cli, tmp_path, monkeypatch, seed):
    folder = GrowingFolder(seed, tmp_path)
    server = Server(cli, tmp_path / "said").wait_until_up()
    with server.process, monkeypatch.context() as laptop:
        laptop.setenv("AGENT_TRACE_HOME", str(tmp_path / "laptop"))
        try:
            live_through(folder, lambda: export(server, folder.path, flush=folder.rng.random() < 0.5))
            export(server, folder.path, flush=True)
        finally:
            server.process.kill()
    assert_same(as_sent(), as_sent(folder.whole))
    assert described().total() == described(folder.whole).total()


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_hooks(receiver, tmp_path, monkeypatch, seed):
    folder, inbox = GrowingFolder(seed, tmp_path), notes.inbox([])
    monkeypatch.setattr(worker, "QUIET_SECONDS", 0)

    def hook(paths, *, ended):
        for path in paths:
            notes.add_note(inbox, notes.Note(str(path), ended))
            worker.work(inbox, Settings(), configured(receiver.url), Notices())

    def step():
        hook([path for path in folder.files() if folder.rng.random() < 0.4], ended=False)

    while not folder.is_complete:
        folder.grow()
        step()
    hook(folder.rng.sample(folder.files(), len(folder.files())), ended=True)
    assert_same(described(), described(folder.whole))
    assert_delivered(receiver, folder)
    assert not list(inbox.parent.rglob("*.note"))
