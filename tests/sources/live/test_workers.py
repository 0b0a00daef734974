import threading

import pytest

from idkit.sources.live.workers import started


def test_tasks_in_turn_share_a_thread_even_after_one_fails():
    first = started(threading.current_thread).result(5)
    with pytest.raises(ZeroDivisionError):
        started(lambda: 1 / 0).result(5)
    assert started(threading.current_thread).result(5) is first is not threading.current_thread()


def test_a_task_never_waits_for_one_that_hangs():
    released = threading.Event()
    hanging = started(released.wait)
    assert started(lambda: "next").result(5) == "next"
    released.set()
    assert hanging.result(5)


def test_a_helper_ends_with_the_thread_that_it_served():
    helpers = []
    caller = threading.Thread(target=lambda: helpers.append(started(threading.current_thread).result(5)))
    caller.start()
    caller.join()
    helpers[0].join(5)
    assert not helpers[0].is_alive()
