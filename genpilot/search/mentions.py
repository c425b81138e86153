"""Find the things that an English text asks for plainly: "a red cup", "3 cups in white".

Their questions can be written exactly. Whatever is less plain is left to the agent.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from genpilot.search.reading import is_english, noun_stems, prose, stem, tokens
from genpilot.search.vocabulary import BREAKS, COLOURS, NEGATIONS, NUMBERS, PAIRED, RELATIONS, UNITS

_COLOUR = "|".join(COLOURS)
END = re.compile(rf"\s*(?:$|[,.;:!?]|(?:{'|'.join(filter(str.isalpha, sorted(BREAKS)))})\b)")
MENTION = re.compile(
    rf"""(?<![\w.,:/-])
    (?a: a\ (?P<group>single|pair|trio)(?:\ of)? | (?P<number>{"|".join(UNITS[1:])}|[1-9]) | an? )
    (?:\ (?P<colour>{_COLOUR}))? \ (?P<noun>[a-z]+) (?![\w'’-])
    (?:\ (?:colou?red|(?:that|which)\ (?:is|are)) \ (?P<said>{_COLOUR})
      |\ in\ (?P<worn>{_COLOUR})(?={END.pattern}))? (?!(?:,|\ and)\ (?:{_COLOUR})\b)""",
    re.IGNORECASE | re.VERBOSE,
)
# After one of these a number is no exact total, or a thing is only a likeness.
HEDGE = re.compile(
    rf"""\b(?:least|most|than|or|about|around|nearly|almost|roughly|some|like|\w+s\ of
    |(?:up|\d+|{"|".join(NUMBERS)})(?:\ to)?)\ $
    |(?:^|[,;:]|\b(?:of|with|are|and))\ ?(?:over|under)\ $""",
    re.IGNORECASE | re.VERBOSE,
)
SHARED_OUT = re.compile(r"\b(?:each(?! other)|every|per|both|apiece)\b", re.IGNORECASE)
# The rest of the sentence may name what the image must not have.
EXCLUSION = re.compile(
    rf"n['’]t\b|\b(?:{'|'.join(sorted(NEGATIONS))}|instead|rather|negative|free of"
    r"|avoid\w*|exclud\w+|remov\w+)\b",
    re.IGNORECASE,
)
# These say less of the place than their usual relation does.
NO_PLACE = re.compile(r"\bnear\b|\b(?:look|lean|bend|peek|peer|watch)\w* over\b", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    """`count` is None where the text does not fix how many the image has."""

    text: str
    noun: str
    name: str  # The noun with its colour.
    count: int | None

    @property
    def plural(self) -> bool:
        return (self.count or 1) > 1

    @property
    def there(self) -> str:
        return "Are there" if self.plural else "Is there"

    @property
    def phrase(self) -> str:
        article = "an" if self.name[0] in "aeiou" else "a"
        return f"{UNITS[self.count or 0] if self.plural else article} {self.name}"

    @property
    def questions(self) -> list[str]:
        """Presence has its own question: judges see what is there far better than they count."""
        present = f"{self.there} {f'any {self.name}' if self.plural else self.phrase}?"
        if not self.count:
            return [present]
        return [present, f"{self.there} exactly {UNITS[self.count]} {self.name}?"]


def coloured_nouns(text: str) -> set[str]:
    """Words that have a colour and end their phrase. Most are objects."""
    return {
        match["noun"].casefold()
        for match in MENTION.finditer(text)
        if match["said"] or match["worn"] or (match["colour"] and END.match(text, match.end()))
    }


def mentions(text: str, objects: Iterable[str]) -> list[Mention]:
    text, known = prose(text), noun_stems(objects) - {"background"}
    if not is_english(words := tokens(text)):
        return []
    found = [
        mention
        for sentence in re.split(r"[.!?]\s", text)
        if not SHARED_OUT.search(sentence)
        for match in MENTION.finditer(EXCLUSION.split(sentence)[0])
        if stem(match["noun"].casefold()) in known and (mention := _mention(match))
    ]
    # In "two cats asleep and a cat awake", only colours could tell the two apart.
    times = Counter(map(stem, words))
    names = Counter({stem(m.name): stem(m.noun) for m in found if m.name != m.noun}.values())
    return [m for m in found if times[stem(m.noun)] in (1, names[stem(m.noun)])]


def relation_questions(text: str, plain: Sequence[Mention]) -> Iterator[str]:
    """For each two mentions that a relation joins, as in "a red cup placed under a blue lamp"."""
    for first, second in pairwise(plain):
        joint = re.search(rf"{re.escape(first.text)}(.*?){re.escape(second.text)}", text)
        words = tokens(joint[1]) if joint and not NO_PLACE.search(joint[1]) else []
        breaks = [word for word in words if word in BREAKS]
        if len(breaks) != 1 or breaks[0] not in RELATIONS or len(words) > 5:
            continue
        relation, swapped = RELATIONS[breaks[0]]
        if words[-1] != ("of" if relation == "left of" else breaks[0]):
            continue
        one, other = (second, first) if swapped else (first, second)
        if relation == "beside":
            yield f"Are there {one.phrase} and {other.phrase} side by side?"
        else:
            where = relation.replace("left", "to the left")
            yield f"{one.there} {one.phrase} {where} {other.phrase}?"


def _mention(match: re.Match[str]) -> Mention | None:
    number = (match["group"] or match["number"] or "").casefold()
    count = int(NUMBERS.get(number, number or 0)) or None
    colour = match["worn"] or match["colour"] or match["said"]
    noun, plural = match["noun"].casefold(), (count or 1) > 1
    before = match.string[max(0, match.start() - 30) : match.start()]
    if (
        HEDGE.search(before)
        or match.string.startswith(" or ", match.end())
        or (number.isdigit() and re.search(r"\w [A-Z]\w+ $", before))  # "the Model 5 cars"
        or not (colour or plural or match["group"])  # "in one hand"
        or plural != (noun != stem(noun) and noun.endswith("s"))
        or noun in PAIRED
    ):
        return None
    # A woman in red is no red woman.
    name = f"{match['colour'] or match['said'] or ''} {noun}"
    name += f" in {colour}" if match["worn"] else ""
    return Mention(match[0], noun, name.strip().casefold(), count)
