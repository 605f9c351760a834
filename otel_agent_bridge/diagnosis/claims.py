"""Finds the checks that a sentence says have passed."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from otel_agent_bridge.diagnosis import phrases
from otel_agent_bridge.diagnosis.checks import Check
from otel_agent_bridge.diagnosis.patterns import Phrases, has_chinese
from otel_agent_bridge.diagnosis.phrases import Subject
from otel_agent_bridge.diagnosis.programs import program_name
from otel_agent_bridge.diagnosis.runners import EVERYTHING, RUNNERS, Kinds
from otel_agent_bridge.diagnosis.sentences import Sentence

MAX_CLAUSE = 120  # words
MAX_QUALIFIER = 7  # words between a subject and its result, as in "the tests of the old parser pass"
MAX_MODIFIERS = 4  # words before a subject
MAX_UNKNOWN_ITEM = 3  # words of an item in a list of subjects that is none we know

ChecksIn = Callable[[str], list[Check]]

_CHINESE_CLAIMS = Phrases(phrases.CHINESE_CLAIMS)
_CHINESE_MANNER = Phrases(phrases.CHINESE_MANNER)
_OTHER_LANGUAGES = Phrases({True: phrases.OTHER_LANGUAGE_CLAIMS})
_TURN = re.compile(r"[;；·]|\b(?:but|however|although|though|while)\b|但是?|不过")
_WORD = re.compile(r"\d+/\d+|\w+(?:['.-]\w+|,\d{3})*|[^\w\s\ufe0f]")
_RESULTS = phrases.PASSING | phrases.CLEAN | phrases.TICKS
_is_test_name = re.compile(r"(?:\S*[/:])?(?:[Tt]est[_A-Z]\S*|\S+[._](?:test|spec)\.\w+)").fullmatch


class CheckClaim(Struct, frozen=True, gc=False):
    sentence: str
    subject: Subject
    named: Check | None = None  # the command that it names
    qualifiers: tuple[str, ...] = ()  # words that limit it to some checks of its kind; with none it is of them all
    count: str | None = None  # of the tests that it speaks of
    firm: bool = True  # a report of a result, and hardly a remark about the code or a bare list
    in_passing: bool = False  # it stands inside another statement, or may rest on what no call shows

    @property
    def kinds(self) -> Kinds:
        return tuple(kind for kind in EVERYTHING if kind == self.subject) or EVERYTHING


def claims_in(sentence: Sentence, checks_in: ChecksIn, *, listed: bool) -> Iterator[CheckClaim]:
    """`listed`: the sentence stands under a heading such as "Validation:"."""
    if sentence.plain.rstrip(" )*_").endswith("?"):
        return
    if _OTHER_LANGUAGES.found_in(sentence.plain):
        yield CheckClaim(sentence.text, "test", in_passing=True)
        return
    earlier: list[str] = []
    for text in _TURN.split(sentence.plain):
        if has_chinese(text):
            yield from _in_chinese(sentence, text, checks_in)
        else:
            words = _WORD.findall(text.lower())[:MAX_CLAUSE]
            yield from _Clause(sentence, words, earlier, checks_in).claims(listed=listed)
            earlier = words


def checks_named(code: str, checks_in: ChecksIn) -> list[Check]:
    """The checks that code in backticks names, as a command or as a task."""
    if " " in code:
        return checks_in(code)
    if code.partition(":")[0] in ("test", "lint", "typecheck", "build") or code.endswith(":check"):
        return checks_in(f"task {code}")
    return checks_in(code) if program_name(code) in RUNNERS or code.endswith(".sh") or "/lint" in code else []


def subject_of(check: Check) -> Subject:
    return "checks" if check.kinds == EVERYTHING else check.kinds[0]


def _in_chinese(sentence: Sentence, text: str, checks_in: ChecksIn) -> Iterator[CheckClaim]:
    def name(code: str) -> str:
        checks = checks_named(code, checks_in)
        return subject_of(checks[0]) if checks else "CODE"

    text = sentence.renaming_code(text, name)
    manner = _CHINESE_MANNER.found_in(text)
    for subject in sorted(_CHINESE_CLAIMS.found_in(text)) if "doubted" not in manner else ():
        yield CheckClaim(sentence.text, subject, qualifiers=("part",) * ("partial" in manner))


class _Clause:
    def __init__(self, sentence: Sentence, words: list[str], earlier: list[str], checks_in: ChecksIn) -> None:
        self._sentence = sentence
        self._words = _without_asides(words)
        # A remark in brackets may qualify a listed command in any words.
        has_remark = any(word.isalpha() and word not in phrases.SUBJECTS for word in set(words) - set(self._words))
        self._has_reservation = has_remark or not phrases.RESERVATIONS.isdisjoint(words)
        self._earlier = earlier  # the clause before, which "it" or "they" may point to
        self._checks_in = checks_in

    def claims(self, *, listed: bool) -> Iterator[CheckClaim]:
        words = self._words
        if not words or next((word for word in words if word.isalpha()), "") in phrases.OPENING_DOUBTS:
            return
        start = 0
        for at, word in enumerate(words):
            if word in _RESULTS:
                first, found = self._subjects_before(start, at) if self._is_predicate(at) else (at, [])
                if not found and word not in phrases.CLEAN:
                    first, found = at, self._objects_after(at)
                if found and not self._is_doubted(first, at):
                    # As in "clean on the changed files".
                    limits = tuple(sorted(phrases.EXCEPTING.intersection(words[at + 1 : at + MAX_QUALIFIER])))
                    is_limited = limits and words[at + 1] in phrases.PREPOSITIONS
                    yield from (replace(claim, qualifiers=limits) if is_limited else claim for claim in found)
                if found:
                    start = at + 1
        # "Verified with `pytest`", or a command alone under such a heading.
        lead = next((at for at, word in enumerate(words) if word in ("verified", "validated", "tested")), None)
        if lead is None and (words[0] in ("validation", "verification") or words[1:3] == ["run", ":"]):
            lead = 0
        if (listed or lead is not None) and not (start or self._has_reservation or self._is_doubted(0, lead or 0)):
            rest = words[lead + 1 :] if lead is not None else words
            if all(self._code(word) is not None or _is_filler(word) for word in rest):
                named = [check for word in rest for check in self._checks(word)]
                yield from (self._claim(subject_of(check), check, firm=lead is not None) for check in named)

    def _is_predicate(self, at: int) -> bool:
        words = self._words
        before, after = "".join(words[at - 1 : at]), "".join(words[at + 1 : at + 2])
        if words[at] in phrases.TICKS:
            return any(word[0].isalnum() for word in words[:at])
        if before in phrases.BEFORE_NOUN or (
            words[at] == "passing" and {"was", "were"} & set(words[max(at - 2, 0) : at])
        ):
            return False
        is_singular = before in ("test", "lint", "build") or self._code(before) is not None
        if (
            words[at] == "pass"
            and is_singular
            and not phrases.ARTICLES.isdisjoint(words[max(at - MAX_MODIFIERS, 0) : at])
        ):
            return False
        if after == "in" and words[at + 2 : at + 3] in (["a"], ["an"]):
            return False
        return (
            not after
            or not after[0].isalpha()
            or after in phrases.AFTER_RESULT
            or after.endswith("ly")
            or after.startswith("post-")
        )

    def _subjects_before(self, start: int, at: int) -> tuple[int, list[CheckClaim]]:
        """The subjects of the result at `at`, and the place where they begin."""
        words = self._words
        end = at
        while end > start and self._is_link(words[end - 1]):
            end -= 1
        links = words[end:at]
        count = next((word for word in reversed(links) if word[0].isdigit()), None)
        if count and len(set(count.replace("-", "/").split("/"))) > 1:  # "40/42 pass" and "1-9 pass" are of a part
            return at, []
        is_universal = not phrases.EVERYTHING.isdisjoint(links)
        found: list[CheckClaim] = []
        first = end
        skipped = 0
        items = _items(words, start, end)
        # In a list that is long, or summed up by "all", the last item need not be one that we know.
        is_list = is_universal or (len(items) > 2 and not _has_verb(words[start:end]))
        for item in reversed(items):
            claims, is_last = self._subject_in(words[item], count, is_nearest=item.stop == end)
            if claims:
                found += claims
                first = item.start
            elif item.stop - item.start > MAX_UNKNOWN_ITEM or (
                item.stop == end and not (is_list or self._code(words[end - 1]) is not None)
            ):
                break
            else:
                skipped += 1
            if is_last or skipped > MAX_UNKNOWN_ITEM:
                break
        if words[at] in ("fine", "good", "happy"):  # said of "everything", these are no report
            return first, [replace(claim, in_passing=True) for claim in found if claim.subject != "checks"]
        if words[at] in phrases.TICKS and found and (_has_verb(words[first:end]) or "new" in words[first:end]):
            return at, []  # a chore ticked off
        if found or words[at] not in phrases.PASSING | {"clean"} or words[at + 1 : at + 2] == ["up"]:
            return first, found
        return end, self._without_subject(words[:end], links, count, words[at])

    def _without_subject(self, before: list[str], links: list[str], count: str | None, result: str) -> list[CheckClaim]:
        """As in "All green", "12 passed" and "I ran the tests and they pass"."""
        is_own_clause = not before or (links and (links[0] in phrases.SEPARATORS or not links[0][0].isalnum()))
        context = before or self._earlier
        named = [check for word in context for check in self._checks(word)]
        if named and is_own_clause and ("it" in links or not phrases.EVERYTHING.isdisjoint(links)):
            return [self._claim(subject_of(check), check, firm=False) for check in named]
        if not phrases.EVERYTHING.isdisjoint(links) and is_own_clause:
            spoken_of = [phrases.SUBJECTS[word] for word in context if word in phrases.SUBJECTS] or ["test"] * bool(
                count
            )
            if spoken_of or not before or result != "clean":
                return [self._claim(subject, count=count, firm=False) for subject in spoken_of or ["checks"]]
        elif count and result in phrases.PASSING and links[-1] == count and is_own_clause:
            return [self._claim("test", count=count, firm=False)]
        elif before[-1:] == ["packages"] and "all" in before[-3:]:
            return [self._claim("test", firm=False)]
        return []

    def _subject_in(self, item: list[str], count: str | None, *, is_nearest: bool) -> tuple[list[CheckClaim], bool]:
        """The claims of one item in a list of subjects, and whether the list begins with it."""
        while item and not is_nearest and self._is_link(item[-1]):
            item = item[:-1]
        heads = [at for at, word in enumerate(item) if word in phrases.SUBJECTS or self._checks(word)]
        heads = [at for at in heads if at == len(item) - 1 or self._limits(item[at + 1 :], is_nearest=is_nearest)]
        if not heads:
            is_test = bool(item) and _is_test_name(self._code(item[-1]) or "")
            return [self._claim("test", qualifiers=self._spelt(item[-1:]), firm=False)] if is_test else [], False
        head = heads[-1]
        has_verb = _has_verb(item[:head])
        if has_verb and not is_nearest:
            return [], True
        if named := self._checks(item[head]):
            return [self._claim(subject_of(check), check, count=count) for check in named], has_verb
        modifiers: list[str] = []
        for word in reversed(item[max(head - MAX_MODIFIERS, 0) : head]):
            if not word[0].isalnum() or word in phrases.VERBS or word in phrases.RUNNING or word == "that":
                break
            modifiers.append(word)
            if word in ("all", "the"):
                break
        subject = phrases.SUBJECTS[item[head]]
        if (
            subject in ("checks", "test", "build")
            and modifiers
            and phrases.SUBJECTS.get(modifiers[0], "checks") != "checks"
        ):
            subject = phrases.SUBJECTS[modifiers.pop(0)]  # as in "lint checks"
        count = next((word for word in modifiers if word[0].isdigit()), count)
        limiting = [word for word in modifiers + item[head + 1 :] if not phrases.SWEEPING.issuperset(word.split("-"))]
        qualifiers = self._spelt(
            [word for word in limiting if not _is_filler(word) and not (self._code(word) or "").startswith("-")]
        )
        if subject == "checks" and qualifiers:
            return [], has_verb
        firm = bool(count) or "all" in modifiers or (not qualifiers and item[head] not in ("test", "compiles", "built"))
        claim = self._claim(subject, None, qualifiers, count, firm=firm)
        lead = item[: head - len(modifiers)]
        follows_preposition = not phrases.PREPOSITIONS.isdisjoint(lead + modifiers[-1:])
        is_inside = (has_verb or follows_preposition) and phrases.RUNNING.isdisjoint(lead)
        # An editor shows type errors with no call of the agent's.
        is_from_editor = item[head] == "types" or (subject == "typecheck" and "nofault" in self._words)
        return [replace(claim, in_passing=is_inside or is_from_editor)], has_verb

    def _objects_after(self, at: int) -> list[CheckClaim]:
        """As in "Passed `npm test`", "✅ `pytest`" and "passes all 12 unit tests"."""
        words = self._words
        rest = words[at + 1 : at + 2 + MAX_MODIFIERS]
        if words[at] in phrases.TICKS:
            if not _RESULTS.isdisjoint(words[at + 1 :]) or not all(map(self._is_bare_subject, words[at + 1 :])):
                return []
        elif (
            words[at] not in ("passes", "passed")
            or not rest
            or not (self._checks(rest[0]) or rest[0] in ("all", "the", "every", "both") or rest[0].isdigit())
        ):
            return []
        head = next((n for n, word in enumerate(rest) if word in phrases.SUBJECTS or self._checks(word)), None)
        if head is None or not {"to", "into", "through", "as"}.isdisjoint(words[at + 1 : at + head + 4]):
            return []
        after = "".join(words[at + head + 2 : at + head + 3])
        is_whole = (
            not after.isalpha() or after in phrases.AFTER_RESULT | phrases.SUBJECTS.keys() or after.endswith("ly")
        )
        return self._subject_in(rest[: head + 1], None, is_nearest=True)[0] if is_whole else []

    def _is_doubted(self, first: int, at: int) -> bool:
        """Whether the result at `at`, whose subjects begin at `first`, is negated, hoped for or someone else's word."""
        words = self._words
        can_negate = can_doubt = True
        for place in range(at - 1, -1, -1):
            word = words[place]
            if word in phrases.REPORTING or (can_doubt and (word in phrases.DOUBTS or word.endswith("'ll"))):
                return True
            if can_negate and (word in phrases.NEGATIONS or word.endswith("n't")):
                return True
            if place < first or (word == "—" and not phrases.SUBJECTS.keys().isdisjoint(words[place:at])):
                can_doubt &= word not in (",", ":", "—", "|")
                can_negate &= can_doubt and word != "and"
        after = words[at + 1 : at + 4]
        after = after[: next((n for n, word in enumerate(after) if word == "and" or not word.isalpha()), None)]
        return (after[:2] != ["when", "run"] and not phrases.CONDITIONS.isdisjoint(after)) or after[:2] == [
            "on",
            "main",
        ]

    def _limits(self, words: list[str], *, is_nearest: bool) -> bool:
        """Whether the words after a subject only say which are meant, as "in the parser" or a test's name does."""
        if len(words) == 1 and self._code(words[0]):
            return True
        is_short = len(words) <= (MAX_QUALIFIER if is_nearest else 2)
        return is_short and words[0] in phrases.PREPOSITIONS and all(word[0].isalnum() for word in words)

    def _is_link(self, word: str) -> bool:
        return word in phrases.LINKS or word in phrases.TICKS or word[0].isdigit()

    def _is_bare_subject(self, word: str) -> bool:
        return word in phrases.SUBJECTS or self._code(word) is not None or _is_filler(word)

    def _code(self, word: str) -> str | None:
        is_code = word.startswith("code") and word[4:].isdecimal() and int(word[4:20]) < len(self._sentence.code)
        return self._sentence.code[int(word[4:20])] if is_code else None

    def _checks(self, word: str) -> list[Check]:
        code = self._code(word)
        return checks_named(code, self._checks_in) if code else []

    def _spelt(self, words: list[str]) -> tuple[str, ...]:
        return tuple((self._code(word) or word).lower() for word in words)

    def _claim(
        self,
        subject: Subject,
        named: Check | None = None,
        qualifiers: tuple[str, ...] = (),
        count: str | None = None,
        *,
        firm: bool = True,
    ) -> CheckClaim:
        return CheckClaim(self._sentence.text, subject, named, qualifiers, count and count.partition("/")[0], firm)


