import pytest
import torch
from transformers import ByT5Tokenizer, LlamaConfig, LlamaForCausalLM, MistralConfig, MistralForCausalLM

from polypath.evaluation.methods.memory import Memory
from polypath.evaluation.methods.picker import Picker, _question

EXAMPLES = [({"benign.": 2, "adenoma.": 1}, "adenoma."), ({"cyst.": 1, "carcinoma.": 1}, "carcinoma.")]
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
NOTES = [{"adenoma": 1, "adenoma, tubular": 3, "adenosis": 1}, {"ulcer": 1, "cyst": 1}, {"nevus a": 1, "nevus b": 2}]


@pytest.fixture
def make_picker(monkeypatch):
    """Gives pickers on a tiny random model that reads bytes, and the tokens of each of its calls."""
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(vocab_size=384, max_position_embeddings=900, initializer_range=1.0, **SIZES))
    calls = []
    model.register_forward_pre_hook(lambda _, __, given: calls.append(given["input_ids"][0].tolist()), with_kwargs=True)
    monkeypatch.setattr(Picker, "_loaded", (model.eval(), ByT5Tokenizer()))
    return lambda examples=EXAMPLES: (Picker("tiny", examples, Memory(), merge=False), calls)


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


@pytest.mark.parametrize("window", [None, 16])
def test_a_merged_text_is_that_of_plain_greedy_decoding(monkeypatch, window):
    torch.manual_seed(0)
    config = MistralConfig(vocab_size=384, sliding_window=window, num_key_value_heads=1, initializer_range=1.0, **SIZES)
    model, tokenizer = MistralForCausalLM(config).eval(), ByT5Tokenizer()
    letters = tokenizer.encode("aeno", add_special_tokens=False)  # so few that guesses are often right in part
    model.lm_head.register_forward_hook(
        lambda _, __, logits: logits + 100 * torch.isin(torch.arange(384), torch.tensor(letters))
    )
    monkeypatch.setattr(Picker, "_loaded", (model, tokenizer))
    picker = Picker("tiny", EXAMPLES, Memory(), merge=True)
    for notes in NOTES:
        answer = picker.answer(notes)
        assert len(answer) == 2 * len(max(notes, key=len) + "\n<END>")
        tokens = picker._prompt[0] + picker._tokens(_question(notes) + answer)
        best = model(input_ids=torch.tensor([tokens])).logits[0, -len(answer) - 1 : -1].argmax(-1)
        assert tokenizer.decode(best) == answer
