import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import (
    MOTIF,
    assert_matches_definition,
    defined_logits,
    example_sequence,
    jaspar_text,
    lively_weights,
    logit,
    other_strand,
    random_dna,
    read_sites,
    read_track,
    run,
    write_fasta,
)

import tfscan
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.engines.choice import open_engine
from tfscan.engines.hardware import Hardware
from tfscan.engines.torch.folded import FoldedMotifCnn
from tfscan.models.file import model_bytes
from tfscan.motif_words.library import load_library
from tfscan.networks.config import MotifCnnSizes
from tfscan.networks.motif_cnn import MotifCnn

SIZES = [
    {"positions": 9},
    {"positions": 2, "filters": (5, 7, 3), "kernels": (4, 2, 5), "pool": 3, "embedding": 10},
    {"positions": 5, "filters": (8,), "kernels": (1,), "pool": 1},
]


def with_jaspar(**changes):
    library = load_library(None, None)
    sizes = MotifCnnSizes(*library.matrices.scores.shape[:2], len(library.patterns), **changes)
    return sizes, lively_weights(sizes) | library.matrices.tensors()


def train(planted, folder, motifs, **options):
    (folder / "library").write_text("".join(jaspar_text("M", name, letters) for name, letters in motifs.items()))
    inputs = {"genome": planted[0], "peaks": planted[1], "valid_chrom": ["chr2"], "test_chrom": ["chr3"]}
    return tfscan.train(
        "TOY", folder / "m", arch="motif-cnn", motifs=folder / "library", steps=100, **inputs, **options
    )


@pytest.fixture(scope="module")
def toy(planted, tmp_path_factory):
    """Read from its file, once the library is gone."""
    folder, random = tmp_path_factory.mktemp("motif-cnn"), np.random.default_rng(2)
    decoys = {f"DECOY{number}": random_dna(8, random) for number in range(20)}
    train(planted, folder, {"TOY_1": MOTIF, "TOY_2": MOTIF[2:], "SHORT": "ACG", **decoys})
    (folder / "library").unlink()
    return tfscan.load_model(folder / "m")


@pytest.mark.parametrize("changes", SIZES)
def test_the_engine_matches_the_definition_and_the_other_strand(changes, device):
    sizes, weights = with_jaspar(**changes)
    assert {name: values.shape for name, values in weights.items()} == sizes.weight_shapes()
    bases, starts = dna.encode(("CG" * 100 + example_sequence()[:5000]).encode()), np.arange(5000, -1, -50)
    engine = open_engine(sizes, weights, Hardware(device, 2))
    assert_matches_definition(engine, sizes, weights, bases, starts)
    mirrored = engine.scores(dna.reverse_complement(bases), len(bases) - 200 - starts)
    np.testing.assert_allclose(mirrored, engine.scores(bases, starts), atol=1e-5)
    assert engine.scores(bases, starts[:0]).shape == (0,)


@pytest.mark.parametrize("changes", SIZES)
def test_training_through_the_tables_has_the_definitions_gradients_with_dropout(changes, random):
    sizes, weights = with_jaspar(**changes)
    windows, gradients = torch.tensor(random.integers(4, size=(20, 200), dtype=np.uint8)), []
    for kind in (MotifCnn, FoldedMotifCnn):
        network = kind.from_weights(sizes, weights).train()
        torch.manual_seed(0)
        network(windows).square().sum().backward()
        gradients.append(torch.cat([each.grad.ravel() for each in network.parameters() if each.requires_grad]))
    assert gradients[0].abs().max() > 0.01
    torch.testing.assert_close(gradients[1], gradients[0], rtol=0, atol=1e-4 * gradients[0].abs().max())


def test_the_file_carries_its_library(toy):
    card = toy.card
    assert (card.motifs.source, card.motifs.pvalue, card.motifs.skipped) == ("library", 1e-4, 1)
    assert (card.motifs.patterns[-1], card.sizes.patterns, card.sizes.matrices) == ("TOY", 21, 22)
    assert card.data.files["motifs"].sha256 and card.metrics.test.matched.auroc > 0.95
    assert "21 patterns from library, p <= 0.0001" in run("models", "--model", toy.path).stdout


