"""From a file's bytes to its text."""

import logging
import re
from io import BytesIO, TextIOWrapper

import chardet

from genpilot.ports import UsageError

# What editors and spreadsheets save in. With every code page to choose from, chardet misreads
# twice as many short Western files.
LIKELY = (
    *"ascii utf-8 utf-8-sig utf-16 utf-16-be utf-16-le utf-32 mac-roman koi8-r".split(),
    *"cp874 cp932 cp949 gb18030 big5hkscs euc_jis_2004 iso8859-2 iso8859-5 iso8859-7".split(),
    *(f"cp{page}" for page in range(1250, 1259)),
)

log = logging.getLogger(__name__)


class Decoder:
    """For the files of one catalog. It tells of each encoding but Unicode that it had to guess."""

    def __init__(self, encoding: str | None = None) -> None:
        self._encoding, self._told = encoding, set[str]()

    def __call__(self, data: bytes) -> str:
        """The text, with `\\n` for every kind of line end."""
        encoding = (
            self._encoding
            or chardet.detect(
                data, max_bytes=len(data) + 1, prefer_superset=True, include_encodings=LIKELY
            )["encoding"]
        )
        try:
            text = TextIOWrapper(BytesIO(data), encoding or "utf-8").read().removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise UsageError(f"{error}. Name its encoding with --encoding, as in cp1250") from None
        if "\0" in text:
            raise UsageError("it holds NUL characters. Remove them, or give another --encoding")
        if encoding and not self._encoding:
            self._tell(encoding, text)
        return text

    def _tell(self, encoding: str, text: str) -> None:
        sample = re.search(r"[^\0-\x7f].{0,60}", text)
        if sample and not encoding.lower().startswith("utf") and encoding not in self._told:
            self._told.add(encoding)
            start = max(text.rfind("\n", 0, sample.start()) + 1, sample.start() - 60)
            log.warning(
                "The file is not Unicode, and is read as %s. Line %d: %r\n"
                "If that looks wrong, name its encoding with --encoding, or save it as UTF-8.",
                *(encoding, text.count("\n", 0, start) + 1, text[start : sample.end()]),
            )
