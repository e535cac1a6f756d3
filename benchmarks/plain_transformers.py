"""The baselines of language.py: what a careful user of transformers and PEFT would write, and nothing of PolyPath's.

    python benchmarks/plain_transformers.py train|generate MODEL SEQUENCES BATCH [BEAMS]

SEQUENCES holds each part's input embeddings, ready made. The last line printed is the seconds after loading, as JSON.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers
from peft import PeftModel
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence

WARM_UP_STEPS = 2


def padded(sequences, side):
    masks = [torch.ones(len(sequence), dtype=torch.long) for sequence in sequences]
    tokens, mask = (pad_sequence(each, batch_first=True, padding_side=side) for each in (sequences, masks))
    return {"inputs_embeds": tokens, "attention_mask": mask}


def train(model, tensors, batch):
    times = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            times.append(time.perf_counter())

    class InOrder(transformers.Trainer):
        def _get_train_sampler(self, *_):
            return torch.utils.data.SequentialSampler(self.train_dataset)

    def collate(numbers):
        labels = pad_sequence([tensors[f"labels{n}"] for n in numbers], batch_first=True, padding_value=-100)
        return padded([tensors[f"tokens{n}"] for n in numbers], "right") | {"labels": labels}

    with tempfile.TemporaryDirectory() as folder:
        options = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=batch,
            num_train_epochs=1,
            bf16=model.dtype == torch.bfloat16,
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        InOrder(model, options, collate, list(range(len(tensors) // 2)), callbacks=[Clock()]).train()
    return times[-1] - times[WARM_UP_STEPS - 1]


def generate(model, tensors, batch, beams, tokenizer, most_tokens):
    start, end = time.perf_counter(), tokenizer.eos_token_id
    sequences = [tensors[f"tokens{number}"].to(model.device) for number in range(len(tensors))]
    for first in range(0, len(sequences), batch):
        inputs = padded(sequences[first : first + batch], "left")
        tokens = model.generate(
            **inputs, max_new_tokens=most_tokens, num_beams=beams, do_sample=False, eos_token_id=end, pad_token_id=end
        )
        print(*tokenizer.batch_decode(tokens, skip_special_tokens=True), sep="\n")
    return time.perf_counter() - start


def main(task, folder, sequences, batch, beams=1):
    settings, tensors = json.loads(Path(folder, "polypath.json").read_text()), load_file(sequences)
    name, device = settings["language_model"], "cuda" if torch.cuda.is_available() else "cpu"
    base = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=tensors["tokens0"].dtype, local_files_only=True
    )
    model = PeftModel.from_pretrained(base.to(device), folder, is_trainable=task == "train")
    if task == "train":
        print(json.dumps(train(model, tensors, int(batch))))
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, local_files_only=True)
        print(json.dumps(generate(model, tensors, int(batch), int(beams), tokenizer, settings["most_tokens"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
