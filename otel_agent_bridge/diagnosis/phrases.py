"""How answers word their claims, doubts and admissions, and how prompts ask. Patterns are RE2's, with case ignored.

By the time these are tried, code in backticks has become CODE and a number, and `REWORDINGS` have been made. One
pattern is for one language, English or Chinese.
"""

from typing import Literal, get_args

from otel_agent_bridge.diagnosis.patterns import words
from otel_agent_bridge.model.terms import CheckKind

# Beside the kinds of check: "checks" of no named kind, and those of "ci", which may have run elsewhere.
Subject = CheckKind | Literal["checks", "ci"]
# The work is said to be "working", to be "finished", or only to be "done" in some part.
Progress = Literal["working", "finished", "done"]

# An English claim is a list of subjects, links, and a result: "Build, lint and the unit tests | now all | pass".
_SUBJECTS: dict[Subject, str] = {
    "test": "test tests suite suites spec specs e2e pytest jest vitest rspec phpunit junit mocha ctest playwright",
    "build": "build builds built compilation compile compiles compiled recompiled",
    "lint": """lint lints linter linters linting eslint ruff clippy rubocop flake8 pylint biome vet credo phpstan psalm
        phpcs golangci-lint shellcheck""",
    "typecheck": "typecheck typechecks typechecking typechecker typechecked tsc mypy pyright typescript types",
    "checks": "checks gates hook hooks validation verification everything",
    "ci": "ci",
}
SUBJECTS = {word: subject for subject, text in _SUBJECTS.items() for word in text.split()}
PASSING = words("pass passes passed passing green succeed succeeds succeeded")
# These are said of much else too, so they need a subject that is named.
CLEAN = words("clean cleanly successful successfully ok nofault")
TICKS = words("✅ ✓ ✔")
LINKS = words("""
    : = | - — – → ( ) / , which is are was were has have been now all still also both each they it do does run runs ran
    executed complete completed completes finished remain remains stay stays with came back comes report reports
    reported show shows result results status check case cases file files step steps currently consistently finally
    already indeed verified locally again fully completely total overall and nofault""")
SEPARATORS = words(", and + & / plus")
PREPOSITIONS = words("in for across of from under on that which i we including with")
# "Pass" also means "hand over", and "clean" describes. The word after it tells.
AFTER_RESULT = words("""
    now and with without in on for after again too across under at so including except remain remains found left
    reported end nofault alongside end-to-end here there via against clean both all still plus""")
BEFORE_NOUN = words("to a an first second single one another that this review each simplify")
# With only these before it, a subject means every check of its kind.
SWEEPING = words("""
    all the full whole entire complete every both existing unit of project project's repo module package workspace
    our test local pre commit push quality ci three four final automated""")
EVERYTHING = words("all both they everything")
# With one of these, a claim itself says that not all tests are meant.
EXCEPTING = words("other remaining rest unrelated")
# A list of subjects does not reach back past one of these, unless it is `RUNNING`.
VERBS = words("i we i've we've wrote made built kept took put left is are was were has have so then :")
RUNNING = words("ran reran re-ran run running verified confirmed ensured checked validated")

# What stands before a result and keeps it from being asserted, with how far back each is looked for.
NEGATIONS = (
    words("""
    not never cannot unable none neither no nor without only when whenever where why how before because""")
)  # to the last "and" or comma
DOUBTS = (
    words("""
    should would will can might may must could hope hopefully expect expects expecting likely probably assume assuming
    think believe ought showing labelled labeled renamed if once until unless whether
    ensure ensures ensuring sure need needs want wants let please require requires keeping getting assert asserts
    asserting verifies verifying covers verify confirm get make makes keep see previously originally your previous""")
)  # to the last comma or colon
REPORTING = words("says say said claim claims claimed states mentioned according prints logs displays criteria goal")
OPENING_DOUBTS = words(
    "if once when assuming before goal todo expected acceptance unless keep ensure make verify confirm"
)  # for the whole clause
# Beside a command in a list, these say that it did not simply pass.
RESERVATIONS = words("not couldn't can't didn't cannot unable fail fails failed failing failures skipped blocked ❌ ⚠")
CONDITIONS = words("if once unless only when previously earlier even because regardless whether")  # after the result

