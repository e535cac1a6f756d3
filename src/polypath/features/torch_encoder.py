"""The encoder in PyTorch: on every CUDA GPU, and on the CPU where OpenVINO cannot run it."""

import copy
import queue
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polypath.features.crops import crops_a_side
from polypath.features.networks import Network
from polypath.hardware import fast_dtype
from polypath.slides.patches import PATCH_PX
from polypath.slides.pyramid import Pixels

GPU_BATCH = 8  # patches: 72 crops of 224 px


class TorchEncoder:
    """One copy of the network a device, which the calling threads take in turn."""

    def __init__(self, network: Network, devices: Sequence[torch.device]) -> None:
        self.crop_px = network.crop_px
        self._on_gpu, self._dtype = devices[0].type == "cuda", fast_dtype(devices[0])
        self.batch = GPU_BATCH if self._on_gpu else 1
        self.runtime = f"PyTorch {torch.__version__}, {devices[0].type}, {str(self._dtype).removeprefix('torch.')}"
        # Autocast would convert frozen weights at every call. Norms and the residual stream stay in float32.
        for layer in network.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.to(self._dtype)
        shares = _area_shares(crops_a_side(self.crop_px) * self.crop_px)
        self._free: queue.SimpleQueue[tuple[Network, Tensor, torch.cuda.Stream | None]] = queue.SimpleQueue()
        if self._on_gpu:
            self._copy_to_gpus(network, shares, devices)
        else:
            self._free.put((network, shares, None))
        self.width: int = self.encode([np.zeros((PATCH_PX, PATCH_PX, 3), np.uint8)]).shape[1]

    def _copy_to_gpus(self, network: Network, shares: Tensor, devices: Sequence[torch.device]) -> None:
        replicas = [(copy.deepcopy(network).to(device), shares.to(device)) for device in devices]
        for replica, on_device in 2 * replicas:  # two streams a GPU: one batch is copied while another is encoded
            torch.cuda.synchronize(on_device.device)
            self._free.put((replica, on_device, torch.cuda.Stream(on_device.device)))

    def encode(self, patches: Sequence[Pixels]) -> NDArray[np.float32]:
        """Give one vector a patch."""
        staged = torch.empty((len(patches), PATCH_PX, PATCH_PX, 3), dtype=torch.uint8, pin_memory=self._on_gpu)
        np.stack(patches, out=staged.numpy())
        network, shares, stream = turn = self._free.get()
        try:
            with torch.inference_mode(), torch.cuda.stream(stream) if stream else nullcontext():
                crops = self._cut(staged.to(shares.device, non_blocking=True), shares)
                with torch.autocast(shares.device.type, self._dtype, enabled=self._dtype != torch.float32):
                    vectors: Tensor = network(crops)
                return vectors.reshape(len(patches), -1, vectors.shape[-1]).mean(dim=1).cpu().numpy()
        finally:
            self._free.put(turn)

    def _cut(self, patches: Tensor, shares: Tensor) -> Tensor:
        """Do on the device what `cut_crops` does on the CPU."""
        resized = (shares @ patches.permute(0, 3, 1, 2).float() @ shares.T).round()
        squares = resized.unfold(2, self.crop_px, self.crop_px).unfold(3, self.crop_px, self.crop_px)
        return squares.permute(0, 2, 3, 4, 5, 1).flatten(0, 2)


def _area_shares(side: int) -> Tensor:
    """Give the matrix that area-averages a patch's side to `side` pixels."""
    edges = torch.linspace(0, PATCH_PX, side + 1, dtype=torch.float64)[:, None]
    covered = (edges - torch.arange(PATCH_PX)).clamp(0, 1)
    return (covered.diff(dim=0) * side / PATCH_PX).float()
