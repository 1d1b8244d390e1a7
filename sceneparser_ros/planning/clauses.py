"""A task as clauses, in the order in which they are to be done."""

import re
import unicodedata
from collections.abc import Collection

from sceneparser_ros.planning.phrases import PLACES, Clause, Phrase, read_clause

# Idioms, as the plainer words that they stand for. They apply in this order.
_REWRITES = {
    r"[\u2018\u2019`]": "'",
    r"[\u2013\u2014:()]| - ": ",",
    r"\bif you (do|would) ?n[o']?t mind|\b(why do|could|would|wo|ca)n'?t you\b": "",
    r"\b(do ?n[o']?t forget|no rush|no hurry|take care|make sure|be sure|be careful)\b": "",
    r"\b(i|we) (can'?t|cannot|could ?n[o']?t)\b": "i want to",
    r"\b(let'?s|in (that|this) order)\b": "",
    r"\b(do|does|should|must|ca|wo|is|need)n'?t\b|\bcannot\b": "do not",
    r"\b(take|get|grab|catch|keep) (a )?(firm |good )?(hold|ahold|grip) (of|on)\b": "grasp",
    r"\b(left|right)[- ](hand(ed)?|most|side)\b": r"\1",
    r"\b(go ahead|all right|right (now|away)|^right)\b": "",
    r"\b(after|following|once) (that|this|which)( is done|'s done)?(?! \w+ (is|has))\b": "then",
    r"\bafterwards?\b|\bfollowed by\b": "then",
    r"\bbefore (that|this|anything else|doing so)\b|\bbeforehand\b": "first",
    r"\bnot (until|before)\b|\bonly (after|once|when)\b": "after",
    r"\bprior to\b|\bahead of\b": "before",
    r"\b(rather than|instead of)\b": "not",
    r"\b(take|get|twist|screw|pop|pull) (the|its) (cap|lid|top|cork) off( of)?\b": "open",
    r"\b(remove|(take|twist|screw|pop|pull) off) (the|its) (cap|lid|top|cork)( of| from)?": "open",
    r"\b(do (the same|likewise|so)( thing)?( with| for| to)?|repeat (with|for))\b": "",
    r"(?<=\w) (sitting|lying|resting|standing)(?= (on|at|to|by|next|near|over)\b)": "",
    r"(?<=\w first) (?!and|then|before)": ", ",
    r"\bsomething sharp\b": "something to cut",
    r"\b(in|into|inside)( of)?( there)?(?= *(please|first|now)? *([,.;!?]|and|then|$))": "in it",
    r"(?<=\w) (?=avoiding|leav(e|ing)|keeping|ignor(e|ing)|not the|do not)": ", ",
}
_QUESTION = re.compile(r"(^|, ?|\bme |\bknow )(which|what|where|how) (?!about|it |they |i )")
_ASIDE = re.compile(r", ?which (is|was|are)\b")
_JOINS = re.compile(
    r"(,|\b(?:and|then|but|so|because|before|after|once|when|while|without|except|next(?! to))\b)"
)
_NEGATIVE = re.compile(
    r"\b(not|never|no|nor|without|except|avoid\w*|leav(e|ing)|alone|untouched|undisturbed|unmoved"
    r"|ignor\w+|refrain\w*|stays?|remains?|off limits|hands off|(clear|wide) of|mind the|watch out"
    r"|(keep|steer)\w* (\w+ )*(away|off|clear)|skip|forbid\w*|prohibit\w*|be left|let (\w+ )+be)\b"
)


def read_task(task: str, actions: Collection[str] = ()) -> list[Clause]:
    """`actions` are the scene's, which count as verbs too."""
    text = " ".join(unicodedata.normalize("NFKC", task).lower().replace("\n", ".").split())
    for pattern, words in _REWRITES.items():
        text = re.sub(pattern, words, text)
    clauses: list[Clause] = []
    for sentence in re.split(r"[.;!?]+", text):
        sentence = _ASIDE.sub(" is", sentence.strip())
        if _QUESTION.search(sentence) and not _NEGATIVE.search(sentence):
            clauses.append(read_clause(re.findall(r"\w+", sentence), actions))
            clauses[-1].question = True
        else:
            clauses += _sentence(sentence, actions)
    first = [c for c in clauses if "first" in c.words and not c.negative and not _refers_back(c)]
    return first[:1] + [clause for clause in clauses if not (first and clause is first[0])]


def _refers_back(clause: Clause) -> bool:
    return [phrase.text for phrase in clause.phrases] in ([], ["it"])


def _only_says_which(clause: Clause) -> bool:
    """As in "the knife, the left one"."""
    words = {word for phrase in clause.phrases for word in phrase.words}
    return not clause.verbs and bool(words & PLACES) and words <= PLACES | {"one"}


def _sentence(text: str, actions: Collection[str]) -> list[Clause]:
    clauses: list[Clause] = []
    joins: set[str] = set()  # the words since the last clause
    waiting: list[Clause] = []  # a leading "before ...", which follows the clause after it
    for piece in _JOINS.split(text):
        if _JOINS.fullmatch(piece):
            joins.add(piece)
            continue
        clause = read_clause(words := re.findall(r"\w+", piece), actions)
        clause.negative = bool(_NEGATIVE.search(" ".join(words)) or {"without", "except"} & joins)
        if not (clause.verbs or clause.phrases or clause.negative):
            joins.update(words)
            continue
        clause.words += joins & {"first"}
        if clauses and clauses[-1].negative and not {"but", "then", "so"} & joins:
            # "Do not touch, move or lift the mug"; "do not touch the mug and the knife".
            unfinished = not clauses[-1].phrases and {"not", "never"} & {*clauses[-1].words}
            clause.negative |= bool(unfinished or not clause.verbs or "or" in words)
        if clauses and joins == {","} and not clause.negative and _only_says_which(clause):
            clauses[-1].phrases += [Phrase([w for w in words if w in PLACES])]
        elif "before" in joins and (not clauses or "then" in joins):
            waiting = [clause]
        elif clauses and {"after", "once"} & joins and not {"then", "and"} & joins:
            clauses.insert(-1, clause)
        else:
            clauses += [clause, *waiting]
            waiting = []
        joins = set()
    return clauses + waiting
