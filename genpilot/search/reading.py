"""Read from a text the facts that can be compared exactly: counts, colours, relations, syntax.

The word lists are English. In other languages, digits, numerals, objects, quotations and syntax
are still read, and the rest is left to the agent.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = (
    {word: value for value, word in enumerate(_UNITS.split())}
    | {word: 20 + 10 * index for index, word in enumerate(_TENS.split())}
    | {"single": 1, "pair": 2, "couple": 2, "duo": 2, "trio": 3, "quartet": 4, "dozen": 12}
    | {"hundred": 100, "thousand": 1000, "两": 2}
)
_COLOURS = """red orange yellow green blue purple violet pink brown black white gray silver gold
    beige cyan magenta teal turquoise maroon navy crimson scarlet indigo lavender"""
COLOURS = {word: word for word in _COLOURS.split()} | {"grey": "gray", "golden": "gold"}
NEGATIONS = {"no", "not", "without", "never", "nor", "neither", "none", "except", "lacking"}
# Each word's relation, and whether it names the two things in the opposite order.
RELATIONS = {
    word: (relation, swapped)
    for relation, swapped, words in [
        ("above", False, "above over atop ontop"),
        ("above", True, "below under beneath underneath"),
        ("left of", False, "left"),
        ("left of", True, "right"),
        ("in front of", False, "infront"),
        ("in front of", True, "behind"),
        ("beside", False, "beside nextto alongside near adjacent"),
        ("inside", False, "inside within"),
        ("outside", False, "outside"),
        ("between", False, "between"),
    ]
    for word in words.split()
}
# Words and marks after which a number, a colour or a negation starts to describe something else.
BREAKS = {*",.;:!?", "and", "plus", "with", "but", "on", "in", "at", "by", "for", "if", *RELATIONS}
ARTICLES = {"a", "an", "the", "any", "some", "of", "other"}

SYNTAX = re.compile(
    r"""\$?\{+[^{}]*\}+ | <[^<>\s][^<>]*> | \([^()]+:\s*-?[\d.]+\) | \(\([^()]+\)+ | \[[^\[\]]+\]
    | __[\w/-]+?__ | ::-?[\d.]* | \bBREAK\b | (?<!\S)--[a-zA-Z].*""",
    re.VERBOSE,
)
QUOTATION = re.compile(r"\"([^\"]+)\"|“([^”]+)”|「([^」]+)」|«([^»]+)»|(?<!\w)['‘](.+?)['’](?!\w)")
PHRASES = re.compile(r"\b(on) (top) of\b|\b(in) (front) of\b|\b(next) (to)\b")
HAN = r"\u3040-\u30ff\u4e00-\u9fff"
TOKEN = re.compile(rf"\d+(?:[.,]\d+)+|[{HAN}]|[^\W_{HAN}]+|[,.;:!?]")

Kind = Literal["number", "colour"]
Attribute = tuple[Kind, str, str | None]
Relation = tuple[str, str | None, str | None]  # With its two objects, where they are clear.


@dataclass(frozen=True)
class Facts:
    """An attribute's owner is an object, "" for some other thing ("a red sky"), or None."""

    words: tuple[str, ...]
    syntax: Counter[str]
    quotations: frozenset[str]
    names: frozenset[str]
    script: str | None
    attributes: frozenset[Attribute]
    relations: frozenset[Relation]
    negated: frozenset[str]

    def values(self, kind: Kind, owner: str | None = None) -> set[str]:
        return {
            v
            for k, v, o in self.attributes
            if k == kind and (not owner or owner in (o, str(o).partition(" ")[2]))
        }


def stem(word: str) -> str:
    """The same for a noun's singular and its regular plural."""
    return re.sub(r"(?:ies|ie|y|es|e|(?<!s)s)$", "", word) if len(word) > 3 else word.rstrip("ey")


def tokens(text: str) -> list[str]:
    text = re.sub(r"n['’]t\b", " not", text.casefold())
    return TOKEN.findall(PHRASES.sub(lambda match: "".join(filter(None, match.groups())), text))


def nouns(objects: Iterable[str]) -> set[str]:
    """The head word of each object's name."""
    heads = (
        [w for w in tokens(name) if w.isalpha() and not _attribute(w)][-1:] for name in objects
    )
    return {word for head in heads for word in head if word not in BREAKS | ARTICLES}


def read(text: str, objects: Iterable[str]) -> Facts:
    plain = QUOTATION.sub(" ", SYNTAX.sub(" ", text))
    words, stems = _join_numbers(tokens(plain)), set(map(stem, nouns(objects)))
    things = _told_apart(words, [stem(word) if stem(word) in stems else None for word in words])
    scripts = Counter(unicodedata.name(c, "?").split()[0] for c in plain if c.isalpha())
    shouting = plain.isupper() or plain.istitle()
    names = [] if shouting else re.findall(r"(?<=[\w,] )[A-Z]\w+", plain)
    return Facts(
        words=tuple(words),
        syntax=Counter(match.strip() for match in SYNTAX.findall(text)),
        quotations=frozenset("".join(groups) for groups in QUOTATION.findall(text)),
        names=frozenset(w for w in map(str.casefold, names) if not _attribute(w)),
        script=max(scripts, key=scripts.__getitem__, default=None),
        attributes=frozenset(_attributes(words, things)),
        relations=frozenset(_relations(words, things)),
        negated=frozenset(_negated(words, things)),
    )


def counted(text: str, objects: Iterable[str]) -> dict[str, str]:
    """Phrases such as "three red cups", each with its count."""
    spelled = "|".join(_UNITS.split()[2:])
    plurals = "|".join(re.escape(stem(noun)) for noun in nouns(objects))
    pattern = rf"(?<![\w.,:-])({spelled}|[2-9]) (?:(?:{'|'.join(COLOURS)}) )?(?:{plurals})i?e?s\b"
    matches = re.finditer(pattern, QUOTATION.sub(" ", text).casefold())
    return {match[0]: str(NUMBERS.get(match[1], match[1])) for match in matches}


def _join_numbers(words: list[str]) -> list[str]:
    """ "twenty one" is 21, and "a couple" with no "of" is two people."""
    joined: list[str] = []
    for word, after in pairwise([*words, ""]):
        if joined and joined[-1] in _TENS.split() and word in _UNITS.split()[1:10]:
            joined[-1] = str(NUMBERS[joined[-1]] + NUMBERS[word])
        else:
            joined.append("couples" if word == "couple" and after != "of" else word)
    return joined


def _attribute(word: str) -> tuple[Kind, str] | None:
    if word in COLOURS:
        return "colour", COLOURS[word]
    if word in NUMBERS:
        return "number", str(NUMBERS[word])
    if count := re.fullmatch(r"x?(\d+(?:[.,]\d+)*)x?", word):
        return "number", count[1]
    if len(word) == 1 and word.isnumeric():
        return "number", f"{unicodedata.numeric(word):g}"
    return None


def _next_place(words: list[str], things: list[str | None], start: int) -> int | None:
    """Of the first object from `start` to the end of its phrase. "red and white" is one phrase."""
    for index in range(start, len(words)):
        if things[index]:
            return index
        between_colours = all(w in COLOURS for w in words[index - 1 : index + 2 : 2])
        if words[index] in BREAKS and not between_colours:
            break
    return None


def _next_thing(words: list[str], things: list[str | None], start: int) -> str | None:
    place = _next_place(words, things, start)
    return None if place is None else things[place]


def _first(things: Iterable[str | None]) -> str | None:
    return next(filter(None, things), None)


def _described(words: list[str], things: list[str | None], index: int) -> int | None:
    """The place of the object that the word at `index` describes."""
    ahead = _next_place(words, things, index + 1)  # "a red cup"
    if ahead is None and set(words[index + 1 : index + 2]) <= BREAKS:  # "a cup that is red"
        return next((p for p in range(index - 1, max(-1, index - 5), -1) if things[p]), None)
    return ahead


def _told_apart(words: list[str], things: list[str | None]) -> list[str | None]:
    """In "a red cup and two blue cups" the colour is part of each object's name."""
    colours = {
        place: COLOURS[word]
        for index, word in enumerate(words)
        if word in COLOURS and (place := _described(words, things, index)) is not None
    }
    return [
        f"{colours[place]} {thing}"
        if place in colours and len({c for p, c in colours.items() if things[p] == thing}) > 1
        else thing
        for place, thing in enumerate(things)
    ]


def _attributes(words: list[str], things: list[str | None]) -> Iterator[Attribute]:
    for index, word in enumerate(words):
        before, after = words[max(0, index - 1) : index], words[index + 1 : index + 2]
        if word in ("a", "an") and not any(w in NUMBERS for w in words[index + 1 : index + 3]):
            place = _next_place(words, things, index + 1)
            if place is not None and "of" not in words[index:place] and words[place][-1] != "s":
                yield "number", "1", things[place]
        elif attribute := _attribute(word):
            place = _described(words, things, index)
            introduced = any(w in ("a", "an") or w in NUMBERS or w.isdigit() for w in before)
            other = "" if introduced and not set(after) <= BREAKS else None
            yield *attribute, other if place is None else things[place]


def _relations(words: list[str], things: list[str | None]) -> Iterator[Relation]:
    for index, word in enumerate(words):
        if word not in RELATIONS:
            continue
        relation, swapped = RELATIONS[word]
        first, second = _first(reversed(things[:index])), _first(things[index + 1 :])
        after = words[index + 1 : index + 3]
        if {"it", "them"} & set(after):  # "A cup. Above it, a lamp."
            first, second = second, first
        elif word in ("left", "right") and "of" not in after:  # "a cup on the left"
            yield word, _next_thing(words, things, index + 1) or first, None
            continue
        elif first is None:  # "Above a cup, a lamp."
            first = _first(thing for thing in things[index + 1 :] if thing != second)
        if swapped or (relation == "beside" and str(first) > str(second)):
            first, second = second, first
        yield relation, first, second


def _negated(words: list[str], things: list[str | None]) -> Iterator[str]:
    for index, word in enumerate(words):
        if word in NEGATIONS:
            following = _first(w for w in words[index + 1 :] if w not in ARTICLES) or ""
            named = following if _attribute(following) else _next_thing(words, things, index + 1)
            yield named or stem(following)
