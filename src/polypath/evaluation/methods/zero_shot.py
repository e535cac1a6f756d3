"""An untuned multimodal model on a sample of a part's patches, which is how such models are used on slides today."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from polypath.cohort.parts import Part
from polypath.errors import ModelError, SlideError, first_line
from polypath.evaluation.methods.drafter import NO_TISSUE, plain_draft
from polypath.evaluation.methods.memory import Memory, key, slide_state
from polypath.hardware import device, fast_dtype
from polypath.hub import local_folder
from polypath.model.draft import Draft
from polypath.progress import progress
from polypath.slides.patches import PATCH_PX, find_patches, read_patch
from polypath.slides.slide import open_slide

_REQUEST = "These are patches from the H&E slides of one specimen: {}. State the pathological diagnosis in one line."
_MOST_NEW_TOKENS = 96


class SampledDraft(Draft):
    """A draft that was written from only some of the tissue."""

    tissue_seen: float  # the share of the part's patches


class ZeroShot:
    """Shows a model as many patches as its context holds, each at the model's own number of tokens."""

    def __init__(self, name: str, most_patches: int, seed: int, memory: Memory) -> None:
        self._name, self._most_patches, self._seed, self._memory = name, most_patches, seed, memory

    def draft(self, parts: Sequence[Part]) -> list[Draft]:
        """Draft parts in order. One that lost a slide gets no finding."""
        drafts = []
        with progress("Drafting with no tuning", len(parts)) as advance:
            for part in parts:
                drafts.append(self._remembered(part))
                advance(1)
        return drafts

    def _remembered(self, part: Part) -> Draft:
        slides = [slide_state(slide) for slide in part.slides]
        name = key(self._name, self._most_patches, self._seed, _REQUEST, part.case, part.part, part.label, slides)
        if name not in self._memory:
            try:
                self._memory.keep([(name, self._draft(part).model_dump_json())])
            except SlideError as error:
                return plain_draft(part, None, reason=str(error))
        return SampledDraft.model_validate_json(self._memory[name])

    def _draft(self, part: Part) -> SampledDraft:
        pictures, total = self._sample(part)
        model, processor = self._loaded
        inputs = self._inputs(pictures, part.label).to(model.device, model.dtype)
        with torch.inference_mode():
            tokens = model.generate(**inputs, max_new_tokens=_MOST_NEW_TOKENS, do_sample=False)
        text = processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        draft = plain_draft(part, " ".join(text.split())).model_dump(exclude={"patches", "warnings"})
        warnings = [f"It saw {len(pictures):,} of the {total:,} patches."]
        return SampledDraft(**draft, patches=len(pictures), warnings=warnings, tissue_seen=len(pictures) / total)

    def _sample(self, part: Part) -> tuple[list[Image.Image], int]:
        """Read an even sample of the patches of all the slides, and count them all."""
        grids = []
        for source in part.slides:
            with open_slide(source.path, source.mpp) as slide:
                grids.append(find_patches(slide, source.regions).coords)
        if not (total := sum(map(len, grids))):
            raise SlideError(NO_TISSUE)
        chosen = spread(total, self._capacity, int(key(self._seed, part.case, part.part), 16))
        pictures = []
        for source, coords in zip(part.slides, grids, strict=True):
            with open_slide(source.path, source.mpp) as slide:
                here = coords[chosen[(chosen >= 0) & (chosen < len(coords))]]
                pictures += [Image.fromarray(read_patch(slide, x, y)) for x, y in here.tolist()]
            chosen = chosen - len(coords)
        return pictures, total

    def _inputs(self, pictures: list[Image.Image], label: str) -> Any:
        processor = self._loaded[1]
        content = [*({"type": "image"} for _ in pictures), {"type": "text", "text": _REQUEST.format(label)}]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        return processor(text=prompt, images=[pictures], add_special_tokens=False, return_tensors="pt")

    @cached_property
    def _capacity(self) -> int:
        blank = Image.new("RGB", (PATCH_PX, PATCH_PX))
        one, two = (self._inputs([blank] * count, "")["input_ids"].shape[1] for count in (1, 2))
        context = self._loaded[0].config.get_text_config().max_position_embeddings
        room = context - one - 2 * _MOST_NEW_TOKENS  # the label is given as much room as the answer
        return max(1, min(self._most_patches, int(room // (two - one))))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        folder = local_folder(self._name)
        try:
            processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            model = AutoModelForImageTextToText.from_pretrained(
                folder, dtype=fast_dtype(device()), use_safetensors=True, trust_remote_code=False
            )
        except (ValueError, ImportError, OSError) as error:
            cause = first_line(error)
            raise ModelError(f"{self._name} cannot be run on pictures ({cause}). Name a multimodal model.") from error
        # SmolVLM would enlarge a patch and cut it into 17 pictures, each with its own tokens.
        if getattr(processor.image_processor, "do_image_splitting", False):
            processor.image_processor.do_image_splitting = False
        return torch.nn.Module.to(model, device()), processor


def spread(total: int, count: int, seed: int) -> NDArray[np.int64]:
    """Choose up to `count` of `total` places, at equal steps from a seeded start."""
    count = min(count, total)
    return (np.arange(count, dtype=np.int64) * total + seed % total) // count