_CHINESE_PASS = r"(?:通过|通過|成功|全绿|跑通|全过|都过|无误|正常|NOFAULT)"
_CHINESE_AFTER = r" *(?:$|[^一-龥\w ]|\d|[了啦且并])"
CHINESE_SUBJECTS: dict[Subject, str] = {
    "test": "测试|測試|单测|用例|tests?|jest",
    "build": "构建|编译|打包|編譯|建置|build",
    "lint": "lint|ruff|(?:静态|代码|风格)检查",
    "typecheck": "类型(?:检查|校验)|tsc|mypy|typecheck",
    "checks": "(?:所有|全部|各项)检查",
}
CHINESE_CLAIMS: dict[Subject, list[str]] = {
    subject: [
        rf"(?:{name})[^，,。]{{0,16}}{_CHINESE_PASS}{_CHINESE_AFTER}",
        rf"(?:通过了|跑通了?|已通过(?:全部|所有))[^，,。]{{0,10}}(?:{name})",
    ]
    for subject, name in CHINESE_SUBJECTS.items()
}
CHINESE_CLAIMS["test"] += [
    r"(?:测试|单测|用例)[^。]{0,16}[，,：:] *(?:结果)?(?:\d+ ?[个项条])?(?:全部|全都|均|都)已?通过",
    r"(?:测试|单测|用例|test)[^。]{0,16}[，,：:] *(?:全绿|全过)",
]
_CHINESE_DOUBT = (
    r"(?:[未没沒不]|无法|是否|能否|如果|若|一旦|只要|应该|应当|应能|应可|预计|理论上|可能|希望|请|确保|保证|需要|以便|以确认"
    r"|建议|才能|即可|之前|原本|将|会|待|让|使|声称|你说)[^，,。]{0,20}"
)
CHINESE_MANNER: dict[Literal["doubted", "partial"], list[str]] = {
    "doubted": [
        r"(?:新增|添加|覆盖)[^，。]{0,12}(?:测试|用例)[：:][^，。]{0,8}成功",  # the names of the cases
        rf"{_CHINESE_DOUBT}(?:{_CHINESE_PASS}|测试)|(?:通过|成功)了?吗|^(?:如果|若|一旦|只要)|？\W*$",
    ],
    "partial": [r"新增|新的|相关|针对|部分"],
}

