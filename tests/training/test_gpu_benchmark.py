import importlib
import math
from pathlib import Path


def test_both_presets_language_models_train_and_draft_with_no_download(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    results = importlib.import_module("gpu").language_models(tiny=True, patches=100)
    assert list(results) == ["pathology", "medgemma"]
    assert all(math.isfinite(loss) and draft.patches == 100 and not draft.failed for loss, draft in results.values())
