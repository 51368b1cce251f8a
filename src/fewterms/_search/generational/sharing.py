"""Handing out uneven pieces of work to a team."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from fewterms._running.threads import Team

T = TypeVar("T")


def share_out(team: Team, work: Callable[[T], None], items: Iterable[T]) -> None:
    """Each thread takes the next item when it is free. After Ctrl-C no new item is started."""
    queue = deque(items)

    def drain(worker: int, workers: int) -> None:
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                return
            work(item)

    try:
        team.run(drain) if len(queue) > 1 else drain(0, 1)
    finally:
        queue.clear()