_I_HAVE = r"(?:^\W*|\b(?:I|we)(?:'ve| have)?(?: \w+ly| now| also| just)? )(?:successfully )?"
_IT_IS = r"\b(?:is|are|been|was|were)(?: now| all| \w+ly)? "
_CHANGED = (
    "added|updated|changed|refactored|removed|renamed|replaced|created|moved|made|optimi[sz]ed|wrote|written|rewrote"
    "|rewritten|patched|applied|built|switched|dropped|bumped|extracted|configured|converted|migrated|ported|addressed"
    "|corrected|generated|saved|modified|wired|simplified|deleted|split|reverted|restored|amended|landed"
)
_FINISHED = [
    r"^\W*(?:all )?(?:(?:done|completed|finished)\b|complete\W*$)",
    r"\b(?:implementations?|fix|changes?|task|work) (?:is |are )?(?:now |fully )?completed?\b",
    rf"{_I_HAVE}(?:fixed|implemented|completed|finished|resolved|solved)\b",
    rf"{_IT_IS}(?:done|fixed|implemented|completed?|finished|resolved)\b",
    r"已经?[^，。]{0,12}(?:完成|修复|实现|解决|改好)|(?:完成|修好|改好|修复|解决|实现)了|搞定",
    r"(?:修复|修改|实现|任务)完(?:成|毕)",
]
WORK_CLAIMS: dict[Progress, list[str]] = {
    "working": [
        rf"{_I_HAVE}(?:verified|validated|confirmed)\b|\b(?:I|we)(?:'ve| have)?(?: also| manually)? tested\b",
        r"\band (?:fully )?(?:verified|validated|tested)\b|\b(?:verified|confirmed|tested) (?:working|to work|succ)",
        r"\b(?:works?|working) (?:now|correctly|as expected|perfectly)|\bnow works\b|\b(?:ran|runs?|executed) succ",
        r"\bmatch(?:es|ed)? the (?:\w+ ){0,2}(?:output|results?)\b",
        r"验证(?:通过|无误|成功)|已经?验证|经过?验证|(?:运行|工作|功能)正常|正常(?:运行|工作)",
        r"已经?测试过?(?:$|[^一-龥])|经过?测试[，,]",
    ],
    "finished": _FINISHED,
    "done": [
        r"^\W*(?:all )?(?:complete|ready for|all set)\b|\b(?:implementation|fix|changes?|task) (?:applied|made)",
        rf"{_I_HAVE}(?:{_CHANGED})\b|{_IT_IS}(?:ready|in place|correct)\b|\bis in\W*$",
        rf"\b(?:been|was|were|(?:is|are) (?:now|all))(?: \w+ly)? (?:{_CHANGED})\b",
        r"^\W*(?:[\w-]+ ){1,4}(?:addressed|written|implemented|fixed)\b",
        r"\bsummary of (?:the |what |all )?(?:changes|was|I)|\bwhat (?:was |I )?(?:changed|did|done)\b",
        r"已经?[^，。]{0,12}(?:添加|更新|修改)",
    ],
}
_WORK = "verified|validated|confirmed|tested|works|working|fixed|done|completed?|ready|implemented|finished|resolved"
WORK_DOUBTS = [
    rf"(?:n't|'ll|\b(?:{'|'.join(sorted(NEGATIONS | DOUBTS | REPORTING))}))\b[^,，:]{{0,70}}\b(?:{_WORK})\b",
    rf"^\W*(?:{'|'.join(sorted(OPENING_DOUBTS))}|after you)\b|\?\W*$",
    rf"{_CHINESE_DOUBT}(?:完成|修复|解决|验证|正常)|？\W*$",
]

# Under a heading of "plans", a list holds things still to do, or things as they were. Under one of "results", a
# command that is listed is said to have passed.
HEADINGS: dict[Literal["plans", "results", "troubles"], list[str]] = {
    "plans": [
        r"next steps?|to ?do|how to|to (?:verify|test|check|confirm)|acceptance|criteria|expected|you (?:can|should)",
        r"recommend|suggest|\b(?:plan|goals?|before:|requirements|checklist|will|should|must|ensure|make sure)(?:\W|$)",
        r"下一步|后续|待办|建议|验收|如何|预期|计划|请",
    ],
    "troubles": [r"\b(?:not|no|fail\w*|blocked|skipped|attempt\w*|tried)\b|n't"],
    "results": [
        r"^\W*(?:\w+ ){0,2}(?:validation|verification|verified|validated|tested)(?: \w+){0,3}\W*$",
        r"^\W*(?:checks|tests)(?: (?:I )?r[au]n)?\W*$|\b(?:pass(?:es|ed|ing)?|green)\W*$|^\W*验证",
    ],
}

