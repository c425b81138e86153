import asyncio
import threading

import pytest

from genpilot.models.batcher import Batcher
from genpilot.ports import OutOfMemory


def served(batcher, items):
    async def submit():
        return await asyncio.gather(*map(batcher.submit, items), return_exceptions=True)

    try:
        return asyncio.run(submit())
    finally:
        batcher.close()


def held_back(count, work):
    """A batcher that starts only once `count` calls are waiting, and the batches that it ran."""
    batches = []

    class Patient(Batcher):
        def _take(self):
            return super()._take() if batches or len(self._queue) == count else []

    def replica(items):
        batches.append(items)
        return work(items)

    return Patient, replica, batches


def test_calls_of_one_kind_are_batched_oldest_first():
    kind, replica, batches = held_back(7, lambda items: [-item for item in items])
    assert served(kind([replica], 3, kind=lambda n: n % 2), range(7)) == [-n for n in range(7)]
    assert batches == [[0, 2, 4], [1, 3, 5], [6]]


def test_a_batch_that_runs_out_of_memory_is_halved_and_the_size_is_remembered():
    def fits_two(items):
        if len(items) > 2:
            raise OutOfMemory
        return items

    kind, replica, batches = held_back(12, fits_two)
    assert served(kind([replica], 8), range(12)) == list(range(12))
    assert list(map(len, batches)) == [8, 4, 2, 2, 2, 2, 2, 2]


def test_one_bad_request_does_not_fail_its_batch():
    kind, replica, _ = held_back(4, lambda items: [6 // item for item in items])
    batcher = kind([replica], 4)
    first, bad, *rest = served(batcher, [1, 0, 2, 3])
    assert (first, type(bad), rest, batcher.size) == (6, ZeroDivisionError, [3, 2], 4)


@pytest.mark.parametrize("calls", [2, 9])
def test_replicas_share_one_queue(calls):
    both_at_work, met = threading.Barrier(2), []

    def replica(items):
        if len(met) < 2:
            met.append(threading.get_ident())
            both_at_work.wait(30)
        return items

    assert served(Batcher([replica, replica], 16), range(calls)) == list(range(calls))
    assert len(set(met)) == 2
