"""What a rewrite must keep, whatever its language. No check here knows a word of any.

Every pattern is bounded or starts only at a word's edge, so that time is linear in the text.
"""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

import regex

PLACEHOLDER = regex.compile(
    r"""\$?\{{1,3}[^{}]{1,300}\}{1,3} | (?<![\w$])[$@][A-Za-z_]\w*+ | (?<!\w)%(?:\(\w++\))?[sd]\b
    | (?<!\w)__[A-Za-z][\w/-]{0,100}?__""",
    regex.VERBOSE,
)
SYNTAX = regex.compile(
    r"""<[^<>\s][^<>]{0,300}>                                    # <lora:ink:0.7>
    | \([^()]{1,300}:\s?-?[\d.]{1,8}\) | \({2,9}[^()]{1,300}\){2,9} | \[[^\[\]]{1,300}\]
    | \([^()]{1,300}\)(?:\d[\d.]{0,5}|\+{1,9}|-{1,9}(?![\w-]))   # (mossy stone)1.2
    | \\\([^()]{1,100}\\\) | \b\p{L}++\+{1,9}(?![\w+])           # \(escaped\), mossy++
    | \b\w++\ ?::(?:-?\d++(?:\.\d++)?)? | \bembedding:\w++ | \bBREAK\b
    | (?<!\S)(?:--[A-Za-z]|—[a-z]{1,8}\ \d).*+                   # Flags run to the line's end.""",
    regex.VERBOSE,
)
QUOTATION = regex.compile(
    r"""(?| (?<![\d"])"([^"]{1,500})" | [„“”＂]([^„“”＂"]{1,500})[“”＂"]
    | [«»‹›]([^«»‹›]{1,500})[«»‹›] | [「『《【]([^「『《【」』》】]{1,500})[」』》】]
    | (?<![\p{Latin}\d])['‘‚](?![\s\d])((?:[^'‘’]|\b['’]\b){2,200}+)['’‘](?![\p{Latin}\d]) )""",
    regex.VERBOSE,
)
CODE = regex.compile(
    r"""(?:https?://|www\.)[!-~]*[\w/] | \b[a-z]{3,5}\([\d\s,.%]{5,30}\)  # rgb(26, 115, 232)
    | (?<![A-Za-z\d_]) (?: [A-Z]{2,5}[ -]\d{2,}+ | \d{3,}+\ [A-Z] ) (?![A-Za-z\d])  # RAL 5015
    | (?<![A-Za-z\d_]) (?!(?:\d++[xX]|[xX]\d++)(?![A-Za-z\d]))            # "3x" is only a count,
      (?!\d\d?[A-Za-z](?![A-Za-z\d_]))                                    # and "8k" a word.
      (?: \#[A-Za-z\d_]++ | \d++(?:[:./]\d++)++[A-Za-z]*+                 # #1A73E8, 10:10
        | (?:[A-Za-z]++[\d_]|[\d_]++[A-Za-z])[A-Za-z\d_]*+ )              # 2girls, pxl_wrld""",
    regex.VERBOSE,
)
NUMBER = regex.compile(r"(?<![A-Za-z\d])\d++(?:[,.\u202f]\d{3}(?!\d))*+(?![A-Za-z])")
LEFTOVER = regex.compile(r"</?think\w{0,5}>|<\||```|\*\*|\\[nu\"]|[\ufffd\x00-\x08]")
# A mark that belongs to the sentence, and was put inside its quotation.
STRAY_MARK = regex.compile(r"(?:(?<!\.)\.|[,，。])\Z")
# Every script borrows the odd Latin word, such as LED or logo.
LONE_LATIN = regex.compile(r"(?<!\p{Latin}\P{L}{0,3})\p{Latin}++(?!\P{L}{1,3}\p{Latin})")


def fixed_text(prompt: str, terms: Iterable[str]) -> list[str]:
    """All that a rewrite must copy from the prompt, for the refiner to be told."""
    prompt = _unwrapped(prompt)
    pieces = [*PLACEHOLDER.findall(prompt), *_syntax(prompt), *_quotations(prompt)]
    pieces += [*CODE.findall(_prose(prompt)), *(term for term in terms if _holds(prompt, term))]
    return list(dict.fromkeys(pieces))


def changes(prompt: str, rewrite: str, terms: Iterable[str] = ()) -> Iterator[str]:
    """Each forbidden change, as `kind: detail`. A term counts only if the prompt holds it."""
    if (values := _unwrapped(prompt)) != prompt:
        prompt, rewrite = values, _unwrapped(rewrite)
    for mark in sorted({*LEFTOVER.findall(rewrite)} - {*LEFTOVER.findall(prompt)}):
        yield f"leftover: {mark!r} is no part of a prompt"
    for piece in sorted({*PLACEHOLDER.findall(prompt)} ^ {*PLACEHOLDER.findall(rewrite)}):
        yield f"placeholder: {piece} is lost, changed or new"
    old, new = _syntax(prompt), _syntax(rewrite)
    for piece in old + new:
        # A word can come up again, but a LoRA that is named twice is applied twice.
        if not (old[piece] and new[piece]) or (piece[0] == "<" and new[piece] != old[piece]):
            yield f"syntax: {piece} is lost, changed, repeated or new"
    yield from _quotation_changes(prompt, rewrite)
    for kind, pieces in (("code", CODE.findall(_prose(prompt))), ("term", terms)):
        for piece in lost_terms(prompt, rewrite, pieces):
            yield f"{kind}: {piece} must stay"
    yield from _number_changes(prompt, rewrite)
    yield from _script_changes(prompt, rewrite)


