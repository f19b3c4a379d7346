import json
import math
import subprocess
import sys

import numpy as np
import pytest
from helpers import MOTIF, SCORE_TRACK, random_dna, read_sites, read_track, run, write_fasta

import tfscan
from tfscan.core.errors import TfscanError, UsageError
from tfscan.genome.genome import Genome
from tfscan.networks.config import DeepD2VSizes
from tfscan.training.recipes import ScanningRecipe


def train_on(planted, out, **options):
    return tfscan.train("TOY", out, **{"genome": planted[0], "peaks": planted[1], "steps": 300} | options)


@pytest.fixture(scope="module", params=["cascade", "kmer-cnn"])
def toy(request, planted, tmp_path_factory):
    return train_on(planted, tmp_path_factory.mktemp("toy") / "toy.safetensors", arch=request.param)


def test_planted_motifs_are_found_at_the_right_base(toy, planted, tmp_path):
    genome, _, summits = planted
    (result,) = tfscan.scan([genome], [tfscan.load_model(toy.path)], out=tmp_path, stride=1, region=["chr3"])
    sites = np.array([(int(row[1]), int(row[2]), int(row[6])) for row in read_sites(result.files["bed"])])
    errors = []
    for centre in summits["chr3"]:
        errors.append(min(sites[:, 2] - centre, key=abs))
    assert np.median(np.abs(errors)) <= 10
    assert abs(np.mean(errors)) <= 5
    assert (abs(sites[:, 2:] - summits["chr3"]).min(axis=1) < 100).mean() > 0.95


def test_probabilities_add_up_to_the_bound_bins(toy, planted, tmp_path):
    (result,) = tfscan.scan([planted[0]], [toy], out=tmp_path, region=["chr3"])
    assert sum(read_track(result.files["bw"]).values()) == pytest.approx(2 * 40, rel=0.15)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_file(toy, planted, tmp_path):
    genome, peaks, _ = planted
    options = ["--arch", toy.card.architecture, "--steps", 300, "--out", tmp_path / "again"]
    done = run("train", "--tf", "TOY", "--genome", genome, "--peaks", peaks, *options)
    assert done.stderr.splitlines()[-1].startswith("Done in")
    assert (tmp_path / "again").read_bytes() == toy.path.read_bytes()


@pytest.mark.slow
def test_peaks_that_do_not_follow_the_sequence_give_no_model(planted, tmp_path):
    _, _, summits = planted
    (tmp_path / "p.bed").write_text(
        "".join(f"{name}\t{at + 600}\t{at + 700}\n" for name in summits for at in summits[name])
    )
    with pytest.raises(TfscanError, match=r"near chance.*another assembly"):
        train_on(planted, tmp_path / "m", peaks=tmp_path / "p.bed", steps=100)
    assert not (tmp_path / "m").exists()


def test_nan_gives_no_model(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(ScanningRecipe, "LEARNING_RATE", 1e30)
    with pytest.raises(TfscanError, match="NaN"):
        train_on(planted, tmp_path / "m", steps=40)
    assert not list(tmp_path.iterdir())


def test_too_few_peaks_give_no_model(planted, tmp_path):
    (tmp_path / "p.bed").write_text("".join(planted[1].read_text().splitlines(keepends=True)[:30]))
    with pytest.raises(TfscanError, match=r"too few usable peaks \(30\)"):
        train_on(planted, tmp_path / "m", peaks=tmp_path / "p.bed")


def test_no_file_is_lost_to_a_model(toy, planted):
    with pytest.raises(TfscanError, match="already exists"):
        train_on(planted, toy.path)
    with pytest.raises(UsageError, match="one of the inputs"):
        train_on(planted, planted[1], force=True)


@pytest.mark.parametrize(
    "options",
    [
        {"positives": "p.fa"},
        {"negatives": "n.fa"},
        {"preset": "x"},
        {"negative_ratio": 0},
        {"sizes": {"width": 3}},
        {"arch": "kmer-cnn", "preset": "paper"},
        {"arch": "cascade", "preset": "paper"},
        {"arch": "kmer-cnn", "sizes": {"lstm": 8}},
    ],
)
def test_bad_options_are_refused(options, planted, tmp_path):
    with pytest.raises(UsageError):
        train_on(planted, tmp_path / "m", **options)


def test_the_papers_preset_on_sequences(tmp_path, random):
    bound = {f"p{n}": random_dna(60, random) + MOTIF * 5 + random_dna(60, random) for n in range(300)}
    unbound = {f"n{n}": random_dna(200, random) for n in range(300)}
    positives, negatives = write_fasta(tmp_path / "p.fa", bound), write_fasta(tmp_path / "n.fa", unbound)
    card = tfscan.train("TOY", tmp_path / "m", positives=positives, negatives=negatives, preset="paper").card
    assert (card.architecture, card.gate) == ("deepd2v", None)
    assert card.sizes == DeepD2VSizes(
        k=3, embedding=100, filters=(16, 16, 16), kernels=(3, 3, 3), pool=2, lstm=16, dropout=0.1
    )
    assert [point.step for point in card.training.history] == [epoch * math.ceil(480 / 64) for epoch in range(1, 21)]
    assert card.metrics.validation.matched.auroc == max(point.validation_auroc for point in card.training.history)
    assert card.metrics.test.matched.auroc > 0.9
    assert (card.metrics.test.chromosome_wide, card.calibration.prior) == (None, 0.001)


@pytest.mark.slow
def test_other_sizes_train_and_scan_on_pytorch(planted, tmp_path):
    genome, peaks, _ = planted
    sizes = ["--kmer", 4, "--filters", "12,6", "--kernels", "9,3", "--pool", 4]
    run("train", "--tf", "T", "--genome", genome, "--peaks", peaks, "--steps", 400, "--out", tmp_path / "m", *sizes)
    done = run("scan", genome, "--model", tmp_path / "m", "--region", "chr3", "--out", tmp_path, "--device", "cpu")
    assert "slower torch engine" in done.stderr
    assert 30 <= len(read_sites(tmp_path / "T.bed")) <= 50


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["cascade", "kmer-cnn"])
def test_a_yeast_factor_from_peaks_to_sites(arch, data, tmp_path):
    genome, peaks, path = data / "yeast" / "sacCer3.fa.gz", data / "yeast" / "Reb1.bed", tmp_path / "m.safetensors"
    run("train", "--arch", arch, "--tf", "Reb1", "--genome", genome, "--peaks", peaks, "--steps", 800, "--out", path)
    card = tfscan.load_model(path).card
    with Genome(genome) as whole:
        held_out = {name: whole.letters(name, 0, whole.lengths[name]).decode() for name in card.split.test.territory}
    assert not held_out.keys() & card.split.training.territory.keys()
    run("scan", write_fasta(tmp_path / "test.fa", held_out), "--model", path, "--out", tmp_path)
    command = [
        sys.executable,
        SCORE_TRACK,
        tmp_path / "test.fa",
        peaks,
        "--track",
        tmp_path / "Reb1.bw",
        "--motif",
        "MA0363.1",
    ]
    outside, own = json.loads(subprocess.check_output(command)), card.metrics.test.chromosome_wide
    assert outside == {
        "positives": own.positives,
        "negatives": own.negatives,
        "track_auprc": pytest.approx(own.auprc, abs=6e-4),
        "motif_auprc": pytest.approx(card.metrics.baselines["matrix MA0363.1"], abs=2e-3),
    }
    assert own.auprc > outside["motif_auprc"] > 0.4
