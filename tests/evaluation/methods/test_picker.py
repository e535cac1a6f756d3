import pytest
import torch
from transformers import ByT5Tokenizer, LlamaConfig, LlamaForCausalLM

from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.picker import Picker, _question

EXAMPLES = [({"benign.": 2, "adenoma.": 1}, "adenoma."), ({"cyst.": 1, "carcinoma.": 1}, "carcinoma.")]
NOTES = [{"adenoma": 1, "adenoma, tubular": 3, "adenosis": 1}, {"ulcer": 1, "cyst": 1}, {"nevus a": 1, "nevus b": 2}]


@pytest.fixture
def make_picker(monkeypatch):
    """Gives pickers on a tiny random model that reads bytes, and the tokens of each of its calls."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=384, max_position_embeddings=900, initializer_range=1.0, **sizes))
    calls = []
    model.register_forward_pre_hook(lambda _, __, given: calls.append(given["input_ids"][0].tolist()), with_kwargs=True)
    monkeypatch.setattr(Picker, "_loaded", (model.eval(), ByT5Tokenizer()))
    return lambda examples=EXAMPLES, merge=False: (Picker("tiny", examples, Memory(), merge=merge), calls)


def test_the_pick_is_that_of_greedy_decoding_on_the_whole_prompt(make_picker):
    picker, calls = make_picker()
    model, _ = picker._loaded
    for notes in NOTES:
        answer = picker.answer(notes)
        left, text = [f"{note}\n" for note in notes], ""
        while len(left) > 1:
            logits = model(input_ids=torch.tensor([calls[0] + picker._tokens(_question(notes) + text)])).logits[0, -1]
            text += max((note[len(text)] for note in left), key=lambda letter: logits[picker._tokens(letter)[0]])
            left = [note for note in left if note.startswith(text)]
        assert answer == left[0].strip()


def test_the_examples_are_encoded_once_and_answers_remembered(make_picker):
    picker, calls = make_picker()
    answers = [picker.answer(notes) for notes in NOTES]
    assert sum("benign." in ByT5Tokenizer().decode(call) for call in calls) == 1
    calls.clear()
    assert [picker.answer(notes) for notes in NOTES] == answers
    assert not calls


def test_more_examples_and_notes_than_the_context_holds_still_give_a_note(make_picker):
    picker, calls = make_picker(EXAMPLES * 25)
    notes = {f"finding number {number}": 1 for number in range(30)}
    assert picker.answer(notes) in notes
    assert len(calls[0]) + max(map(len, calls[1:])) <= 900


def test_a_merged_text_is_written_freely_and_ends(make_picker):
    picker, calls = make_picker(merge=True)
    assert picker.answer(NOTES[1])
    assert len(calls) <= 1 + 2 * len("ulcer\n<END>")