def lost_terms(prompt: str, rewrite: str, terms: Iterable[str]) -> list[str]:
    return [t for t in dict.fromkeys(terms) if _holds(prompt, t) and not _holds(rewrite, t)]


def quoted_places(text: str) -> set[int]:
    return {place for found in QUOTATION.finditer(text) for place in range(*found.span())}


def _unwrapped(text: str) -> str:
    """Of a prompt in JSON, its values: the braces and quotation marks are not the picture's."""

    def values(tree: object) -> str:
        branches = list(tree.values()) if isinstance(tree, dict) else tree
        return "\n".join(map(values, branches)) if isinstance(branches, list) else str(tree)

    with suppress(ValueError, RecursionError):
        if isinstance(tree := json.loads(text), dict):
            return values(tree)
    return text


def _syntax(text: str) -> Counter[str]:
    lettering = quoted_places(text)
    return Counter(m[0].strip() for m in SYNTAX.finditer(text) if m.start() not in lettering)


@lru_cache(maxsize=512)
def _prose(text: str) -> str:
    return QUOTATION.sub(" ", SYNTAX.sub(" ", PLACEHOLDER.sub(" ", text)))


def _quotations(text: str) -> list[str]:
    """Marks around a whole prompt of some length quote nothing."""
    found = (m[1] for m in QUOTATION.finditer(text) if m[0] != text.strip() or len(m[0]) < 30)
    return list(dict.fromkeys(STRAY_MARK.sub("", _plain(quoted).strip()) for quoted in found))


def _quotation_changes(prompt: str, rewrite: str) -> Iterator[str]:
    requoted = dict.fromkeys(_quotations(rewrite))
    for text in _quotations(prompt):
        if text not in requoted:
            yield f'quotation: "{text}" must stay exactly so, in quotation marks'
    for text in requoted:
        # A single character in quotation marks names a shape, as in a "V" formation.
        if len(text) > 1 and _folded(text) not in _folded(prompt):
            yield f'quotation: "{text}" is lettering that the prompt does not ask for'


def _number_changes(prompt: str, rewrite: str) -> Iterator[str]:
    """A count may be spelled out and divided. No number may take another's place."""

    def numbers(text: str) -> set[tuple[str, str]]:
        """Each with its place: what stands around it, or for a long one such as a year, any."""
        found = set()
        for m in NUMBER.finditer(text := _folded(text)):
            digits = "".join(str(unicodedata.digit(d)) for d in m[0] if d.isdigit())
            around = f"{text[max(0, m.start() - 3) : m.start()]}|{text[m.end() : m.end() + 3]}"
            found.add((digits, around if len(digits) < 3 else ""))
        return found

    old, new = numbers(prompt), numbers(rewrite)
    was, now = ({digits for digits, _ in side} for side in (old, new))
    come = {place: digits for digits, place in sorted(new) if digits not in was}
    for digits, place in sorted(old):
        if digits not in now and place in come:
            yield f"number: {digits} has become {come[place]}"


def _script_changes(prompt: str, rewrite: str) -> Iterator[str]:
    if (prompt + rewrite).isascii() and any(map(str.isalpha, rewrite)):
        return

    def scripts(text: str) -> Counter[str]:
        found: Counter[str] = Counter()
        letters = regex.findall(r"[\p{Lu}\p{Ll}\p{Lo}]", unicodedata.normalize("NFKC", text))
        for letter, count in Counter(letters).items():
            script = unicodedata.name(letter, "?").split()[0]
            found["KANA" if script in ("HIRAGANA", "KATAKANA") else script] += count
        return found

    def written_in(text: str) -> Counter[str]:
        prose = _prose(text)
        return scripts(LONE_LATIN.sub("", prose) if scripts(prose).keys() - {"LATIN"} else prose)

    old, known, present = written_in(prompt), scripts(prompt), scripts(rewrite)
    known["CJK"] += known["KANA"]  # Japanese is written in both.
    for script in sorted(written_in(rewrite)) if old else ():
        if not known[script]:
            yield f"script: it has {script} letters, and the prompt has none"
    for script, letters in old.items():
        if letters > old.total() / 4 and not present[script]:
            yield f"script: the prompt is in {script} letters, and this is not"


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("’", "'")


@lru_cache(maxsize=64)
def _folded(text: str) -> str:
    return " ".join(_plain(text).casefold().split())


def _holds(text: str, term: str) -> bool:
    """In any letter case, and not inside a longer word: "masks" does not hold "sks"."""

    def joined(pair: str) -> bool:
        # Scripts without letter case set no spaces between words, or join particles to them.
        return len(pair) == 2 and all(edge.islower() or edge.isdigit() for edge in pair)

    text, term, start = f" {_folded(text)} ", _folded(term), 0
    while term and (start := text.find(term, start + 1)) >= 0:
        end = start + len(term)
        if not (joined(text[start - 1 : start + 1]) or joined(text[end - 1 : end + 1])):
            return True
    return False
