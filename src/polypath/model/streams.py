"""Running a network on several small inputs at once, each on its share of the cores.

The layers of a short sequence are too small to divide well among cores, and Python runs between them on one alone.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

MOST_STREAMS = 4  # more would wait for Python's lock


def streams(device: torch.device) -> int:
    """Count the inputs that are worth running at once."""
    return min(torch.get_num_threads(), MOST_STREAMS) if device.type == "cpu" else 1


def side_by_side(function: Callable[[T], R], inputs: Sequence[T], most: int) -> list[R]:
    """Give the function's result for each input, in order, working on at most this many at a time."""
    count, threads = min(most, len(inputs)), torch.get_num_threads()
    if count <= 1:
        return [function(each) for each in inputs]
    try:
        return list(_pool(count, threads // count).map(function, inputs))
    finally:
        torch.set_num_threads(threads)  # a stream's setting is also the default of every later thread


@cache
def _pool(count: int, threads: int) -> ThreadPoolExecutor:
    """Keep the threads, since each has compiled kernels of its own."""

    def start() -> None:
        torch.get_num_threads()  # a thread's first call takes the default, and would undo the setting
        torch.set_num_threads(threads)

    return ThreadPoolExecutor(count, initializer=start)
