"""Gathers items that arrive one by one into batches, for worker threads."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_SHARE_WORTH_WAITING = 0.25  # Of the last batch's time.
_LONGEST_WAIT = 0.05  # Seconds.


class Batcher(Generic[Item, Answer]):
    """Clients that were just answered will ask again, and a small batch is slow for its size.

    So a worker waits briefly for the recent crowd, and a lone client never waits. A second worker
    takes only a full batch.
    """

    def __init__(self, work: Callable[[list[Item]], list[Answer]], size: int, threads: int) -> None:
        self._work, self._size = work, size
        self._waiting: deque[tuple[Item, Future[Answer]]] = deque()
        self._changed, self._is_closed = threading.Condition(), False
        self._in_work, self._wanted, self._patience = 0, 1, 0.0
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def __len__(self) -> int:
        return len(self._waiting)

    def submit(self, item: Item) -> Future[Answer]:
        future: Future[Answer] = Future()
        with self._changed:
            self._waiting.append((item, future))
            if len(self._waiting) in (1, self._wanted, self._size):
                self._changed.notify_all()
        return future

    def close(self) -> None:
        """Lets the batches under way finish. What still waits has no client left."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while (batch := self._next_batch()) is not None:
            if not batch:
                continue
            started = time.perf_counter()
            try:
                answers: list[Answer] | Exception = self._work([item for item, _ in batch])
            except Exception as error:  # Its clients are told, and the server goes on.
                answers = error
            with self._changed:
                crowd = self._in_work + len(self._waiting)
                self._in_work -= len(batch)
                self._wanted = min(crowd, self._size)
                seconds = time.perf_counter() - started
                self._patience = min(_SHARE_WORTH_WAITING * seconds, _LONGEST_WAIT)
                self._changed.notify_all()
            for index, (_, future) in enumerate(batch):
                if isinstance(answers, Exception):
                    future.set_exception(answers)
                else:
                    future.set_result(answers[index])

    def _may_start(self) -> bool:
        return len(self._waiting) >= (self._size if self._in_work else 1) or self._is_closed

    def _next_batch(self) -> list[tuple[Item, Future[Answer]]] | None:
        with self._changed:
            self._changed.wait_for(self._may_start)
            self._changed.wait_for(lambda: len(self._waiting) >= self._wanted, self._patience)
            if self._is_closed:
                return None
            if not self._may_start():  # Another worker was sooner.
                return []
            taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._size))]
            batch = [pair for pair in taken if pair[1].set_running_or_notify_cancel()]
            self._in_work += len(batch)
            return batch
