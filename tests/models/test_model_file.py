import json
import pickle
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import safetensors.numpy
from helpers import (
    EXAMPLE,
    EXAMPLE_DNASE,
    RELEASED,
    changed,
    example_sequence,
    logit,
    read_track,
    run,
    with_contents,
    write_fasta,
)

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.models.file import FORMAT_VERSION, model_bytes


def holds(card, saved):
    """A later card may have more fields."""
    if isinstance(saved, list):
        return len(card) == len(saved) and all(map(holds, card, saved))
    return all(holds(card[key], saved[key]) for key in saved) if isinstance(saved, dict) else card == saved


def with_head(model, **changes):
    return with_contents(model, lambda listed: listed["heads"][0].update(changes))


def with_network(model, **changes):
    return with_contents(model, lambda listed: listed["networks"][-1].update(changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model: b"", "not a safetensors file"),
        (lambda model: pickle.dumps(dict(model.networks[0].weights)), "not a safetensors file"),
        (lambda model: model.path.read_bytes()[:-100], "cut short"),
        (lambda model: model.path.read_bytes()[:-4] + bytes(4), "checksum"),
        (lambda model: safetensors.numpy.save({"w": np.zeros(3)}), "not a tfscan model"),
        (
            lambda model: with_contents(
                model, lambda listed: listed.update(format_version=FORMAT_VERSION + 1, heads=0)
            ),
            "newer format.*Upgrade",
        ),
        (lambda model: with_network(model, architecture="other"), "unknown architecture"),
        (lambda model: with_head(model, networks=[0, 2]), "does not fit its networks"),
        (lambda model: with_head(model, output=0), "does not fit its networks"),
        (lambda model: with_head(model, gate=None), "does not fit its networks"),
        (lambda model: with_head(model, gate={"start": 0, "width": 0, "share": 0}), "card is invalid"),
        (lambda model: with_network(model, architecture="kmer-cnn"), "card is invalid"),
        (lambda model: with_network(model, sizes={"lstm": 8}), "do not have the sizes"),
        (lambda model: with_network(model, sizes={"k": 40}), "card is invalid"),
        (lambda model: with_head(model, thresholds={"sites": 7, "matched": 0}), "card is invalid"),
        (
            lambda model: with_head(model, calibration={"slope": 1e300, "intercept": 0, "prior": 0.1}),
            "card is invalid.*slope",
        ),
        (
            lambda model: with_head(model, calibration={"slope": 1, "intercept": -1e300, "prior": 0.1}),
            "card is invalid.*intercept",
        ),
    ],
)
def test_a_bad_model_file_is_named(damage, cause, own_cascade, tmp_path):
    (tmp_path / "m.safetensors").write_bytes(damage(own_cascade))
    with pytest.raises(TfscanError, match=f"m.safetensors.*{cause}"):
        tfscan.load_model(tmp_path / "m.safetensors")


@pytest.mark.parametrize(
    "name", [*(f"format-{version + 1}" for version in range(FORMAT_VERSION)), "format-1-kmer-cnn", "format-1-motif-cnn"]
)
def test_a_file_of_each_released_format_opens_whole_and_scores_the_same(name, tmp_path):
    """These files are never made again. Their logits came from the PyTorch definition of their day."""
    path = RELEASED / f"{name}.safetensors"
    model = tfscan.load_model(path)
    with safetensors.safe_open(path, "numpy") as file:
        saved = json.loads(file.metadata()["tfscan"])
    assert holds(json.loads(msgspec.json.encode(model.card)), saved["heads"][0] if "heads" in saved else saved)
    expected = json.loads(path.with_suffix(".json").read_text())
    fasta = write_fasta(tmp_path / "s.fa", {start: example_sequence()[int(start) :][:200] for start in expected})
    rows = tfscan.predict(fasta, [model], flanks="none")
    assert {row.name: row.logit for row in rows} == pytest.approx(expected, abs=1e-3)


