"""What became of the spans that were offered to a destination."""

from dataclasses import dataclass, field

from otel_agent_bridge.delivery.endpoint import DEFAULT_PROJECT
from otel_agent_bridge.delivery.transport import DeliveryError

TRACES_REMEMBERED = 20


@dataclass
class SendResult:
    """In spans, unless the name says otherwise."""

    delivered: int = 0
    rejected: int = 0  # by a partial rejection, after which a request is never repeated
    already: int = 0
    held: int = 0
    undelivered: int = 0
    traces: dict[str, None] = field(default_factory=dict)  # the latest that were added to
    has_more_traces: bool = False
    has_old_spans: bool = False
    runs_elsewhere: int = 0  # first sent under another parent or with other times, and so kept there
    runs_in_doubt: int = 0  # some of whose spans an earlier partial rejection may have cost
    warnings: dict[str, None] = field(default_factory=dict)
    errors: dict[str, None] = field(default_factory=dict)
    # These four hold the copies' own ids.
    held_runs: set[str] = field(default_factory=set)
    failed_runs: set[str] = field(default_factory=set)
    retryable_runs: set[str] = field(default_factory=set)  # those of the failed that may fare better later
    ambiguous_runs: set[str] = field(default_factory=set)  # sent before, but under another credential
    stopped_by: DeliveryError | None = None

    def add_trace(self, trace_id: str) -> None:
        self.traces[trace_id] = None
        if len(self.traces) > TRACES_REMEMBERED:
            del self.traces[next(iter(self.traces))]
            self.has_more_traces = True

    def problems(self, name: str) -> list[str]:
        """Why not everything is known to be at the endpoint with this name. Empty if it is."""
        problems = list(self.errors)
        if self.undelivered and not (problems or self.ambiguous_runs):
            problems.append(f"{name} refused spans earlier on.")
        if self.rejected:
            problems.append(
                f"{self.rejected:,} of the spans were lost: OTLP does not say which, and forbids repeating the request."
                " Once the cause is put right, --force sends the runs again."
            )
        return problems + self.ambiguity(name)

    def ambiguity(self, name: str) -> list[str]:
        question = (
            f"Some of these runs went to {name} before, under another credential, so they may be in another project."
            f" If it is the same project, add --project {DEFAULT_PROJECT}, or the name that you gave it; if not, give"
            " this one a name with --project NAME. The answer is remembered for this credential."
        )
        return [question] if self.ambiguous_runs else []

    def follow_with(self, later: "SendResult") -> None:
        """The same runs are offered again and again, so only what left adds up."""
        self.delivered += later.delivered
        self.rejected += later.rejected
        for trace_id in later.traces:
            self.add_trace(trace_id)
        self.has_more_traces |= later.has_more_traces
        self.has_old_spans |= later.has_old_spans
        self.already, self.runs_elsewhere = (
            max(self.already, later.already),
            max(self.runs_elsewhere, later.runs_elsewhere),
        )
        self.runs_in_doubt = max(self.runs_in_doubt, later.runs_in_doubt)
        self.ambiguous_runs |= later.ambiguous_runs
        self.held, self.undelivered, self.errors = later.held, later.undelivered, later.errors
        self.warnings |= later.warnings
