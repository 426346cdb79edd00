"""Calls in processes of their own, since TensorFlow gives back neither memory nor threads."""

import multiprocessing
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from pgn_keras.process import program
from pgn_keras.process.exits import exit_status


def call_each(
    calls: Mapping[Path, Callable[[], None]], jobs: int
) -> Generator[tuple[Path, int], None, None]:
    """Makes `jobs` calls at a time, each logging to its path. Yields paths with exit statuses.

    Closing the generator ends the calls under way, and waits while trainers save.
    """
    waiting, idle = deque(calls), _shares_of_cores(jobs)
    running: dict[int, tuple[BaseProcess, Path, set[int]]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                log, cores = waiting.popleft(), idle.pop()
                # Pickled apart, because unpickling imports TensorFlow, which counts the cores.
                process: BaseProcess = multiprocessing.get_context("spawn").Process(
                    target=_call, args=(pickle.dumps(calls[log]), log, cores)
                )
                process.start()
                running[process.sentinel] = (process, log, cores)
            ended = wait(list(running))
            for sentinel in [key for key in running if key in ended]:
                process, log, cores = running.pop(sentinel)
                process.join()
                idle.append(cores)
                yield log, process.exitcode or 0
    finally:
        for process, _, _ in running.values():
            process.terminate()
        for process, _, _ in running.values():
            process.join()


def _shares_of_cores(jobs: int) -> list[set[int]]:
    """An empty share means all the cores."""
    if jobs == 1 or not hasattr(os, "sched_getaffinity"):
        return [set()] * jobs
    cores = sorted(os.sched_getaffinity(0))
    return [set(cores[index::jobs]) for index in range(jobs)]


def _call(pickled: bytes, log: Path, cores: set[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)
    with log.open("ab") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())

    def work() -> None:
        with program.tensorflow():
            pickle.loads(pickled)()

    sys.exit(exit_status(work))
