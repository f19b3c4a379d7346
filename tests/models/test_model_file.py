import json
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors.numpy
from helpers import example_sequence, write_fasta

import tfscan
from tfscan.errors import TfscanError
from tfscan.models.card import FORMAT_VERSION


def holds(card, saved):
    """A later card may have more fields."""
    return all(holds(card[key], saved[key]) for key in saved) if isinstance(saved, dict) else card == saved


def with_card(model, **changes):
    card = msgspec.to_builtins(model.card) | changes
    return safetensors.numpy.save(dict(model.weights), {"tfscan": json.dumps(card)})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model: b"", "not a safetensors file"),
        (lambda model: pickle.dumps(dict(model.weights)), "not a safetensors file"),
        (lambda model: model.path.read_bytes()[:-100], "cut short"),
        (lambda model: model.path.read_bytes()[:-4] + bytes(4), "checksum"),
        (lambda model: safetensors.numpy.save({"w": np.zeros(3)}), "not a tfscan model"),
        (lambda model: with_card(model, format_version=2, sizes="changed"), "newer format.*Upgrade"),
        (lambda model: with_card(model, architecture="other"), "unknown architecture"),
        (lambda model: with_card(model, architecture="kmer-cnn"), "card is invalid"),
        (lambda model: with_card(model, sizes={"lstm": 8}), "do not have the sizes"),
        (lambda model: with_card(model, sizes={"k": 40}), "card is invalid"),
        (lambda model: with_card(model, thresholds={"sites": 7, "matched": 0}), "card is invalid"),
        (
            lambda model: with_card(model, calibration={"slope": 1e300, "intercept": 0, "prior": 0.1}),
            "card is invalid.*slope",
        ),
        (
            lambda model: with_card(model, calibration={"slope": 1, "intercept": -1e300, "prior": 0.1}),
            "card is invalid.*intercept",
        ),
    ],
)
def test_a_bad_model_file_is_named(damage, cause, ctcf, tmp_path):
    (tmp_path / "m.safetensors").write_bytes(damage(ctcf))
    with pytest.raises(TfscanError, match=f"m.safetensors.*{cause}"):
        tfscan.load_model(tmp_path / "m.safetensors")


@pytest.mark.parametrize(
    "name", [*(f"format-{version + 1}" for version in range(FORMAT_VERSION)), "format-1-kmer-cnn", "format-1-motif-cnn"]
)
def test_a_file_of_each_released_format_opens_whole_and_scores_the_same(name, tmp_path):
    """These files are never made again. Their logits came from the PyTorch definition of their day."""
    path = Path(__file__).parents[1] / "released" / f"{name}.safetensors"
    model = tfscan.load_model(path)
    with safetensors.safe_open(path, "numpy") as file:
        saved = json.loads(file.metadata()["tfscan"])
    assert holds(json.loads(msgspec.json.encode(model.card)), saved)
    expected = json.loads(path.with_suffix(".json").read_text())
    fasta = write_fasta(tmp_path / "s.fa", {start: example_sequence()[int(start) :][:200] for start in expected})
    assert {row.name: row.logit for row in tfscan.predict(fasta, [model])} == pytest.approx(expected, abs=1e-3)


def test_bundled_models_are_found_by_name_in_any_case(ctcf):
    assert tfscan.bundled_model("ctcf").path == ctcf.path
    with pytest.raises(TfscanError, match=r"'CTFC'.*bundled ones are: BATF, CTCF"):
        tfscan.bundled_model("CTFC")


def test_no_bundled_model_learned_from_chr21():
    splits = [model.card.split for model in tfscan.bundled_models()]
    assert splits
    for split in splits:
        assert "chr21" not in split.training.territory | split.validation.territory
        assert list(split.test.territory) == ["chr21"]