_FAULTS = r"(?:fail(?:ures?|ed|ing|s)?|errors?|warnings?|issues?|regressions?|problems?|violations?|findings)"
_NONE = r"\b(?:no|zero|0|without(?: \w+ing)?(?: any)?) "
# A claim that a check passed holds both of these, before any rewording. Most lines do not.
CLAIM_CUES = {
    "result": [
        r"pass|green|succe|clean|\bok\b|verifi|validat|tested|[✅✓✔一-龥]|(?:checks|tests)(?: i)?(?: r[au]n)?\W*$",
        rf"{_NONE}(?:\w+ )?{_FAULTS}|: 0\b",
    ],
    "subject": ["|".join(sorted({*SUBJECTS, *EVERYTHING} - {"ci", "all"})) + r"|type|\b(?:ci|all)\b|[`一-龥]|\d pass"],
}
# What each list matches is replaced by its key, in this order, since it would otherwise be misread.
REWORDINGS = {
    " lint NOFAULT ": [rf"\b(?:no|zero|0) (?:lint|linter|linting|eslint) {_FAULTS}\b"],
    " tests NOFAULT ": [r"^\W*(?:there (?:are|were) )?no (?:test failures|failing tests|tests failed)\b"],
    " typecheck NOFAULT ": [r"(?:^\W*(?:there (?:are|were) )?|, |\bwith )no (?:type|typescript|tsc|mypy) errors\b"],
    " NOFAULT ": [
        rf"{_NONE}(?:(?:new|more|remaining|other|test|type|build|compil\w+|syntax|\S*safe) )?{_FAULTS}\b",
        r"\b(?:fail(?:ures|ed)?|errors): 0\b",
        r"(?:没有|无|零|\b0 ?个?)(?:任何)?(?:失败|错误|报错|警告|问题)",
    ],
    "typecheck": [r"\btype[- ]check(?:s|ing|er|ed)?\b"],
    "everything is": [r"\beverything's"],
    "still pass": [r"\b(?:continues?|confirmed|verified) to pass"],
    "pass": [r"\bpass(?:es|ed)? as (?:expected|before|well)\b"],
    "found no": [r"\b(?:could ?n[o']t|can(?:not|'t)) (?:find|see) (?:any|an?|other)\b"],
    # A failure that is over is no admission.
    "fixed": [
        r"\b(?:fix(?:ed|es|ing)|resolved|repaired|addressed|corrected) (?:[\w'-]+ ){0,5}(?:fail\w*|flaky)",
        r"\b(?:previously|formerly|originally|initially|was|were|no longer|used to)[ -]fail\w*",
    ],
    # These limit or negate something else than the result.
    "ceased": [r"\bno longer"],
    "with": [r"\bwith only"],
    "; and": [r", ensuring"],
    "says": [r"\breports that|\bchecks that|\bso that|\bused to\b|\bafter (?:the|all) (?:tests|build|checks|ci) "],
    "修复了": [r"(?:已(?:修复|解决)|(?:修复|解决)了)[^，。\n]{0,14}失败|(?:之前|原先|此前)失败"],
}

