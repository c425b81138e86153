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

from genpilot.search.vocabulary import (
    ARTICLES,
    BREAKS,
    COLOURS,
    ENGLISH,
    KNOWN,
    LOOSE_RELATIONS,
    NEGATIONS,
    NUMBERS,
    PAIRED,
    RELATIONS,
    SMALL_TALK,
    SURPLUS,
    TENS,
    UNITS,
)

SYNTAX = re.compile(
    r"""\$?\{+[^{}]*\}+ | <[^<>\s][^<>]*> | \([^()]+:\s*-?[\d.]+\) | \(\([^()]+\)+ | \[[^\[\]]+\]
    | __[\w/-]+?__ | ::-?[\d.]* | \bBREAK\b | (?<!\S)--[a-zA-Z].*""",
    re.VERBOSE,
)
QUOTATION = re.compile(r"\"([^\"]+)\"|“([^”]+)”|「([^」]+)」|«([^»]+)»|(?<!\w)['‘](.+?)['’](?!\w)")
PHRASES = re.compile(
    r"\b(?:(on) (top) of|(in) (front) of|(next) (to)|(side)[ -](by)[ -](side)|(golden) (hour))\b"
)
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
    leading: frozenset[Attribute]  # Those that stand right before their object, and so are sure.
    introductions: Counter[str]  # How often each object is brought in as new: "a cup", "two cups".
    relations: frozenset[Relation]
    implied: frozenset[Relation]  # By "on" and "in", and by places in the frame.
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


def prose(text: str) -> str:
    """The text without its quotations and generator syntax."""
    return QUOTATION.sub(" ", SYNTAX.sub(" ", text))


def is_english(words: Iterable[str]) -> bool:
    """Whether a word shows that it is. A few words of English may not."""
    return not (ENGLISH | COLOURS.keys() - {"orange"}).isdisjoint(words)


def nouns(objects: Iterable[str]) -> set[str]:
    """The head word of each object's name."""
    heads = (
        [w for w in tokens(name) if w.isalpha() and not _attribute(w)][-1:] for name in objects
    )
    return {word for head in heads for word in head if word not in BREAKS | ARTICLES}


def noun_stems(objects: Iterable[str]) -> set[str]:
    return set(map(stem, nouns(objects)))


def read(text: str, objects: Iterable[str]) -> Facts:
    plain = prose(text)
    words, stems = _join_numbers(tokens(plain)), noun_stems(objects)
    things = _told_apart(words, [stem(word) if stem(word) in stems else None for word in words])
    scripts = Counter(_script(letter) for letter in plain if letter.isalpha())
    capitalised = [] if plain.isupper() else re.findall(r"(?<=[\w,] )[A-Z][\w'’]+", plain)
    names = set(tokens(" ".join(capitalised))).intersection(words)
    return Facts(
        words=tuple(words),
        syntax=Counter(match.strip() for match in SYNTAX.findall(text)),
        quotations=frozenset("".join(groups) for groups in QUOTATION.findall(text)),
        names=frozenset(filter(is_content, names - SMALL_TALK)),
        script=max(scripts, key=scripts.__getitem__, default=None),
        attributes=frozenset(_attributes(words, things)),
        leading=frozenset(_leading(words, things)),
        introductions=Counter(_introductions(words, things)),
        relations=frozenset(_relations(words, things)),
        implied=frozenset(_implied(words, things)),
        negated=frozenset(_negated(words, things)),
    )


def is_content(word: str) -> bool:
    return word.isalpha() and not _attribute(word) and word not in BREAKS | ARTICLES | NEGATIONS


def _script(letter: str) -> str:
    script = unicodedata.name(letter, "?").split()[0]
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script


def _join_numbers(words: list[str]) -> list[str]:
    """Make "twenty one" 21, and take the number out of "a couple" and "a pair of scissors"."""
    joined: list[str] = []
    for index, word in enumerate(words):
        ahead = words[index + 1 : index + 5]
        if joined and joined[-1] in TENS and word in UNITS[1:10]:
            joined[-1] = str(NUMBERS[joined[-1]] + NUMBERS[word])
        elif word == "couple" and ahead[:1] != ["of"]:
            joined.append("couples")
        elif word != "pair" or not PAIRED.intersection(ahead):
            joined.append(word)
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
    if index > 1 and things[index - 2] and words[index - 1] in ("colored", "coloured"):
        return index - 2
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
        elif (attribute := _attribute(word)) and before != ["not"]:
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
        elif word == "sidebyside" or after == ["each", "other"]:  # "a cup and a lamp, side by side"
            second = _first(thing for thing in reversed(things[:index]) if thing != first)
        elif word in ("left", "right") and "of" not in after:  # "a cup on the left"
            yield word, _next_thing(words, things, index + 1) or first, None
            continue
        elif first is None:  # "Above a cup, a lamp."
            first = _first(thing for thing in things[index + 1 :] if thing != second)
        if swapped or (relation == "beside" and str(first) > str(second)):
            first, second = second, first
        yield relation, first, second


def _leading(words: list[str], things: list[str | None]) -> Iterator[Attribute]:
    for index, word in enumerate(words[:-1]):
        place = index + 1 + (words[index + 1] in COLOURS and index + 2 < len(words))
        if (attribute := _attribute(word)) and things[place]:
            yield *attribute, things[place]


def _introductions(words: list[str], things: list[str | None]) -> Iterator[str]:
    for index, (before, word) in enumerate(pairwise(["", *words])):
        opens = word in ("a", "an") or word in NUMBERS or word.isdigit()
        place = _next_place(words, things, index + 1)
        if opens and place is not None and before not in KNOWN and place - index <= 3:
            yield str(things[place])


def _implied(words: list[str], things: list[str | None]) -> Iterator[Relation]:
    for index, word in enumerate(words):
        first, second = _first(reversed(things[:index])), _next_thing(words, things, index + 1)
        if word in LOOSE_RELATIONS and first and second:
            yield LOOSE_RELATIONS[word], first, second
    sides = {side: thing for side, thing, _ in _relations(words, things)}
    if sides.get("left") and sides.get("right"):
        yield "left of", sides["left"], sides["right"]


def _negated(words: list[str], things: list[str | None]) -> Iterator[str]:
    for index, word in enumerate(words):
        following = _first(w for w in words[index + 1 : index + 4] if w not in ARTICLES) or ""
        if word in NEGATIONS and following not in SURPLUS:
            named = following if _attribute(following) else _next_thing(words, things, index + 1)
            yield named or stem(following)
