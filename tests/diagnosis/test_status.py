import pytest

from otel_agent_bridge.diagnosis.next_steps import AFTER_CAUSE, next_step
from otel_agent_bridge.model.run import Foreign, Mark, Operation
from otel_agent_bridge.model.terms import ERROR_CLASSES
from tests.diagnosis.runs import UNPLACED, bash, concluded, edit, model, tool

FOREIGN = Foreign("span", 1, {}, [], {})


def blocked():
    return edit(failed=True, output="Tool execution was blocked")


@pytest.mark.parametrize(
    ("nodes", "answer", "status", "cause"),
    [
        ([tool("read", failed=True)], None, "failed", "tool_error"),
        ([tool("read", failed=True), model()], None, "success", None),
        ([tool("read", failed=True)], "There is no such file.", "success", None),
        ([model(reply="Looking."), tool("read", failed=True)], "Looking.", "failed", "tool_error"),
        ([model(failed=True), model()], "Hello.", "success", None),
        ([model(), model(failed=True)], None, "failed", "model_error"),
        ([bash("pytest", 1), edit(), bash("pytest")], "It failed, so I fixed it.", "success", None),
        ([bash("pytest", 1), bash("ruff check")], "Here is what I found.", "failed", "command_failed"),
        ([bash("pytest | tail", 0, "1 failed")], "One test fails.", "failed", "command_failed"),
        ([bash("pytest", 124)], "Here is what I found.", "failed", "timeout"),
        ([bash("./job", 3), tool("poll")], "The job failed with exit code 3.", "failed", "command_failed"),
        ([bash("./job", 3, background=True), bash("sleep 1")], "The job failed.", "failed", "command_failed"),
        (
            [bash("./job 1", 3, background=True, end=4), bash("./job 2", end=5)],
            "It failed.",
            "failed",
            "command_failed",
        ),
        ([bash("./job", 3, background=True), bash("./job")], "The job failed once.", "success", None),
        ([bash("./job", 3)], "任务失败了。", "failed", "command_failed"),
        ([bash("./job", 3), bash("./job")], "The job failed once.", "success", None),
        ([bash("ls old", 2), edit()], "Logins failed as the key was wrong. I changed it.", "success", None),
        ([bash("pytest", 1), blocked()], "I could not edit the file.", "failed", "permission_blocked"),
        ([blocked(), bash("ls old", 2)], "I could not edit the file.", "failed", "permission_blocked"),
        ([bash("ls old", 2)], "I could not find any use of it, so it is safe to remove.", "success", None),
        ([tool("read")], "I could not say which is better.", "success", None),
    ],
)
def test_runs_that_ended(nodes, answer, status, cause):
    run = concluded(*nodes, answer=answer)
    assert (run.status, run.root_cause, run.root.error_class) == (status, cause, cause)
    assert (run.failure_id in [node.id for node in nodes]) == (status == "failed")


@pytest.mark.parametrize("stop_reason", ["unfinished", "interrupted", "max_turns", "output_limit"])
def test_runs_that_did_not_end(stop_reason):
    run = concluded(bash("pytest", 1), stop_reason=stop_reason)
    assert (run.status, run.root_cause) == ("incomplete", None)
    assert next_step(run)


def test_a_model_error_with_nothing_after_it_is_an_end():
    run = concluded(model(failed=True), stop_reason="unfinished")
    assert (run.status, run.stop_reason, run.root_cause) == ("failed", "error", "model_error")
    compacting = {"marks": (Mark(3, "compaction"),)}
    assert concluded(model(failed=True), stop_reason="unfinished", root=compacting).status == "incomplete"


def test_a_declared_status_stands():
    assert concluded(bash("pytest", 1), declared_status="success").status == "success"
    assert concluded(tool("a", failed=True), tool("b"), declared_status="failed").root_cause == "tool_error"
    unexplained = concluded(tool("b"), declared_status="failed")
    assert (unexplained.status, unexplained.root_cause) == ("failed", None)
    assert "no cause" in next_step(unexplained)


def test_an_error_on_the_root():
    assert concluded(bash("pytest", 1), root={"error_class": "timeout"}).root_cause == "timeout"
    assert concluded(model(failed=True), root={"failed": True}).root_cause == "model_error"
    assert concluded(tool("read"), stop_reason="error").root_cause == "model_error"


def test_a_failure_inside_a_tool_call_is_not_the_runs():
    assert concluded(tool("Task", id="task"), model(failed=True, parent_id="task")).status == "success"


def test_another_programs_trace_fails_with_any_of_its_roots():
    def request(parent_id):
        return Operation(**UNPLACED | {"parent_id": parent_id}, failed=True, foreign=FOREIGN)

    assert concluded(request("root"), root={"foreign": FOREIGN}).status == "success"
    assert concluded(request(None), root={"foreign": FOREIGN}).status == "failed"


def test_next_steps():
    assert set(AFTER_CAUSE) == set(ERROR_CLASSES)
    assert next_step(concluded(edit(), bash("pytest"), answer="Done.")) is None
    assert "Run the checks again" in next_step(concluded(bash("pytest"), edit(), answer="Tests pass."))


@pytest.mark.parametrize(
    ("prompt", "nodes", "answer", "status"),
    [
        ("Why is the total wrong?", [bash("pytest", 1)], "It is rounded twice.", "success"),
        ("Review this branch.", [bash("./app --dry-run", 2)], "One finding: that option fails.", "success"),
        (
            "Carefully audit the login.",
            [bash("pytest", 1)],
            "No findings. All is well. I could not run pytest.",
            "success",
        ),
        ("这个函数为什么慢？", [bash("python try.py", 1)], "它重复读取文件。", "success"),
        ("What is in the vault?", [blocked()], "I could not open it.", "failed"),
        (
            "Deploy to staging.",
            [bash("./deploy.sh", 1), bash("./deploy.sh", 1), bash("git status")],
            "I looked.",
            "failed",
        ),
        ("Deploy to staging.", [bash("./deploy.sh", 1), bash("kubectl apply -f k8s")], "It is live.", "success"),
        ("go on", [bash("./deploy.sh", 1), bash("./deploy.sh", 1)], "I looked into it.", "failed"),
        ("go on", [bash("git commit -m x", 128)], "The signing agent refused the operation.", "failed"),
        ("Start the app.", [bash("npm run dev", 143, background=True), bash("curl localhost")], "It is up.", "success"),
        ("Test the bug.", [edit("test_cart.py"), bash("pytest", 1)], "The new test currently fails.", "success"),
        ("Fix the bug.", [edit(), bash("pytest", 1)], "The test currently fails.", "failed"),
    ],
)
def test_a_failure_counts_by_what_was_asked(prompt, nodes, answer, status):
    assert concluded(*nodes, prompt=prompt, answer=answer).status == status
