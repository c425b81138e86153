"""A review under way: its index, its decisions, and the upkeep of `catalog.parquet`."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from genpilot.analytics.reviewed import Reviewed, reviewed
from genpilot.analytics.rewritten import write_catalog
from genpilot.io.decisions import Decision, DecisionLog
from genpilot.io.storage import Folder
from genpilot.io.tables import Row
from genpilot.ports import GenPilotError
from genpilot.report.cards import PARTS, Card, Method, read_tables
from genpilot.review.index import Index, version_of

LOOK_SECONDS = 5  # How often the folder is looked at for the work of others.

log = logging.getLogger(__name__)


class Desk:
    def __init__(self, folder: Folder, root: str) -> None:
        """`root` is the path under which its pages and images are served."""
        self.root = root
        self.folder, self._log = folder, DecisionLog(folder)
        self.index, self.method = Index(folder), Method.of(folder)
        self._lock, self._undone = threading.Lock(), list[Decision]()
        self._wake, self._closed = threading.Event(), threading.Event()
        # A review that was killed may have left the file behind its decisions.
        self._behind = self._log.written

    def cards(self, rows: Sequence[Row], more: Sequence[str] = ()) -> list[Card]:
        places = {row["key"]: row["shard"] for row in rows if row["shard"]}
        tables, cards = read_tables(self.folder, places, (*PARTS, *more)), []
        for row in rows:
            key = row["key"]
            card = Card(key, row["prompt"], row["status"], self.method, failure=row["failure"])
            card.decision = self._log.standing.get(key)
            if key in tables:
                card.tables = tables[key]
                pair = card.rewrite != card.prompt or self.method.picks_images
                card.images = {
                    kind: f"{self.root}image/{key}/{kind}"
                    for kind in ("before", "after")[: (1 + pair) * self.method.draws]
                }
            cards.append(card)
        return cards

    def decide(self, decision: Decision) -> None:
        """It is in the folder when this returns."""
        with self._lock:
            earlier = self._log.standing.get(decision.key) or Decision(key=decision.key)
            self._store(decision)
            self._undone.append(earlier)

    def undo(self) -> str | None:
        """Take back this review's latest action, and return its prompt's key."""
        with self._lock:
            if not self._undone:
                return None
            self._store(self._undone[-1])
            return self._undone.pop().key

    def reviewed(self) -> Reviewed:
        with self.index.cursor() as database:
            return reviewed(database)

    @contextmanager
    def kept_up(self) -> Iterator[None]:
        """Meanwhile `catalog.parquet` follows the decisions, and the index a running job."""

        def keep_up() -> None:
            while not self._closed.is_set():
                started = time.monotonic()
                self._wake.clear()
                try:
                    self._catch_up()
                except (GenPilotError, OSError) as error:
                    log.warning("catalog.parquet may be behind the decisions: %s", error)
                # A large folder is slow to write, and pages come first.
                self._closed.wait(4 * (time.monotonic() - started))
                self._wake.wait(LOOK_SECONDS)

        (thread := threading.Thread(target=keep_up, daemon=True)).start()
        try:
            yield
        finally:
            self._closed.set()
            self._wake.set()
            thread.join()
            if self._behind:
                self._catch_up()
            self.index.close()

    def _store(self, decision: Decision) -> None:
        self._log.append([decision])
        self.index.set_decisions(self._log.table())
        self._behind = True
        self._wake.set()

    def _catch_up(self) -> None:
        # The old index is not closed: it goes with the last request that uses it.
        index = self.index if self.index.version == version_of(self.folder) else Index(self.folder)
        with self._lock:
            if self._log.catch_up() or index is not self.index:
                index.set_decisions(self._log.table())
                self.index, self._behind = index, self._log.written
            behind, self._behind = self._behind, False
        try:
            if behind:
                with index.cursor() as database:
                    write_catalog(database, self.folder)
        except BaseException:
            self._behind = True
            raise
