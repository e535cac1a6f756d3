"""Building timm models, with the arguments that pathology encoders give only in their model cards."""

from pathlib import Path
from typing import Any

from torch import nn

from polypath.errors import ModelError
from polypath.hub import read_config, weight_files

H_OPTIMUS_COLOURS = {"mean": (0.707223, 0.578729, 0.703617), "std": (0.211883, 0.230117, 0.177517)}


def load_timm(folder: Path, name: str) -> tuple[nn.Module, dict[str, Any]]:
    """Give the model, and its `input_size`, `mean` and `std`."""
    try:
        import timm
    except (ImportError, RuntimeError) as error:  # the latter from a torchvision that was built for another torch
        raise ModelError(
            f"{name} is a timm model, and timm does not load ({error}). Install the timm extra."
        ) from error
    config = read_config(folder)
    arguments, pixels = _from_model_card(name)
    model = timm.create_model(config["architecture"], **{**config.get("model_args", {}), **arguments, "num_classes": 0})
    # Loading is strict, so arguments that do not fit the weights are an error.
    weights = timm.models.load_state_dict(str(weight_files(folder)[0]), weights_only=True)
    stated = {**model.pretrained_cfg, **config.get("pretrained_cfg", config), **pixels}
    head = stated.get("classifier") or ()
    head = (head,) if isinstance(head, str) else head
    model.load_state_dict({key: tensor for key, tensor in weights.items() if key.rpartition(".")[0] not in head})
    return model, stated


def _from_model_card(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Know an encoder by the end of its id, or by a folder of that name."""
    from timm.layers import SwiGLUPacked

    swiglu = {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}
    scaled = {"img_size": 224, "init_values": 1e-5}
    uni2 = {"patch_size": 14, "depth": 24, "num_heads": 24, "embed_dim": 1536, "mlp_ratio": 2 * 2.66667}
    arguments: dict[str, dict[str, Any]] = {
        "uni": {**scaled, "dynamic_img_size": True},
        "uni2-h": {**scaled, **uni2, **swiglu, "no_embed_class": True, "reg_tokens": 8, "dynamic_img_size": True},
        "virchow": swiglu,
        "virchow2": swiglu,
        "h-optimus-0": scaled,
        "h-optimus-1": scaled,
        "prov-gigapath": {},
    }
    if (known := Path(name).name.lower()) not in arguments:
        return {}, {}
    return arguments[known], {"input_size": (3, 224, 224), **(H_OPTIMUS_COLOURS if "optimus" in known else {})}
