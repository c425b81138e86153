"""Find the things that an English text asks for plainly: "a red cup", "3 cups in white".

Their questions can be written exactly. Whatever is less plain is left to the agent.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from genpilot.search.reading import QUOTATION, SYNTAX, is_content, nouns, stem, tokens
from genpilot.search.vocabulary import (
    BREAKS,
    COLOURS,
    DISTRIBUTIVES,
    HEDGES,
    NEGATIONS,
    NUMBERS,
    PAIRED,
    RELATIONS,
    UNITS,
)

_COLOUR = "|".join(COLOURS)
_END = rf"\s*(?:$|[,.;:!?]|(?:{'|'.join(filter(str.isalpha, sorted(BREAKS)))})\b)"
MENTION = re.compile(
    rf"""(?<![\w.,:/-])
    (?a: a\ (?P<group>single|pair|trio)(?:\ of)? | (?P<number>{"|".join(UNITS[1:])}|[1-9]) | an? )
    (?:\ (?P<colour>{_COLOUR}))? \ (?P<noun>[a-z]+) (?![\w'’-])
    (?:\ (?:colou?red|(?:that|which)\ (?:is|are)) \ (?P<said>{_COLOUR})
      |\ in\ (?P<worn>{_COLOUR})(?={_END}))? (?!(?:,|\ and)\ (?:{_COLOUR})\b)""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Mention:
    """`count` is None where the text does not fix how many the image has."""

    text: str
    noun: str
    name: str  # The noun with its colour.
    plural: bool
    count: int | None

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


def mentions(text: str, objects: Iterable[str]) -> list[Mention]:
    """Those of `objects`, and of any noun that has a colour and ends its phrase."""
    text, known = QUOTATION.sub(" ", SYNTAX.sub(" ", text)), set(map(stem, nouns(objects)))
    found = []
    for match in MENTION.finditer(text):
        noun = match["noun"].casefold()
        ends = re.match(_END, text[match.end("noun") :])
        closed = match["said"] or match["worn"] or (match["colour"] and ends)
        before = re.split(r"[,.;:!?]", text[: match.start()])[-1]
        if (
            (stem(noun) in known or (closed and is_content(noun)))
            and noun not in PAIRED | {"background"}
            and not NEGATIONS.intersection(tokens(before))
            and (mention := _mention(match, before.split()))
        ):
            found.append(mention)
    # In "two cats asleep and a cat awake" or "each with two cups", no number is the image's total.
    words = tokens(text)
    return [
        mention
        for mention in found
        for kin in [[other for other in found if stem(other.noun) == stem(mention.noun)]]
        if not DISTRIBUTIVES.intersection(words)
        and len(kin) == list(map(stem, words)).count(stem(mention.noun))
        and (len(kin) == 1 or len({stem(k.name) for k in kin if k.name != k.noun}) == len(kin))
    ]


def relation_questions(text: str, plain: Sequence[Mention]) -> Iterator[str]:
    """For each two mentions that a relation joins, as in "a red cup placed under a blue lamp"."""
    for first, second in pairwise(plain):
        joint = re.search(rf"{re.escape(first.text)}(.*?){re.escape(second.text)}", text)
        words = tokens(joint[1]) if joint else []
        breaks = [word for word in words if word in BREAKS]
        if len(breaks) != 1 or breaks[0] not in RELATIONS or len(words) > 5:
            continue
        relation, swapped = RELATIONS[breaks[0]]
        if breaks == ["near"] or words[-1] != ("of" if relation == "left of" else breaks[0]):
            continue
        one, other = (second, first) if swapped else (first, second)
        if relation == "beside":
            yield f"Are there {one.phrase} and {other.phrase} side by side?"
        else:
            where = relation.replace("left", "to the left")
            yield f"{one.there} {one.phrase} {where} {other.phrase}?"


def _mention(match: re.Match[str], before: list[str]) -> Mention | None:
    number = (match["group"] or match["number"] or "").casefold()
    count = int(NUMBERS.get(number, number or 0)) or None
    colour = match["worn"] or match["colour"] or match["said"]
    noun, plural = match["noun"].casefold(), (count or 1) > 1
    last = before[-1] if before else ""
    # "Model 5 cars" and "twenty two cats" count nothing, or something else.
    named = number.isdigit() and last.istitle() and len(before) > 1
    vague = last.casefold() in HEDGES or last.casefold() in NUMBERS or named
    if vague or not (colour or count) or plural != (noun != stem(noun) and noun.endswith("s")):
        return None
    # A woman in red is no red woman.
    name = f"{match['colour'] or match['said'] or ''} {noun}"
    name += f" in {colour}" if match["worn"] else ""
    return Mention(match[0], noun, name.strip().casefold(), plural, count)