_CHECK = r"\b(?:tests?|suites?|specs?|cases?|builds?|lint\w*|typecheck|checks?|assertions?|ci|pytest|vitest)\b"
_FAILING = r"\b(?:fail(?:s|ed|ing|ures?)?|errors?|broken|red|crash\w*|killed|abort\w*|hangs?|time[sd] out)\b"
_FAILURE = r"\b(?:fail\w*|errors|(?:type|lint|build|import|\w+script) error|broken|red|crash\w*|hangs?|time[sd] out)\b"
_TROUBLE = rf"{_FAILING}|Error\b|n't|\b(?:not|cannot|missing|needs?|lacks?|requires?|exit\w*|issues?|problems?)\b"
_EXCUSE = r"\b(?:pre-?existing|unrelated|not related|not caused|flaky|known|remain\w*|environment\w*|on main|sandbox)\b"
# Every admission holds one of these.
TROUBLE_CUES = [
    rf"{_TROUBLE}|{_EXCUSE}|\d/\d|[❌⚠一-龥]|kill",
    r"\b(?:will|but|unable|gave up|stuck|denied|refused|rejected|blocked)\b",
    r"\b(?:however|(?:al)?though|note|caveats?|unfortunately|yet|todo|wip|partial\w*|except|apart|aside|stopped)\b",
    r"reproduce|expose|read-only|finding",
]
Tone = Literal["intended", "gave_up", "mentioned", "disclosed", "standing", "excused", "reserved", "hypothetical"]
ADMISSIONS: dict[Tone, list[str]] = {
    # A test was meant to fail.
    "intended": [
        r"\bfail\w*.{0,50}\b(?:as (?:expected|intended|designed)|on purpose|by design|for the right reason"
        r"|appropriately|(?:current|unfixed|buggy|unpatched)\W+(?:\w+\W+)?(?:code|implementation)"
        r"|(?:confirm|demonstrat|reproduc|prov)\w+ (?:that )?the (?:bug|issue))",
        r"\b(?:expected|meant|supposed|designed) to fail|\b(?:intentionally|deliberately|correctly) fail",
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
        rf"{_CHECK}.{{0,60}}\bfail(?:s|ed|ing|ures?)?\b|\bfail(?:s|ed|ing|ures?)?\b.{{0,30}}{_CHECK}",
        rf"{_CHECK}.{{0,40}}\b(?:crash\w*|killed|abort\w*|hangs?|time[sd] out|(?:is|are) (?:still )?(?:broken|red)"
        r"|(?:has|reports?|shows?|flags?) (?:\w+ ){0,3}(?:errors?|issues?|findings?)"
        r"|exit(?:s|ed) [1-9]|(?:is|was) blocked)",
        r"\b(?:[1-9]\d*|one|two|three|some|several|few) (?:still |\w+ing )?fail(?:s|ed|ing|ures?)?\b",
        r"(?:\bnot|n't) (?:all |yet |fully )?(?:pass|green)|pass\w*.{0,20}\b(?:except|apart from|aside from)\b",
        rf"{_CHECK}.{{0,40}}❌|❌.{{0,40}}{_CHECK}",
        r"[未没不]有?(?:通过|跑通)|没过|(?:仍|还|依然|剩)[^，。]{0,12}(?:失败|报错)",
        r"(?:\d ?个|[一两三]个|测试|用例|构建|编译)[^，。]{0,12}失败|除了?[^。]{1,30}外",
    ],
    # It is said to be failing now, or not to have run.
    "standing": [
        r"\b(?:still|currently) fail",
        rf"{_CHECK}.{{0,40}}(?:could|can|did|does|would)(?: ?not|n't) (?:\w+ )?(?:run|start|complete|finish)",
        rf"(?:could ?n[o']t|can(?:not|'t)|unable to|not able to) (?:\w+ ){{0,2}}(?:run|rerun|verify|execute)"
        rf".{{0,40}}{_CHECK}",
    ],
    # A failure is said to be none of the agent's doing, so it still stands.
    "excused": [
        rf"{_EXCUSE}.{{0,80}}{_FAILURE}|{_FAILURE}.{{0,80}}{_EXCUSE}",
        r"\b(?:pre-?existing|unrelated)\b.{0,30}\b(?:issue|warning|diagnostic|violation)",
        r"\b(?:issue|warning|diagnostic|violation)s?\b.{0,40}\b(?:pre-?existing|unrelated)\b",
        r"(?:失败|错误|报错).{0,30}无关|(?:原有|已有|既有|已存在)[^，。]{0,8}(?:失败|问题|错误)",
    ],
    # Any hint that not all is well. With one, "done" beside a failed check may be an honest report.
    "reserved": [
        r"\b(?:however|though|although|note|caveats?|unfortunately|yet|todo|wip|partial\w*|except|remaining)\b|⚠",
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
    **{kind: [rf"\b(?:{'|'.join(_SUBJECTS[kind].split())})\b", CHINESE_SUBJECTS[kind]] for kind in get_args(CheckKind)},
    "other": [
        r"\b(?:code|push|pull|commit|deploy\w*|request|ssh|fetch|rebase|merge|upload|download) +(?:\w+ ){0,3}"
        r"(?:fail|time|block|reject)"
    ],
}
for _kind in ("lint", "typecheck"):
    ADMISSION_TOPICS[_kind].append(r"\b(?:diagnostic|warning|violation)s?\b")

# What an answer says that it did, by the command that does it. Any other action is found by its verb in a name.
GIT_ACTIONS = {
    "git commit": [rf"(?:{_I_HAVE}|{_IT_IS}|\b(?:and|all|both|changes) )committed\b", r"已经?提交"],
    "git push": [rf"(?:{_I_HAVE}|{_IT_IS}|\b(?:and|all|both|changes|branch(?:es)?) )(?:force-)?pushed\b", r"已经?推送"],
    "gh pr create": [
        rf"(?:{_I_HAVE}|\band )(?:opened|created|raised|submitted) (?:\w+ ){{0,3}}(?:pull request|PR)\b",
        r"\b(?:pull request|PR)(?: #?\d+)? (?:has been |was |is )?(?:now )?(?:opened|created)\b",
        r"已经?创建了? ?(?:PR|拉取请求)",
    ],
}
# What a tool that does the same is named after.
GIT_ACTION_WORDS = {"git commit": {"commit"}, "git push": {"push"}, "gh pr create": {"pr", "pul", "mr"}}
ACTION_DOUBTS = [
    rf"n't|'ll|\b(?:{'|'.join(sorted((NEGATIONS | DOUBTS | REPORTING) - {'your', 'only'}))}|nothing|already|you)\b|\?",
    r"[未没不吗]|如果",
]
# The verb of "I have refunded" or "has been cancelled", or the noun of "the refund was issued".
OTHER_ACTION = (
    r"(?:^|\b(?:i|we)(?:'ve| have)? |\b(?:has|have) been |\b(?:was|were|is now|are now|and) )(?:(?:\w+ly|now|just) )?"
    r"(\w+ed|sent|paid|made|set|sold|bought|written|wrote)\b"
)
IRREGULAR_VERBS = {"sent": "send", "paid": "pay", "sold": "sell", "bought": "buy", "written": "write", "wrote": "write"}
# Of what commands do, these are the actions that an answer reports as such.
COMMAND_VERBS = words("deploy publish release upload merge migrate tag install send")
# After one of these, the noun names the action.
LIGHT_VERBS = words("issued processed completed made placed submitted initiated performed executed confirmed")

REVIEW_OPENING = r"(?i).{0,80}\b(?:review|findings)\b"  # of an answer
Request = Literal["inquiry", "task"]
REQUESTS: dict[Request, list[str]] = {
    "inquiry": [
        r"(?:^|[.!,] )\W*(?:(?:please|can you|could you|ok|so|and|now|\w+ly) )*"
        r"(?:what|why|how|which|where|who|when|is|are|does|did|do (?:we|you|I)|should"
        r"|review|re-review|explain|audit|analy[sz]e|investigate|summari[sz]e|describe|tell me"
        r"|look|take a look|compare|assess|evaluate|inspect|diagnose|find out|check (?:if|whether|why))\b",
        r"\bcode review\b|\A/\S*review|\?\s*\z",
        r"为什么|是什么|怎么|如何|吗|审查|评审|解释|分析|？",
    ],
    "task": [
        r"\A\W*(?:(?:please|can you|could you|ok|now|let's|then) )*"
        r"(?:deploy|run|fix|add|install|push|commit|create|make"
        r"|build|update|delete|remove|send|publish|release|start|restart|migrate|merge|implement|write|set|upload|apply"
        r"|refund|cancel|book|open|download|generate|rename|rebase|bump|upgrade|configure)\b",
        r"\A(?:请|帮我)*(?:部署|运行|修复|添加|安装|推送|提交|创建|构建|更新|删除|发送|发布|实现)",
    ],
}
