import threading
from concurrent.futures import ThreadPoolExecutor

from farm.once import computed_once


def test_threads_that_ask_together_share_one_computation():
    calls, together = [], threading.Barrier(8)

    @computed_once
    def slow(number):
        calls.append(number)
        threading.Event().wait(0.05)
        return number * 2

    def ask(number):
        together.wait()
        return slow(number % 2)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [0, 2] * 4
    assert sorted(calls) == [0, 1]
