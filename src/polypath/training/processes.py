"""Training in several processes, as `torchrun` and `accelerate launch` start them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from polypath import hardware


def launched() -> bool:
    """Whether a launcher started this process."""
    return "WORLD_SIZE" in os.environ


@contextmanager
def joined() -> Iterator[None]:
    """Join the launcher's other processes, if there are any, and leave with them."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield
        return
    if (device := hardware.device()).type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group(timeout=timedelta(days=1))  # the others wait while one embeds or calibrates
    yield
    distributed.destroy_process_group()  # not after a fault: it would wait for the others, who wait for this one


def processes() -> int:
    """Count the processes that train together."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """Give this process's number. The first one writes the files."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def wait_for_all() -> None:
    """Return once every process has come this far."""
    if processes() > 1:
        distributed.barrier()


def add_across_processes(tensors: Sequence[torch.Tensor]) -> None:
    """Replace each tensor with its sum over all the processes."""
    if processes() > 1:
        distributed.all_reduce(flat := torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, summed in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(summed.view_as(tensor))
