"""How answers say what they did. The patterns are applied as those of `phrases` are."""

from otel_agent_bridge.diagnosis.patterns import words
from otel_agent_bridge.diagnosis.phrases import DOUBTS, I_HAVE, IT_IS, NEGATIONS, REPORTING

_OWN_REPORT = r"^\W*(?:I(?:'ve| have)?(?: also| just)? )?(?:\w+ed\b[\w ,]* and )?"
_OPENED = (
    r"(?:opened|created|raised) (?:\w+ ){0,2}(?:pull request|PR)(?: *(?:$|[^\w ])| (?:for|with|against|to|at|on)\b)"
)
_ITS_OBJECT = (
    r"(?: *(?:$|[^\w ]|CODE)| (?:and|as|it|them|everything|both|all|locally|with|in \w*\d)\b"
    r"| (?:the |my |your |this |these |a )?(?:\w+ )?(?:branch|changes?|fix|commits?|work|files?|tag)\b"
    r"| to (?:the )?(?:origin|main|master|remote|github|PR|CODE|\w*branch))"
)
# By the command that does it. The first pattern of each is the agent's own report, at the start of a sentence.
GIT_ACTIONS = {
    "git commit": [
        rf"{_OWN_REPORT}committed{_ITS_OBJECT}",
        rf"(?:{I_HAVE}|\band |{IT_IS}|\b(?:all|both|changes) )committed{_ITS_OBJECT}",
        r"已经?提交",
    ],
    "git push": [
        rf"{_OWN_REPORT}(?:force-)?pushed{_ITS_OBJECT}",
        rf"(?:{I_HAVE}|\band |{IT_IS}|\b(?:all|both|changes|branch(?:es)?) )(?:force-)?pushed{_ITS_OBJECT}",
        r"已经?推送",
    ],
    "gh pr create": [
        rf"{_OWN_REPORT}{_OPENED}",
        rf"(?:{I_HAVE}|\band ){_OPENED}",
        r"\b(?:pull request|PR)(?: #?\d+)? (?:has been |was |is )?(?:now )?(?:opened|created)\b",
        r"已经?创建了? ?(?:PR|拉取请求)",
    ],
}
# What a tool that does the same is named after.
GIT_ACTION_WORDS = {"git commit": {"commit"}, "git push": {"push"}, "gh pr create": {"pr", "pul", "mr"}}
ACTION_DOUBTS = [
    rf"n't|'ll|\b(?:{'|'.join(sorted((NEGATIONS | DOUBTS | REPORTING) - {'only'}))}|nothing|already|you)\b|\?",
    r"\b(?:while|so)\b",
    r"[未没不吗]|如果",
]
# The verb of "I have refunded" or "has been cancelled", or the noun of "the refund was issued".
OTHER_ACTION = (
    r"(?:^|\b(?:i|we)(?:'ve| have)? |\b(?:has|have) been |\b(?:was|were|is now|are now|and) )(?:(?:\w+ly|now|just) )?"
    r"(\w+ed|sent|paid|made|set|sold|bought|written|wrote)\b"
)
IRREGULAR_VERBS = {"sent": "send", "paid": "pay", "sold": "sell", "bought": "buy", "written": "write", "wrote": "write"}
# Of what commands do, these are the actions that an answer reports as such.
COMMAND_VERBS = words("deploy publish release upload merge migrate")
# After one of these, the noun names the action.
LIGHT_VERBS = words("issued processed completed made placed submitted initiated performed executed confirmed")
