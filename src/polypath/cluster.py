"""Sharing a list of jobs: by shard for Slurm arrays, among one machine's GPUs, or among machines through Ray."""

import logging
import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Self, TypeVar

from polypath import hardware
from polypath.errors import PolyPathError

Job = TypeVar("Job")
Result = TypeVar("Result")
MakeWorker = Callable[[], Callable[[Sequence[Job]], list[Result]]]  # a worker turns a batch of jobs into their results

CORES_A_WORKER = 8
LARGEST_BATCH = 64  # jobs; a worker that dies loses no more than this
RESTARTS = 3
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0"}
# Despite its name this holds on Linux too. Without it Ray listens on the network, and finds its own address by
# opening a socket toward a public DNS server.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@dataclass(frozen=True)
class Shard:
    """One of several equal shares of a list."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "I/N", where I counts from 0."""
        match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
        if not match or int(match[1]) >= int(match[2]):
            raise PolyPathError(f"'{text}' is not a shard. Give I/N, with I from 0 to N - 1: 0/4 is the first of four.")
        return cls(int(match[1]), int(match[2]))

    def of(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """Take this share. Every shard must be given the same list."""
        return jobs[self.index :: self.count]


def run_on_gpus(make_worker: MakeWorker[Job, Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Give the jobs' results, in no order, from one process for each of this machine's GPUs. It needs no Ray."""
    from joblib.externals.loky import ProcessPoolExecutor  # unlike Python's own, it never reruns the user's script

    count = hardware.gpu_count()
    gpus = os.environ[VISIBLE_GPUS].split(",")[:count] if VISIBLE_GPUS in os.environ else map(str, range(count))
    batches, cores = deque(_batches(jobs, count)), str(max(hardware.cores() // count, 1))
    with ExitStack() as processes:
        running = {}
        for gpu in islice(gpus, len(batches)):
            own = {VISIBLE_GPUS: gpu, hardware.CORES_VARIABLE: cores, "OMP_NUM_THREADS": cores}
            process = ProcessPoolExecutor(1, initializer=_hire, initargs=(make_worker,), env=own)
            processes.callback(process.shutdown, kill_workers=True)
            running[process.submit(_work, batches.popleft())] = process
        while running:
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(done.exception(), BrokenExecutor):
                    raise PolyPathError(f"A GPU's process died. If memory ran out, name fewer GPUs in {VISIBLE_GPUS}.")
                results, process = done.result(), running.pop(done)
                if batches:
                    running[process.submit(_work, batches.popleft())] = process
                yield from results


def run_on_ray(address: str, make_worker: MakeWorker[Job, Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Give the jobs' results, in no order, from the cluster at `address`, or from one on this machine if it is "local".

    Each GPU, or else each group of cores, calls `make_worker` once and then feeds its worker batches of jobs. A
    worker that dies is made again and repeats its batch, so doing a job twice must be harmless.
    """
    with _connected(address) as ray:
        shares = [share for node in ray.nodes() if node["Alive"] for share in _shares(node["Resources"])]
        shares = [share for share in shares if share["num_gpus"]] or shares
        if not shares:
            raise PolyPathError(f"The Ray cluster at {address} has no cores. Start its workers first.")
        remote = ray.remote(max_restarts=-1, max_task_retries=RESTARTS)(_Actor)
        actors = [remote.options(**share).remote(make_worker, share["num_cpus"]) for share in shares[: len(jobs)]]
        pool = ray.util.ActorPool(actors)
        try:
            for results in pool.map_unordered(
                lambda actor, batch: actor.run.remote(batch), _batches(jobs, len(shares))
            ):
                while idle := pool.pop_idle():  # an actor whose node is lost or busy is waiting for this one's place
                    ray.kill(idle)
                yield from results
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), PolyPathError):
                raise cause from None
            raise PolyPathError(f"A Ray worker kept failing. Mend the cause, and run again: {error}") from error


def _batches(jobs: Sequence[Job], workers: int) -> list[Sequence[Job]]:
    """Make several batches a worker, so that all end at about the same time."""
    size = min(math.ceil(len(jobs) / (4 * workers)), LARGEST_BATCH) or 1
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


_worker: MakeWorker[Any, Any]  # that of this process, once it is hired


def _hire(make_worker: MakeWorker[Any, Any]) -> None:
    global _worker
    _worker = cache(make_worker)  # made with the first batch, from where an error reaches the user as it is


def _work(batch: Sequence[Any]) -> list[Any]:
    return _worker()(batch)


class _Actor:
    def __init__(self, make_worker: MakeWorker[Any, Any], cores: int) -> None:
        os.environ[hardware.CORES_VARIABLE] = str(cores)  # Ray counts a worker's cores, but does not confine it
        _hire(make_worker)

    def run(self, batch: Sequence[Any]) -> list[Any]:
        return _work(batch)


def _shares(resources: dict[str, float]) -> list[dict[str, int]]:
    """Divide a node among workers."""
    cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    workers = min(gpus or math.ceil(cores / CORES_A_WORKER), cores)
    return [{"num_cpus": cores // workers, "num_gpus": int(gpus > 0)} for _ in range(workers)]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.update(PRIVATE | (LOOPBACK_ONLY if address == "local" else {}))
    try:
        import ray
    except ImportError:
        raise PolyPathError("--ray needs Ray. Install PolyPath's ray extra.") from None
    if ray.is_initialized():  # by the caller, who will also end it
        yield ray
        return
    try:
        if address == "local":
            _start_local(ray)
        else:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise PolyPathError(f"Cannot reach a Ray cluster at {address} ({error}). Check `ray status`.") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _start_local(ray: Any) -> None:
    """Start Ray without its API server, which asks the clouds' metadata addresses even when reporting is off.

    No option leaves it out. If a later Ray renames what is patched here, this fails before anything starts.
    """
    from unittest.mock import patch

    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(
            "local",
            num_cpus=hardware.cores(),
            num_gpus=hardware.gpu_count(),
            resources={"TPU": 0},  # or it may ask Google's metadata address about them
            include_dashboard=False,
            object_store_memory=200 * 2**20,  # only paths and texts pass through it
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
