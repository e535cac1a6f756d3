"""Tiny, randomly initialised language models of the real classes, and cohorts of feature files for them."""

import h5py
import numpy as np
import pandas as pd
import torch
import transformers as t
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from polypath.features.vectors import FeatureSpace, SlideFeatures
from polypath.model.network import Network
from polypath.model.settings import RECIPES, ModelSettings
from polypath.model.tissue import Tissue

WIDTH = 16
LABEL, BENIGN, MALIGNANT = "colon, biopsy", "benign mucosa; negative for carcinoma.", "invasive carcinoma."
FAMILIES = {"llama": t.LlamaConfig, "qwen3": t.Qwen3Config, "gemma3": t.Gemma3TextConfig}


def tokenizer():
    """Its padding token is its end token, as SmolLM2's is."""
    inner = Tokenizer(models.BPE())
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<end>", "<start>"], initial_alphabet=alphabet, show_progress=False)
    inner.train_from_iterator([LABEL, BENIGN, MALIGNANT], trainer)
    return t.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<end>", pad_token="<end>", bos_token="<start>")


def text_config(context=65_536, **more):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16, "vocab_size": 320}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.2, "pad_token_id": 0}
    return {**sizes, **heads, "max_position_embeddings": context, **more}


def tiny_language_model(folder, family="llama", context=65_536):
    torch.manual_seed(0)
    window = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]} if family == "gemma3" else {}
    config = FAMILIES.get(family, t.GPT2Config)(**text_config(context, **window))
    t.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def tiny_network(language_model, recipe="paper", **settings):
    """An untrained network whose adapters already have an effect."""
    space = FeatureSpace(width=WIDTH)
    settings = {"space": space, "most_tokens": 8, "float32": True, "words": ("benign", "carcinoma")} | settings
    torch.manual_seed(0)
    network = Network(ModelSettings(language_model=language_model, recipe=RECIPES[recipe], **settings))
    for name, weight in network.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    return network


def tissue(*sizes, seed=0):
    rng, space = np.random.default_rng(seed), FeatureSpace(width=WIDTH)
    return Tissue.gather([SlideFeatures(rng.normal(size=(n, WIDTH)).astype("f4"), None, None, space) for n in sizes])


def write_slide(path, patches=6, lesion=None, seed=0, shift=0.0, encoder="tiny", patch_px=768):
    """Write TRIDENT's layout. `lesion` is the index of the one odd patch."""
    vectors = np.random.default_rng(seed).uniform(-1, 1, (patches, WIDTH)) + shift
    if lesion is not None:
        vectors[lesion, :4] += 8
    coords = np.stack(np.divmod(np.arange(patches), 100)[::-1], axis=1) * patch_px
    with h5py.File(path, "w") as file:
        file.create_dataset("features", data=vectors.astype("f4")).attrs["encoder"] = encoder
        file.create_dataset("coords", data=coords).attrs.update(
            patch_size=patch_px, patch_size_level0=patch_px, level0_magnification=10, target_magnification=10
        )
    return path


def write_cohort(folder, train=40, validation=8, test=6):
    """Every other part has a lesion, on one patch of its last slide."""
    rows = []
    for number, split in enumerate(["train"] * train + ["validation"] * validation + ["test"] * test):
        slides, ill = 1 + number % 3, number % 2
        for block in range(slides):
            lesion = 2 if ill and block == slides - 1 else None
            name = write_slide(folder / f"secret{number}-{block}.h5", lesion=lesion, seed=10 * number + block).name
            rows.append((f"secret{number}", "A", name, LABEL, MALIGNANT if ill else BENIGN, split))
    pd.DataFrame(rows, columns=["case", "part", "slide", "label", "finding", "split"]).to_csv(
        folder / "cohort.csv", index=False
    )
    return folder / "cohort.csv"
