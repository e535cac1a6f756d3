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
from polypath.features.crops import crops_a_side, cut_crops
from polypath.hardware import cores
from polypath.slides.pyramid import Pixels

if TYPE_CHECKING:
    from polypath.features.networks import Network

# Both libraries report their use over the network from the moment that they are imported, unless their telemetry
# client fails to import. This makes it fail.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
from openvino.tools.ovc.logger import get_logger_state, restore_logger_state  # noqa: E402

log = logging.getLogger(__name__)

VERSION = openvino.get_version().partition("-")[0]
LEAST_COSINE = 0.999  # of a converted network's vectors to the original's
LEAST_COSINE_INT8 = 0.98
UNWEIGHTED = ["Add", "Concat", "Divide", "ReduceMean", "Subtract"]
SPARED_LAYERS = 7  # the patch embedding and the first block, where the tokens of glass differ by less than an int8 step
SMOOTHING = 0.5  # SmoothQuant's share of the activations' range that moves into the weights; NNCF's 0.95 ruins those


class OpenVinoEncoder:
    """One single-threaded stream a core, each on one row of a patch's crops, so no vector depends on its batch."""

    batch = 1

    def __init__(self, model: Any) -> None:
        options = {"NUM_STREAMS": cores(), "INFERENCE_NUM_THREADS": cores(), "ENABLE_CPU_PINNING": False}
        compiled = openvino.Core().compile_model(model, "CPU", {"ENABLE_HYPER_THREADING": True, **options})
        self.crop_px, self.width = int(compiled.input().shape[1]), int(compiled.output().shape[1])
        self._row = int(compiled.input().shape[0])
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
            return np.concatenate([request.infer(row)[0] for row in _rows(crops, self._row)])
        finally:
            self._free.put(request)


def processor() -> str:
    """Name this machine's processor."""
    return str(openvino.Core().get_property("CPU", "FULL_DEVICE_NAME"))


def load_converted(folder: Path) -> OpenVinoEncoder | None:
    """Load a network that was converted before, with no need of torch; None if it is absent or damaged."""
    with suppress(RuntimeError):
        return OpenVinoEncoder(folder / "network.xml") if folder.is_dir() else None
    return None


def convert(network: "Network", int8: bool, folder: Path) -> OpenVinoEncoder:
    """Convert a network, check it against the original, and keep it in `folder` for later runs."""
    import torch

    log.info("Converting the encoder for this processor; this happens once.")
    rows = _rows(calibration_crops(network.crop_px), crops_a_side(network.crop_px))
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # they speak to the libraries' developers
        expected = network(torch.from_numpy(rows[1]))
        model = _translate(torch.export.export(network, (torch.from_numpy(rows[0]),)), rows[0].shape)
        model = _quantize(model, rows) if int8 else model
    encoder = OpenVinoEncoder(model)
    cosine = float(torch.cosine_similarity(expected, torch.from_numpy(encoder.encode_crops(rows[1]))).min())
    if not cosine >= (LEAST_COSINE_INT8 if int8 else LEAST_COSINE):
        raise ModelError(f"its vectors would have a cosine of only {cosine:.4f} to the true ones")
    with suppress(OSError, RuntimeError):  # a full or read-only cache, or another run got there first
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            openvino.save_model(model, Path(scratch, "whole", "network.xml"), compress_to_fp16=False)
            Path(scratch, "whole").rename(folder)
    return encoder


def _translate(program: Any, shape: tuple[int, ...]) -> Any:
    logging_state = get_logger_state()
    try:
        return openvino.convert_model(program, input=list(shape))
    finally:  # where it fails, it leaves every warning of this process silenced
        restore_logger_state(logging_state)


def _rows(crops: Pixels, length: int) -> list[Pixels]:
    return [crops[start : start + length] for start in range(0, len(crops) - length + 1, length)]


def _quantize(model: Any, rows: list[Pixels]) -> Any:
    """Quantise the weighted layers after the first block, and the queries and keys of attention."""
    try:
        import nncf
        from nncf.quantization.range_estimator import RangeEstimatorParametersSet
    except ImportError:
        raise ModelError("NNCF is not installed; it comes with the int8 extra") from None

    nncf.set_log_level(logging.ERROR)
    weighted = [op for op in model.get_ordered_ops() if op.get_type_name() in ("Convolution", "MatMul")]
    first = [op.get_friendly_name() for op in weighted[:SPARED_LAYERS]]
    tuning = nncf.AdvancedQuantizationParameters(
        smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=SMOOTHING),
        activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX,  # real tissue reaches further than drawn
        disable_bias_correction=True,  # it takes as long as all the rest, and gains nothing
    )
    with redirect_stdout(sys.stderr):  # its progress bars
        return nncf.quantize(
            model,
            nncf.Dataset(rows),
            subset_size=len(rows),
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.IgnoredScope(names=first, types=UNWEIGHTED, validate=False),
            advanced_parameters=tuning,
        )
