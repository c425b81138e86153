"""What a rewrite must keep, whatever its language. No check here knows a word of any.

Every pattern is bounded or starts only at a word's edge, so that time is linear in the text.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import regex

PLACEHOLDER = regex.compile(
    r"""\$?\{{1,3}[^{}]{1,300}\}{1,3} | (?<![\w$])[$@][A-Za-z_]\w*+ | (?<!\w)%(?:\(\w++\))?[sd]\b
    | (?<!\w)__[\w/-]{1,100}?__""",
    regex.VERBOSE,
)
SYNTAX = regex.compile(
    r"""<[^<>\s][^<>]{0,300}>                                    # <lora:ink:0.7>
    | \([^()]{1,300}:\s?-?[\d.]{1,8}\) | \({2,9}[^()]{1,300}\){2,9} | \[[^\[\]]{1,300}\]
    | \([^()]{1,300}\)(?:\d[\d.]{0,5}|\+{1,9}|-{1,9}(?![\w-]))   # (mossy stone)1.2
    | \b\p{L}++\+{1,9}(?![\w+])                                  # mossy++
    | \b\w++\ ?::(?:-?\d++(?:\.\d++)?)? | \bembedding:\w++ | \bBREAK\b
    | (?<!\S)--[A-Za-z].*+                                       # Flags run to the line's end.""",
    regex.VERBOSE,
)
QUOTATION = regex.compile(
    r"""(?| (?<![\d"])"([^"]{1,500})" | „([^„“”"]{1,500})[“”"] | “([^“”]{1,500})”
    | «([^«»]{1,500})» | »([^«»]{1,500})« | [「『《]([^「『《」』》]{1,500})[」』》]
    | (?<![\p{Latin}\d])['‘](?=\S)((?:[^'‘’]|\b['’]\b){1,200}+)['’](?![\p{Latin}\d]) )""",
    regex.VERBOSE,
)
TOKEN = regex.compile(r"\#?[A-Za-z\d_]++(?:(?<=\d)[:./]\d++[A-Za-z]*+)*+")
# Letters among digits, or a mark inside: 376C, #1A73E8, pxl_wrld, 10:10. "3x" is only a count.
CODE = regex.compile(r"(?!\d+x$|x\d+$)(?=.*[#_:./]|.*\d)(?!\d+$)..", regex.IGNORECASE)
NUMBER = regex.compile(r"(?<![A-Za-z\d])\d++(?![A-Za-z])")
LEFTOVER = regex.compile(r"</?think\w{0,5}>|<\||```|\*\*|\\[nu\"]|[\ufffd\x00-\x08]")
WORDLIKE = regex.compile(r"[\p{Ll}\d]")
# Every script borrows the odd Latin word, such as LED or logo.
LONE_LATIN = regex.compile(r"(?<!\p{Latin}\P{L}{0,3})\p{Latin}++(?!\P{L}{1,3}\p{Latin})")


def fixed_text(prompt: str, terms: Iterable[str]) -> list[str]:
    """All that a rewrite must copy from the prompt, for the refiner to be told."""
    pieces = [*PLACEHOLDER.findall(prompt), *_syntax(prompt), *_quotations(prompt)]
    pieces += [*_codes(_prose(prompt)), *(term for term in terms if _holds(prompt, term))]
    return list(dict.fromkeys(pieces))


def changes(prompt: str, rewrite: str, terms: Iterable[str] = ()) -> Iterator[str]:
    """Each forbidden change, as `kind: detail`. A term counts only if the prompt holds it."""
    for mark in sorted({*LEFTOVER.findall(rewrite)} - {*LEFTOVER.findall(prompt)}):
        yield f"leftover: {mark!r} is no part of a prompt"
    for piece in sorted({*PLACEHOLDER.findall(prompt)} ^ {*PLACEHOLDER.findall(rewrite)}):
        yield f"placeholder: {piece} is lost, changed or new"
    old, new = Counter(_syntax(prompt)), Counter(_syntax(rewrite))
    for piece in (old - new) + (new - old):
        yield f"syntax: {piece} is lost, changed, repeated or new"
    quoted, requoted = _quotations(prompt), _quotations(rewrite)
    for text in quoted:
        if text not in requoted:
            yield f'quotation: "{text}" must stay exactly so, in quotation marks'
    for text in requoted:
        if text.casefold() not in _plain_marks(prompt).casefold():
            yield f'quotation: "{text}" is lettering that the prompt does not ask for'
    for code in _codes(_prose(prompt)):
        if _holds(prompt, code) and not _holds(rewrite, code):
            yield f"code: {code} is lost or changed"
    # A number may be spelled out, but not swapped for another.
    gone = _numbers(_prose(prompt)) - _numbers(rewrite)
    if gone and (come := _numbers(_prose(rewrite)) - _numbers(prompt)):
        yield f"number: {min(gone)} is gone, and {min(come)} is new"
    for term in terms:
        if _holds(prompt, term) and not _holds(rewrite, term):
            yield f"term: {term} must stay"
    yield from _script_changes(_scripts(prompt), _scripts(rewrite))


def _syntax(text: str) -> list[str]:
    return [piece.strip() for piece in SYNTAX.findall(text)]


def _quotations(text: str) -> list[str]:
    """Without a comma or full stop that the sentence put inside. A whole prompt quotes nothing."""
    found = (m[1] for m in QUOTATION.finditer(text) if m[0] != text.strip() or len(m[0]) < 30)
    return list(dict.fromkeys(_plain_marks(quoted).strip().rstrip(",.，。") for quoted in found))


def _plain_marks(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("’", "'")


def _prose(text: str) -> str:
    return QUOTATION.sub(" ", SYNTAX.sub(" ", PLACEHOLDER.sub(" ", text)))


def _codes(text: str) -> list[str]:
    return list(filter(CODE.match, dict.fromkeys(TOKEN.findall(text))))


def _numbers(text: str) -> set[str]:
    return {"".join(str(unicodedata.digit(d, 0)) for d in found) for found in NUMBER.findall(text)}


def _holds(text: str, term: str) -> bool:
    """In any letter case, and not inside a longer word: "masks" does not hold "sks"."""
    text, term = (" ".join(_plain_marks(each).casefold().split()) for each in (text, term))
    # Scripts without letter case set no spaces between words, or join particles to them.
    before, after = (WORDLIKE.match(edge) for edge in (term[:1], term[-1:]))
    pattern = f"(?<!{WORDLIKE.pattern})" * bool(before) + regex.escape(term)
    return bool(regex.search(pattern + f"(?!{WORDLIKE.pattern})" * bool(after), text))


def _scripts(text: str) -> Counter[str]:
    prose = unicodedata.normalize("NFKC", _prose(text))
    if regex.search(r"[^\p{Latin}\P{L}]", prose):
        prose = LONE_LATIN.sub("", prose)
    scripts: Counter[str] = Counter()
    for letter, count in Counter(regex.findall(r"[\p{Lu}\p{Ll}\p{Lo}]", prose)).items():
        script = unicodedata.name(letter, "?").split()[0]
        scripts["KANA" if script in ("HIRAGANA", "KATAKANA") else script] += count
    return scripts


def _script_changes(old: Counter[str], new: Counter[str]) -> Iterator[str]:
    allowed = {*old, "CJK"} if "KANA" in old else set(old)  # Japanese is written in both.
    for script in sorted(new.keys() - allowed) if old else ():
        yield f"script: it has {script} letters, and the prompt has none"
    for script, letters in old.items():
        if letters > old.total() / 4 and script not in new:
            yield f"script: the prompt is in {script} letters, and this is not"
