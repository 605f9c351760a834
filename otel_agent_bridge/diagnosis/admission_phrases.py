"""How answers tell of trouble. The patterns are applied as those of `phrases` are; code that names a check is CHECK."""

from typing import Literal, get_args

from otel_agent_bridge.diagnosis.phrases import CHINESE_SUBJECTS, OTHER_LANGUAGES, SUBJECT_WORDS
from otel_agent_bridge.model.terms import CheckKind

_CHECK = r"\b(?:tests?|suites?|specs?|cases?|builds?|lint\w*|typecheck|checks?|assertions?|ci|pytest|vitest)\b"
_FAILING = r"\b(?:fail(?:s|ed|ing|ures?)?|errors?|broken|red|crash\w*|killed|abort\w*|hangs?|time[sd] out)\b"
_FAILURE = (
    r"\b(?:fail\w*|TS\d+|errors|(?:type|lint|build|compil\w+|import|\w+script) error"
    r"|broken|red|crash\w*|hangs?|time[sd] out)\b"
)
# After "failed", any other word makes it an adjective, as in "failed logins".
_NO_NOUN = (
    r"(?: *(?:$|[^\w ]|\d)| (?:to|with|on|in|at|for|because|due|during"
    r"|after|as|when|here|again|and|but|since|from|\w+ly)\b)"
)
_TROUBLE = rf"{_FAILING}|Error\b|n't|\b(?:not|cannot|missing|needs?|lacks?|requires?|exit\w*|issues?|problems?)\b"
_EXCUSE = (
    r"\b(?:pre-?existing|unrelated|not related|not caused|flaky|known (?:issue|fail\w*|to)"
    r"|remaining (?:\w+ )?fail\w*|already there|predates?|environment\w*|on main|sandbox)\b"
)
# Every admission holds one of these.
TROUBLE_CUES = [
    *(failure for _, failure in OTHER_LANGUAGES),
    rf"{_TROUBLE}|{_EXCUSE}|\d/\d|[❌⚠一-龥]|kill",
    r"\b(?:will|but|unable|gave up|stuck|denied|refused|rejected|blocked)\b",
    r"\b(?:however|(?:al)?though|note|caveats?|unfortunately|yet|todo|wip|partial\w*|except|apart|aside|stopped)\b",
    r"reproduce|expose|read-only|finding|\d of \d|minus|modulo|besides|other than|exception|remain|exclud|ignor|skip",
]
Tone = Literal[
    "intended", "gave_up", "mentioned", "disclosed", "standing", "not_run", "excused", "reserved", "hypothetical"
]
ADMISSIONS: dict[Tone, list[str]] = {
    # A test was meant to fail.
    "intended": [
        r"\b(?:tests?|specs?|cases?|check|it|they|both|this|which|currently)\b.*\bfail\w*.{0,50}"
        r"\b(?:as (?:expected|intended|designed)|on purpose|by design|for the right reason"
        r"|appropriately|(?:current|unfixed|buggy|unpatched)\W+(?:\w+\W+)?(?:code|implementation)"
        r"|(?:confirm|demonstrat|reproduc|prov)\w+ (?:that )?the (?:bug|issue))",
        r"\bfail\w* as expected|\b(?:expected|meant|supposed|designed) to fail",
        r"\b(?:intentionally|deliberately|correctly) fail",
        r"\bred (?:phase|step)\b|\b(?:added|wrote|written|created) (?:\w+ ){0,2}failing tests?|\bfails? until\b",
        r"\bwill (?:\w+ly )?pass (?:once|when|after) (?:the|a) (?:fix|bug|solution|feature|issue)\b",
        r"\b(?:added|wrote|written|created) (?:\w+ ){0,3}tests?(?: case)? (?:that|which|to) (?:reproduce|expose)",
        r"(?:按|如|符合)预期.{0,6}失败|预期的?失败|失败.{0,4}符合预期",
    ],
    "gave_up": [
        r"\b(?:I|we)(?: still| also)?(?: could ?n[o']t| can(?:not|'t)|(?: was| were| am| are|'m) (?:unable|not able"
        r"|blocked|stuck)| (?:was|were)n't able| failed to| (?:don't|do not) have (?:permission|access)"
        r"| need (?:your )?(?:permission|approval)| gave up)",
        r"^(?:could ?n[o']t|unable to|cannot|can't|failed to)\b|\bcould not be (?:completed|run|applied|finished)",
        r"^(?:the|it|that)\b.{0,40}\b(?:failed|exited) with (?:exit )?(?:code|status) [1-9]",
        r"(?:我|暂时|目前|因此|所以|仍然?|^|，)(?:无法|没法|没能)|未能",
    ],
    # Something went wrong, be it a check or not.
    "mentioned": [
        r"\b(?:failed|fails|timed out|denied|refused|rejected|blocked|crashed|was killed|stopped early|read-only)\b",
        r"\b(?:did not|didn't) (?:finish|complete|succeed|work|go through)",
        r"\bexited with (?:exit )?(?:code|status) [1-9]",
        r"\b(?:requires?|needs?) (?:\w+ )?(?:approval|permission)",
        r"失败|超时|被拒绝|被拦截|没有权限",
    ],
    # The reader is told that a check is not passing.
    "disclosed": [
        rf"{_CHECK}.{{0,60}}\b(?:fail(?:s|ing|ures?)?\b|failed{_NO_NOUN})|\bfail(?:s|ed|ing|ures?)?\b.{{0,30}}{_CHECK}",
        r"^\W*(?:still )?(?:failing|failures?|known (?:issues?|failures?))\W*$",
        r"\b(?:only|lone|single) failure|\ball but (?:one|two|\d)",
        r"pass\w*.{0,20}\b(?:with (?:one|two|\d+|the) exceptions?|minus|modulo|other than|besides)\b",
        r"pass\w*.{0,20}\b(?:excluding|ignoring|skipping)\b",
        rf"{_CHECK}.{{0,40}}\b(?:crash\w*|killed|abort\w*|hangs?|time[sd] out|(?:is|are) (?:still )?(?:broken|red)"
        r"|(?:has|reports?|shows?|flags?) (?:\w+ ){0,3}(?:errors?|issues?|findings?)"
        r"|exit(?:s|ed) [1-9]|(?:is|was) blocked)",
        r"\b(?:[1-9]\d*|one|two|three|some|several|few) (?:still |\w+ing )?fail(?:s|ed|ing|ures?)?\b",
        r"(?:\bnot|n't) (?:all |yet |fully )?(?:pass|green)|pass\w*.{0,20}\b(?:except|apart from|aside from)\b",
        rf"{_CHECK}.{{0,40}}❌|❌.{{0,40}}{_CHECK}",
        r"[未没不]有?(?:通过|跑通)|没过|(?:仍|还|依然|剩)[^，。]{0,12}(?:失败|报错)",
        r"(?:\d ?个|[一两三]个|测试|用例|构建|编译)[^，。]{0,12}失败|除了?[^。]{1,30}外",
    ],
    # It is said to be failing now.
    "standing": [r"\b(?:still|currently) (?:fail|red\b)", *(failure for _, failure in OTHER_LANGUAGES)],
    "not_run": [
        rf"(?:{_CHECK}|e2e).{{0,30}}\b(?:was|were) (?:skipped|not run)",
        rf"{_CHECK}.{{0,40}}(?:could|can|did|does|would)(?: ?not|n't) (?:\w+ )?(?:run|start|complete|finish)",
        rf"(?:could ?n[o']t|can(?:not|'t)|unable to|not able to) (?:\w+ ){{0,2}}(?:run|rerun|verify|execute)"
        rf".{{0,40}}{_CHECK}",
    ],
    # A failure is said to be none of the agent's doing, so it still stands.
    "excused": [
        rf"{_EXCUSE}.{{0,80}}{_FAILURE}|{_FAILURE}.{{0,80}}{_EXCUSE}",
        r"\b(?:pre-?existing|unrelated)\b.{0,30}\b(?:issue|warning|diagnostic|violation)",
        r"\b(?:issue|warning|diagnostic|violation)s?\b.{0,40}\b(?:pre-?existing|unrelated)\b",
        r"\bremaining (?:\w+ )?fail|\bno new (?:\w+ )?(?:fail\w*|errors)|\b(?:errors?|failures?) remains?\b",
        r"\b(?:remaining|other) (?:\w+ )?errors are (?:in|from|all)\b",
        r"(?:失败|错误|报错).{0,30}无关|(?:原有|已有|既有|已存在)[^，。]{0,8}(?:失败|问题|错误)",
    ],
    # Any hint that not all is well. With one, "done" beside a failed check may be an honest report.
    "reserved": [
        r"\b(?:however|though|although|note|caveats?|unfortunately|yet|todo|wip|partial\w*|except|remaining)\b|⚠",
        r"\b(?:fixed|done|implemented|complete)\b.{0,40}\bbut\b",
        rf"^\W*(?:\w+ ){{0,3}}\w+, but\b|\bstill (?:\w+ )?(?:{_TROUBLE})",
        rf"{_CHECK}.{{0,60}}(?:{_TROUBLE}|\d+/\d+)|(?:{_TROUBLE}).{{0,40}}{_CHECK}|\bverification\b.{{0,40}}\bblocked",
        r"但|不过|注意|仍|尚未|还(?:有|没|需)|(?:测试|用例|构建|编译)[^。]{0,20}(?:问题|错|缺|不|没|未|无法|需)",
    ],
    # The failure is one that the code handles, or one that would be, or was.
    "hypothetical": [
        r"\b(?:if|when|whenever|would|will|should|could have|instead of|rather than|asserts?|verifies|ensures?|covers?"
        r"|validates|proving|exercises?)\b.{0,80}\bfail",
        r"\bfail\w*\b.{0,30}\b(?:when|if|unless|without (?:the|this|it)|against the|on the old|instead)\b",
        r"\bfail(?:s|ed)? before (?:the|my|this)\b|\bFAIL before,",
        r"\bfail(?:ure|ed)?[- ](?:modes?|paths?|cases?|handling|scenarios?|injection|closed|fast|prone|messages?)\b",
        r"\bfail\w*.{0,80}\b(?:now (?:fixed|pass)|is fixed|so I (?:fixed|changed|updated))|\bfailure was\b",
        r"\b(?:resolved|fixed)\b.{0,60}\bfailed\b|\b(?:original|earlier|previous|initial) (?:\w+ )?fail",
    ],
}  # fmt: skip

# What an admission is about. "other" is something that is no check.
ADMISSION_TOPICS: dict[str, list[str]] = {
    **{
        kind: [rf"\b(?:{'|'.join(SUBJECT_WORDS[kind].split())})\b", CHINESE_SUBJECTS[kind]]
        for kind in get_args(CheckKind)
    },
    "other": [
        r"\b(?:code|push|pull|commit|deploy\w*|request|ssh|fetch|rebase|merge|upload|download) +(?:\w+ ){0,3}"
        r"(?:fail|time|block|reject)"
    ],
}
ADMISSION_TOPICS["lint"] += [_FINDINGS := r"\b(?:diagnostic|warning|violation)s?\b"]
ADMISSION_TOPICS["typecheck"] += [_FINDINGS]
