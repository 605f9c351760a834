"""What stands at the end of a run: its checks, its other attempts, and the edits that made some of them stale."""

from functools import cached_property
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from otel_agent_bridge.diagnosis import edits
from otel_agent_bridge.diagnosis.edits import TEMPORARY_FOLDERS, Edit
from otel_agent_bridge.diagnosis.results import Attempt, Effect
from otel_agent_bridge.diagnosis.runners import DETOURS
from otel_agent_bridge.diagnosis.table import CheckTable, Evidence, may_follow_up
from otel_agent_bridge.model.run import Run, ToolCall

MAX_DETOUR = 20  # attempts between putting the work aside and bringing it back
MAX_FILES = 500  # the most recently edited, which decide freshness


class Change(Struct, gc=False):
    """All the edits of one file."""

    path: str
    span_id: str  # of the last
    first: int  # their places, as in `Evidence.order`
    last: int
    created: bool  # the first wrote the whole file


class EvidenceLog:
    """Reads a run's calls in order, after what the earlier runs of its session left."""

    def __init__(self, run: Run, earlier: list[Evidence]) -> None:
        self.attempts = [replace(evidence) for evidence in earlier]  # oldest first
        self.project = (run.folder or "").rstrip("/")
        self.last_edit = 0  # the place of the last edit of any file
        self._run = run
        self._table = CheckTable([evidence for evidence in self.attempts if evidence.attempt.is_check])
        self._changes: dict[str, Change] = {}  # the last edited last
        self._scripts: dict[str, tuple[str, ...]] = {}  # by name, with the files that they rewrite
        self._read_calls()
        self.checks = self._table.rows
        self.changes = self._settle_freshness() if self._changes else []  # of the project's code
        self.failures = [row for row in self.checks if row.failed and not row.is_earlier]

    @cached_property
    def is_partial(self) -> bool:
        """Whether the source may leave calls out: it lacks spans, is a fork's copy, or gives only a result."""
        run, calls = self._run, self._run.model_spans
        is_result_only = bool(calls) and all(call.total_only for call in calls) and not run.tool_spans
        return run.missing_spans != 0 or run.copied or is_result_only

    @property
    def only_tests_changed(self) -> bool:
        return all(edits.is_test(change.path) for change in self.changes)

    def passes(self) -> list[Evidence]:
        """The checks that vouch for the code as it now is."""
        return [row for row in self.checks if row.passed and row.fresh and not row.is_syntax_check]

    def last_trial(self) -> Evidence | None:
        """The last trial of the code as it now is that came to a result."""
        trials = (e for e in reversed(self.attempts) if e.role == "trial" and e.attempt.result != "unknown")
        return next((trial for trial in trials if trial.fresh), None)

    def left_failing(self) -> list[Evidence]:
        """The failures that are the last word: after an edit, any pass of the same kind speaks for the fix."""
        failures = [row for row in self.failures if not row.in_doubt]
        return [f for f in failures if f.fresh or not any(r.is_of(f.attempt.failed_kinds) for r in self.passes())]

    def _read_calls(self) -> None:
        nodes = self._run.nodes
        calls = sorted((node for node in nodes if type(node) is ToolCall and node.effects), key=attrgetter("end"))
        parents = set(map(attrgetter("parent_id"), nodes)) if calls else ()
        effects = [(effect, call) for call in calls for effect in call.effects]
        detour_end = 0
        for order, (effect, call) in enumerate(effects, 1):
            if type(effect) is Edit:
                self._add_edit(effect, call, order)
            elif self._scripts and (rewritten := self._scripts.get(effect.invocation.check.runner)):
                for path in rewritten:
                    self._add_edit(Edit(path), call, order)
            elif call.id not in parents or effect.kinds or call.foreign:  # else its own calls tell what it did
                evidence = Evidence(effect, call, order)
                self.attempts.append(evidence)
                if order < detour_end:
                    self._table.add_baseline(evidence)
                else:
                    self._table.add(evidence)
                    if effect.invocation.role == "switch" and order > detour_end:
                        detour_end = _end_of_detour(effects, order)

    def _add_edit(self, edit: Edit, call: ToolCall, order: int) -> None:
        path, self.last_edit = edit.path.replace("\\", "/"), order
        if edit.rewrites:
            self._scripts[_name_of(path)] = edit.rewrites
        if edit.removes and edits.language_of(path):
            self._table.remove_file(_name_of(path))
        if edit.is_report or not edits.is_code(path):
            return
        if self.project:
            path = path.removeprefix(f"{self.project}/")
        before = self._changes.pop(path, None)
        if edit.removes and ((before and before.created) or not edits.changes_code(edit)):
            return  # tidying up, which takes back the file's earlier edits too
        first, created = (before.first, before.created) if before else (order, edit.whole)
        self._changes[path] = Change(path, call.id, first, order, created)

    def _settle_freshness(self) -> list[Change]:
        """Mark what the edits made stale. Returns them, less those of experiments outside the project."""
        changes = list(self._changes.values())[-MAX_FILES:]
        kept = [change for change in changes if not change.path.startswith(TEMPORARY_FOLDERS)]
        project = self.project or ("/" if kept else "")  # with no folder given, it is where the edits are
        last_runs = {evidence.check.runner: evidence for evidence in self.attempts}
        # A new file that is only run as a script is no part of what was checked before it.
        scripts = {
            change.path
            for change in changes
            if change.created and (run := last_runs.get(_name_of(change.path))) and run.order > change.last
        }
        trials = [evidence for evidence in self.attempts if evidence.role == "trial"]
        for evidence in self.checks + trials:
            for change in changes if evidence.fresh else ():
                is_later = change.last > evidence.order
                is_new_script = change.first > evidence.order and change.path in scripts
                if is_later and not is_new_script and edits.can_read(evidence.check, change.path, project):
                    evidence.stale_by = change.path
                    break
        for row in self.checks:
            if row.failed:
                self._weigh_failure(row, [c for c in changes if edits.can_read(row.check, c.path, project)])
        places = [project, *(row.check.folder for row in self.checks)]
        return changes if not project or any(place.startswith(TEMPORARY_FOLDERS) for place in places) else kept

    def _weigh_failure(self, failure: Evidence, changes: list[Change]) -> None:
        """Set what the edits that a failed check can read say about its failure."""
        failure.inherited |= not changes
        is_experiment = failure.check.folder.startswith(TEMPORARY_FOLDERS) and not self.project.startswith(
            TEMPORARY_FOLDERS
        )
        if is_experiment and not any(change.path.startswith(TEMPORARY_FOLDERS) for change in changes):
            failure.in_doubt = True
        elif not failure.fresh and not failure.in_doubt:
            # A check that had passed may have been broken on purpose, to see it fail, and then restored.
            later = (evidence for evidence in self.attempts if evidence.order > failure.order)
            failure.in_doubt = failure.had_passed or any(may_follow_up(evidence, failure) for evidence in later)


def _end_of_detour(effects: list[tuple[Effect, ToolCall]], start: int) -> int:
    """Where the work comes back, if a stash or a checkout puts it aside only to run something without it; else 0."""
    away = effects[start - 1][0]
    returns = DETOURS.get(away.invocation.check.runner, ()) if type(away) is Attempt else ()
    for order, (effect, _) in enumerate(effects[start : start + MAX_DETOUR] if returns else (), start + 1):
        if not isinstance(effect, Attempt) or effect.invocation.check.runner == "git commit":
            break
        if effect.invocation.role == "switch":
            return order if effect.invocation.check.runner in returns else 0
    return 0


def _name_of(path: str) -> str:
    return path.rpartition("/")[2].lower()
