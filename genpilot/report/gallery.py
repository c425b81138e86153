"""The gallery: a card for each prompt of a stated sample."""

import base64
from collections import defaultdict
from io import BytesIO

from genpilot.io.database import Database
from genpilot.io.decisions import DecisionLog
from genpilot.io.shards import rows_by_key
from genpilot.io.storage import Folder
from genpilot.picture import Picture
from genpilot.report import sql
from genpilot.report.cards import PARTS, Card, Method, read_tables

EACH = 50  # Of the best, the worst and the random draw.
EXAMPLES = 2  # Of each pattern.
THUMBNAIL = 320
SIDES = ("before", "after")


def gallery(database: Database, folder: Folder, method: Method) -> list[Card]:
    """The greatest gain first."""
    ((total,),) = database.sql(
        "SELECT count(*) FROM results SEMI JOIN catalog USING (key)"
    ).fetchall()
    sizes = {"each": EACH, "examples": EXAMPLES, "total": total}
    places = dict(database.execute(sql("gallery"), sizes).fetchall())
    images: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows_by_key(folder, "images", places, kind=SIDES):
        images[row["key"]][row["kind"]] = thumbnail(row["image"]["bytes"], THUMBNAIL)
    cards, decisions = [], DecisionLog(folder).standing
    for key, tables in read_tables(folder, places, (*PARTS, "memory")).items():
        prompt, status = (tables["results"][0][name] for name in ("prompt", "status"))
        cards.append(Card(key, prompt, status, method, tables, images[key], decisions.get(key)))
    return cards


def thumbnail(png: bytes, side: int) -> str:
    """As a URL."""
    buffer = BytesIO()
    image = Picture(png).open(side)
    # A tiny image is shown enlarged, where every artefact of compression would show.
    image.save(buffer, "WEBP", quality=80, lossless=max(image.size) <= side // 2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
