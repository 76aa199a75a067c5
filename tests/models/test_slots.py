import threading
import time

from cvebench.models.slots import RequestSlots


def test_a_free_slot_goes_to_the_lowest_priority_number():
    slots, order, threads = RequestSlots(1), [], []

    def take(priority, queued):
        with slots.take(priority, check=queued.set):
            order.append(priority)

    with slots.take(0, check=lambda: None):
        for priority in (5, 9, 1, 3):
            queued = threading.Event()
            threads.append(threading.Thread(target=take, args=(priority, queued)))
            threads[-1].start()
            assert queued.wait(30)
    for thread in threads:
        thread.join()
    assert order == [1, 3, 5, 9]


def test_requests_per_minute_space_the_starts():
    slots, started = RequestSlots(4, requests_per_minute=1200), time.monotonic()
    for _ in range(3):
        with slots.take(0, check=lambda: None):
            pass
    assert time.monotonic() - started >= 0.1