def _without_asides(words: list[str]) -> list[str]:
    """The words less what stands in brackets, unless that gives a result."""
    if "(" not in words:
        return words
    kept: list[str] = []
    opened = None
    for word in words:
        kept.append(word)
        if word == "(":
            opened = len(kept) - 1
        elif word == ")" and opened is not None:
            if _RESULTS.isdisjoint(kept[opened:]):
                del kept[opened:]
            opened = None
    return kept


def _items(words: list[str], start: int, end: int) -> list[slice]:
    cuts = [start - 1, *(at for at in range(start, end) if words[at] in phrases.SEPARATORS), end]
    return [slice(a + 1, b) for a, b in pairwise(cuts) if b > a + 1]


def _is_filler(word: str) -> bool:
    is_small = word in phrases.LINKS or word in phrases.RUNNING or word in phrases.PREPOSITIONS
    return is_small or not word[0].isalpha() or word in ("via", "by", "using", "the", "x")


def _has_verb(words: list[str]) -> bool:
    """Whether the words tell of something else that was done, as "fixed the" does before "build"."""
    if not phrases.RUNNING.isdisjoint(words):
        return False
    first = next((w for w in words if w.isalpha() and w not in ("also", "and") and not w.endswith("ly")), "")
    return not phrases.VERBS.isdisjoint(words) or first.endswith("ed") or first in ("add", "write", "fix")