def test_arch_never_runs_another_network_without_a_word():
    cascade = RELEASED / "CTCF.cascade.safetensors"
    refused = run("models", "--model", cascade, "--arch=kmer-cnn", status=2)
    assert "holds a cascade" in refused.stderr
    beside_bundled = run("models", "--json", "--model", cascade, "--tf=SPI1", "--arch=kmer-cnn")
    assert [card["architecture"] for card in json.loads(beside_bundled.stdout)] == ["kmer-cnn", "cascade"]
    assert "--arch kmer-cnn is not used for" in beside_bundled.stderr
    assert tfscan.load_models(RELEASED / "format-1-kmer-cnn.safetensors", "kmer-cnn")[0].card.architecture == "kmer-cnn"


def test_a_released_fit_to_open_chromatin_scores_the_same(tmp_path):
    path = RELEASED / "format-3-open-chromatin.safetensors"
    options = {"open_chromatin": EXAMPLE_DNASE, "region": ["chr21_excerpt:26001-32000"], "out": tmp_path}
    (result,) = tfscan.scan([EXAMPLE], [tfscan.load_model(path)], **options)
    found = {str(start): logit(value) for (_, start, _), value in list(read_track(result.files["bw"]).items())[::6]}
    assert found == pytest.approx(json.loads(path.with_suffix(".json").read_text()), abs=1e-3)


def test_released_random_effects_give_the_same_p_values():
    path = RELEASED / "format-3-random-effects.safetensors"
    rows = tfscan.variants(EXAMPLE.with_name("made_up_gwas.tsv"), [tfscan.load_model(path)], EXAMPLE)
    expected = json.loads(path.with_suffix(".json").read_text())
    assert {row.id: row.p_value for row in rows} == pytest.approx(expected, rel=0.01)


def test_a_file_of_format_1_can_be_saved_again(tmp_path):
    old = tfscan.load_model(RELEASED / "format-1-motif-cnn.safetensors")
    (tmp_path / "m").write_bytes(model_bytes(old))
    assert tfscan.load_model(tmp_path / "m").card == changed(old, format_version=FORMAT_VERSION).card


def test_a_file_holds_any_number_of_heads_and_each_network_once(own_cascade, tmp_path):
    screen = changed(replace(own_cascade, networks=own_cascade.networks[:1]), factor="screen", gate=None)
    models = [own_cascade, tfscan.bundled_model("SPI1"), screen]
    (tmp_path / "m").write_bytes(model_bytes(*models))
    found, fasta = tfscan.load_models(tmp_path / "m"), write_fasta(tmp_path / "s.fa", {"a": example_sequence()[:900]})
    assert [each.card.networks for each in found] == [[0, 1], [2, 3], [0]]
    assert found[2].networks[0] is found[0].networks[0] and found[2].card.architecture == "kmer-cnn"
    assert list(tfscan.predict(fasta, found)) == list(tfscan.predict(fasta, models))
    assert run("predict", fasta, "--model", tmp_path / "m").stdout.count("\tok\n") == 3
    with pytest.raises(TfscanError, match=r"several factors \(CTCF, SPI1, screen\)"):
        tfscan.load_model(tmp_path / "m")


@pytest.mark.parametrize("output", [None, 5000])
def test_a_head_of_a_shared_network_needs_one_of_its_outputs(output, cnn, tmp_path):
    (tmp_path / "m").write_bytes(model_bytes(changed(cnn, output=output)))
    with pytest.raises(TfscanError, match="does not fit its networks"):
        tfscan.load_model(tmp_path / "m")


def test_no_bundled_model_learned_from_chr21():
    splits = [model.card.split for model in tfscan.bundled_models()]
    assert splits
    for split in splits:
        assert "chr21" not in split.training.territory | split.validation.territory
        assert list(split.test.territory) == ["chr21"]


def test_heads_with_one_split_save_its_territories_once(cnn, tmp_path):
    scaffolds = {f"scaffold{number}": [(0, 5000)] for number in range(5000)}
    split = cnn.card.split.on([scaffolds, *cnn.card.split.territories[1:]])
    models = [*(changed(cnn, factor=str(number), split=split) for number in range(20)), cnn]
    (tmp_path / "m").write_bytes(model_bytes(*models))
    assert (tmp_path / "m").read_bytes().count(b"scaffold4999") == 1
    assert [each.card.split for each in tfscan.load_models(tmp_path / "m")] == [each.card.split for each in models]
