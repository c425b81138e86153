"""The guard on meaning: a rewrite must ask for the picture that the user asked for."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from genpilot.agents import roles
from genpilot.search.context import Search
from genpilot.search.mentions import Mention, mentions
from genpilot.search.reading import (
    Facts,
    Kind,
    Relation,
    is_content,
    is_english,
    nouns,
    read,
    stem,
    tokens,
)
from genpilot.search.vocabulary import COLOURS, SHADES

KINDS: tuple[Kind, ...] = ("number", "colour")
ONE_BY_ONE = {"each", "every"}  # These put a singular noun to many things.
CHATTER = re.compile(
    r"""\bhere(?:'s|’s|\ is|\ are)\b | ^\W*(?:sure|certainly|okay|sorry)\b | \bprompt\b
    | \b(?:rewrit|revis)(?:e|ed|ten)\b | ```
    | \b(?:is|are)\ (?:missing|absent|not)\b | \binstead\ of\b | \b(?:now|are)\ (?:fixed|present)\b
    | \bas\ an\ ai\b | \bI(?:'ll|\ will|\ cannot|\ can't|\ hope)\b | \blet(?:'s|\ me\ know)\b""",
    re.IGNORECASE | re.VERBOSE,
)


async def rejection(search: Search, text: str) -> str | None:
    """Why the text may not be drawn, or None. The agent is asked only if the exact checks pass."""
    state = search.state
    if not search.options.guard:
        return None
    if excess := search.generator.overflow(text):
        return f"length: {excess} tokens past the generator's limit"
    if change := next(changes(state.prompt, text, state.objects), None):
        return change
    verdict = await search.agents.yes_or_no(roles.GUARD, None, original=state.prompt, rewrite=text)
    return (
        None
        if verdict.p_yes >= 0.5
        else "meaning: the agent finds that it asks for another picture"
    )


def changes(original: str, rewrite: str, objects: Sequence[str]) -> Iterator[str]:
    """Each change of meaning that an exact check finds, as `kind: detail`."""
    old, new = read(original, objects), read(rewrite, objects)
    if len(CHATTER.findall(rewrite)) > len(CHATTER.findall(original)):
        yield "chatter: it talks about the prompt or to the reader"
    if old.script and old.script != new.script:
        yield "language: it is in another script"
    for piece in (old.syntax - new.syntax) + (new.syntax - old.syntax):
        yield f"syntax: {piece} is lost, changed or new"
    for quotation in sorted(old.quotations ^ new.quotations):
        yield f"quotation: {quotation!r} is lost, changed or new"
    for name in sorted(old.names - set(new.words)):
        yield f"name: {name} is lost"
    yield from _object_changes(old, new, objects)
    yield from _plural_changes(mentions(original, objects), new)
    for kind in KINDS:
        yield from _attribute_changes(old, new, kind)
    for thing, times in new.introductions.items():
        if times > max(1, old.introductions[thing]):
            yield f"number: {thing} is asked for again"
    for shade, colour in sorted(set(pairwise(old.words)).difference(pairwise(new.words))):
        if shade in SHADES and colour in COLOURS:
            yield f"colour: {shade} {colour} is lost"
    for word in sorted(old.negated - new.negated):
        yield f"negation: '{word}' is no longer ruled out"
    for word in sorted((new.negated - old.negated) & {*old.words, *map(stem, old.words)}):
        yield f"negation: '{word}' is now ruled out"
    yield from _relation_changes(old, new)


def invents(prompt: str, question: str, objects: Sequence[str]) -> bool:
    """Whether a question gives an object a count or a colour that an English prompt does not."""
    old, new = read(prompt, objects), read(question, objects)
    return is_english(old.words) and any(
        value not in (old.values(kind, owner) or old.values(kind) | {"1"})
        for kind, value, owner in new.leading
        | {(k, v, None) for k, v, _ in new.attributes if v != "1"}
    )


def _object_changes(old: Facts, new: Facts, objects: Sequence[str]) -> Iterator[str]:
    # A teddy bear is no bear.
    for word in sorted(set(filter(is_content, tokens(" ".join(objects)))).intersection(old.words)):
        if stem(word) not in map(stem, new.words):
            yield f"object: {word} is lost"
    for noun in sorted(nouns(objects) & set(old.words)):
        was, now = ({w for w in facts.words if stem(w) == stem(noun)} for facts in (old, new))
        counted = bool(old.values("number", stem(noun)) - {"1"})
        if (
            now
            and counted
            and (min(map(len, now)) >= len(noun) or ONE_BY_ONE.intersection(new.words))
        ):
            continue  # "3 x cup" may become "three cups", and that "three cups, each cup full".
        if now and was != now:
            yield f"number: {noun} changes between one and many"


def _plural_changes(plain: Sequence[Mention], new: Facts) -> Iterator[str]:
    """Of two black cats and a white cat, each colour must keep its own form of the noun."""
    if ONE_BY_ONE.intersection(new.words):
        return
    pairs = set(map(" ".join, pairwise(new.words)))
    for mention in plain:
        if any(stem(pair) == stem(mention.name) for pair in pairs - {mention.name}):
            yield f"number: {mention.name} changes between one and many"


def _relation_changes(old: Facts, new: Facts) -> Iterator[str]:
    def same(one: Relation, other: Relation) -> bool:
        return all(a == b or None in (a, b) for a, b in zip(one, other, strict=True))

    for relation in sorted(old.relations, key=str):
        if not any(same(relation, other) for other in new.relations | new.implied):
            yield f"relation: '{relation[0]}' is lost or turned round"
    for relation in sorted(new.relations, key=str):
        # A place in the frame is a detail; how two objects stand is the user's to say.
        if all(relation) and not any(same(relation, o) for o in old.relations | old.implied):
            yield f"relation: '{relation[0]}' is new"
    for name, *pair in sorted(old.implied - new.implied - new.relations, key=str):
        if any(set(pair) == set(others) for _, *others in new.implied):
            yield f"relation: '{name}' is changed or turned round"


def _attribute_changes(old: Facts, new: Facts, kind: Kind) -> Iterator[str]:
    for _, value, owner in sorted((a for a in old.attributes if a[0] == kind), key=str):
        # "one cup" is "a cup", and the check on objects holds it to the singular.
        if value != "1" and value not in new.values(kind, owner):
            yield f"{kind}: {value} is lost or moved"
    yield from (f"{kind}: {value} is new or moved" for value in _added(old, new, kind))


def _added(old: Facts, new: Facts, kind: Kind) -> Iterator[str]:
    unbound = {value for k, value, owner in old.attributes if k == kind and owner is None}
    others = {value for k, value, owner in old.attributes if k == kind and owner == ""}
    for _, value, owner in sorted((a for a in new.attributes if a[0] == kind), key=str):
        given = others if owner == "" else old.values(kind, owner)
        # A number that counts nothing, as in "50 mm", is a detail.
        detail = kind == "number" and (owner is None or (value == "1" and not (owner and given)))
        if value not in given | unbound and not detail:
            yield value
