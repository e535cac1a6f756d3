"""The encoder in OpenVINO, the fastest way on an x86 processor. This module alone imports OpenVINO and NNCF."""

import logging
import queue
import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from polypath.errors import ModelError
from polypath.features.calibration import calibration_crops
from polypath.features.crops import cut_crops
from polypath.hardware import cores
from polypath.slides.pyramid import Pixels

if TYPE_CHECKING:
    from polypath.features.networks import Network

# Both libraries report their use over the network from the moment that they are imported, unless their telemetry
# client fails to import. This makes it fail.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

log = logging.getLogger(__name__)

VERSION = openvino.get_version().partition("-")[0]
LEAST_COSINE = 0.999  # of a converted network's vectors to the original's
LEAST_COSINE_INT8 = 0.95


class OpenVinoEncoder:
    """One single-threaded stream a core, each on one crop at a time, so a vector never depends on its batch."""

    batch = 1

    def __init__(self, model: Any) -> None:
        options = {"NUM_STREAMS": cores(), "INFERENCE_NUM_THREADS": cores(), "ENABLE_CPU_PINNING": False}
        compiled = openvino.Core().compile_model(model, "CPU", {"ENABLE_HYPER_THREADING": True, **options})
        self.crop_px, self.width = int(compiled.input().shape[1]), int(compiled.output().shape[1])
        self.runtime = f"OpenVINO {VERSION}, cpu, {compiled.get_property('INFERENCE_PRECISION_HINT').get_type_name()}"
        self._free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(cores()):
            self._free.put(compiled.create_infer_request())

    def encode(self, patches: Sequence[Pixels]) -> NDArray[np.float32]:
        """Give one vector a patch."""
        return np.stack([self.encode_crops(cut_crops(patch, self.crop_px)).mean(axis=0) for patch in patches])

    def encode_crops(self, crops: Pixels) -> NDArray[np.float32]:
        """Give one vector a crop."""
        request = self._free.get()
        try:
            return np.concatenate([request.infer(crop[None])[0] for crop in crops])
        finally:
            self._free.put(request)


def load_converted(folder: Path) -> OpenVinoEncoder | None:
    """Load a network that was converted before, with no need of torch; None if it is absent or damaged."""
    with suppress(RuntimeError):
        return OpenVinoEncoder(folder / "network.xml") if folder.is_dir() else None
    return None


def convert(network: "Network", int8: bool, folder: Path) -> OpenVinoEncoder:
    """Convert a network, check it against the original, and keep it in `folder` for later runs."""
    import torch

    log.info("Converting the encoder for this processor; this happens once.")
    crops = calibration_crops(network.crop_px)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # of a trace that holds for one shape, as meant
        expected = network(torch.from_numpy(crops[:2]))
        model = openvino.convert_model(network, example_input=torch.from_numpy(crops[:1]), input=list(crops[:1].shape))
        model = _quantize(model, crops) if int8 else model
    encoder = OpenVinoEncoder(model)
    cosine = float(torch.cosine_similarity(expected, torch.from_numpy(encoder.encode_crops(crops[:2]))).min())
    if not cosine >= (LEAST_COSINE_INT8 if int8 else LEAST_COSINE):
        raise ModelError(f"its vectors would have a cosine of only {cosine:.4f} to the true ones")
    with suppress(OSError, RuntimeError):  # a full or read-only cache, or another run got there first
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            openvino.save_model(model, Path(scratch, "whole", "network.xml"), compress_to_fp16=False)
            Path(scratch, "whole").rename(folder)
    return encoder


def _quantize(model: Any, crops: Pixels) -> Any:
    try:
        import nncf
    except ImportError:
        raise ModelError("NNCF is not installed; it comes with the int8 extra") from None

    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(sys.stderr):  # its progress bars
        examples = nncf.Dataset([crop[None] for crop in crops])
        return nncf.quantize(model, examples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(crops))