def test_a_scan_finds_the_sites_and_gives_each_window_its_own_score(toy, planted, tmp_path):
    (whole,) = tfscan.scan([planted[0]], [toy], out=tmp_path / "whole", threads=2)
    summits = np.array([int(site[6]) for site in read_sites(whole.files["bed"]) if site[0] == "chr3"])
    assert np.mean([abs(summits - planted_at).min() <= 50 for planted_at in planted[2]["chr3"]]) > 0.9
    (part,) = tfscan.scan([planted[0]], [toy], out=tmp_path / "part", region=["chr3:1031-9000"], threads=1)
    track = read_track(part.files["bw"])
    assert track.items() <= read_track(whole.files["bw"]).items()
    sequence = "".join(planted[0].read_text().split(">chr3")[1].split())
    expected = defined_logits(toy, [sequence[start - 75 : start + 125] for _, start, _ in track])
    np.testing.assert_allclose(logit(list(track.values())), expected, atol=0.02)


def test_predict_scores_either_strand_alike_and_a_window_with_no_match(toy, tmp_path, random):
    bound = random_dna(150, random) + MOTIF + random_dna(150, random)
    records = {"bound": bound, "other": other_strand(bound), "empty": "A" * 200, "unknown": "N" * 200}
    one, other, empty, unknown = tfscan.predict(write_fasta(tmp_path / "s.fa", records), [toy])
    assert one.logit == pytest.approx(other.logit, abs=1e-4)
    assert (empty.status, unknown.status) == ("ok", "unknown_bases") and empty.probability < 0.05 < one.probability


def test_evaluate_agrees_with_the_card(toy, planted, tmp_path):
    evaluation = tfscan.evaluate(toy, *planted[:2], out=tmp_path)
    assert evaluation.model.auprc == pytest.approx(toy.card.metrics.test.chromosome_wide.auprc, abs=1e-4)
    assert json.loads(evaluation.files["json"].read_text())["architecture"] == "motif-cnn"


def test_one_matrix_is_enough_and_a_rerun_gives_the_same_file(planted, tmp_path):
    first = train(planted, tmp_path, {"TOY": MOTIF})
    saved = first.path.read_bytes()
    assert first.card.metrics.test.matched.auroc > 0.95
    assert train(planted, tmp_path, {"TOY": MOTIF}, force=True).path.read_bytes() == saved


@pytest.mark.parametrize(("pvalue", "cause"), [(1e-9, "has a match"), (1e-3, "--motifs that lack")])
def test_a_library_without_the_factors_motif_gives_no_model(pvalue, cause, planted, tmp_path):
    with pytest.raises(TfscanError, match=cause):
        train(planted, tmp_path, {"OTHER": "CCTAGGTTAACCTAGA"}, pvalue=pvalue)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(("name", "value"), [("motif_patterns", 21), ("motif_patterns", -1), ("motif_widths", 0)])
def test_a_library_that_does_not_fit_its_card_is_refused(name, value, toy, tmp_path):
    (network,) = toy.networks
    weights = {**network.weights, name: np.full_like(network.weights[name], value)}
    (tmp_path / "m").write_bytes(model_bytes(replace(toy, networks=[replace(network, weights=weights)])))
    with pytest.raises(TfscanError, match="motif library does not fit"):
        tfscan.load_model(tmp_path / "m")


def test_options_that_cannot_apply_are_refused(planted, tmp_path):
    with pytest.raises(TfscanError, match="go with --arch motif-cnn"):
        tfscan.train("TOY", tmp_path / "m", genome=planted[0], peaks=planted[1], pvalue=1e-5)
    with pytest.raises(TfscanError, match="follow from the data"):
        train(planted, tmp_path, {"TOY": MOTIF}, sizes={"positions": 3})
    with pytest.raises(TfscanError, match="smaller pool"):
        replace(MotifCnnSizes(), pool=11)
    assert "tfscan train --arch motif-cnn" in run("scan", planted[0], "--tf=CTCF", "--arch=motif-cnn", status=2).stderr
