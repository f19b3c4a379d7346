"""`train --experiments`, on a made-up genome: two factors with a motif each, and a twin of the first."""

import json
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    MOTIF,
    SAVED_AGAIN,
    defined_scores,
    lively_weights,
    other_strand,
    random_dna,
    run,
    start,
    wait_until,
    write_fasta,
)

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.datasets.from_experiments import read_study
from tfscan.datasets.labels import BOUND, UNBOUND, UNSURE
from tfscan.genome.genome import Genome
from tfscan.networks.config import SharedSizes
from tfscan.tables.sheet import read_sheet
from tfscan.training.multitask.screens import coarsened, pruned, sparse_fit

MOTIFS = {"A": MOTIF, "B": "CCTTAGAGCTACGTTG"}
SHEET = """tf\tpeaks\tcell_type\topen_chromatin\twithheld
A\tA.bed\tliver\topen.bed\t
B\tB.bed\t\t\t
B\tB2.bed\tskin\t\t4, chr5
Twin\tTwin.bed\tNA\t\tchr3
"""
SPLIT = {"valid_chrom": ["chr2"], "test_chrom": ["chr3"]}
OPTIONS = {"steps": 100, "sizes": {"filters": [16, 8], "dense": 16}, "threads": 1, **SPLIT}
FLAGS = "--steps=100 --filters=16,8 --dense=16 --threads=1 --valid-chrom=chr2 --test-chrom=chr3 --device=cpu"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("lab"), np.random.default_rng(3)
    records, sites = {}, {"A": [], "B": []}
    for record, count in {"chr1": 300, "chr2": 60, "chr3": 60, "chr4": 100, "chr5": 10}.items():
        sequence = ""
        for factor in "AB" * (count // 2):
            sequence += random_dna(random.integers(1500, 2500), random)
            sites[factor].append((record, len(sequence) + 8))
            sequence += MOTIFS[factor] if random.random() < 0.5 else other_strand(MOTIFS[factor])
        records[record] = sequence + random_dna(1000, random)
    files = sites | {"B2": sites["B"], "Twin": [site for site in sites["A"] if site[0] != "chr4"], "open": sites["A"]}
    for name, own in files.items():
        (folder / f"{name}.bed").write_text("".join(f"{record}\t{at - 60}\t{at + 60}\n" for record, at in own))
    (folder / "sheet.tsv").write_text(SHEET)
    genome = write_fasta(folder / "genome.fa", records)
    return SimpleNamespace(folder=folder, genome=genome, sheet=folder / "sheet.tsv", records=records, sites=sites)


@pytest.fixture(scope="module")
def trained(lab):
    return tfscan.train_experiments(
        lab.sheet, lab.folder / "lab.safetensors", genome=lab.genome, device="cpu", **OPTIONS
    )


def test_only_a_factor_with_open_chromatin_in_the_sheet_gets_a_fit(trained):
    assert [model.card.chromatin and model.card.chromatin.source.name for model in trained] == ["open.bed", None, None]
    assert trained[0].card.chromatin.ranked is None


def test_each_head_finds_its_own_factors_sites(trained, lab, tmp_path):
    assert [model.card for model in tfscan.load_models(trained[0].path)] == [model.card for model in trained]
    assert not list(lab.folder.glob("*.progress"))
    for result, factor in zip(tfscan.scan([lab.genome], trained, region=["chr3"], out=tmp_path), "ABA", strict=True):
        summits = np.array([int(row.split()[6]) for row in result.files["bed"].read_text().splitlines()])
        planted = np.array([at for record, at in lab.sites[factor] if record == "chr3"])
        is_near = abs(summits[:, None] - planted) < 100
        assert is_near.any(axis=0).mean() > 0.8 and is_near.any(axis=1).mean() > 0.8


def test_a_card_names_its_experiment_its_motif_and_what_it_cannot_be_told_from(trained):
    a, b, twin = (model.card for model in trained)
    assert (b.factor, b.data.experiments, b.data.files["peaks"].name) == ("B", ["B.bed", "B2.bed (skin)"], "B.bed")
    assert (a.data.cell_type, twin.data.cell_type, twin.metrics.test) == ("liver", None, None)
    assert (a.relatives, b.relatives, twin.relatives) == (["Twin"], [], ["A"])
    assert not b.is_weak and b.metrics.test.chromosome_wide.auprc > 0.8 > 0.4 > b.metrics.baselines["other heads"]
    assert MOTIFS["B"][5:11] in b.learned_motif.consensus + other_strand(b.learned_motif.consensus)


def test_heads_are_picked_from_a_file_beside_bundled_ones(trained, lab, tmp_path):
    fasta, file = write_fasta(tmp_path / "s.fa", {"s": lab.records["chr1"][:200]}), trained[0].path

    def factors(*options):
        return [line.split()[1] for line in run("predict", fasta, "--model", file, *options).stdout.splitlines()[1:]]

    assert factors("--tf=CTCF") == ["CTCF", "A", "B", "Twin"]
    assert factors("--head=twin,A", "--tf=YY1") == ["YY1", "Twin", "A"]
    assert "did you mean Twin?" in run("predict", fasta, "--model", file, "--head=Twim", status=1).stderr
    assert "use --head twin" in run("predict", fasta, "--model", file, "--tf=twin", status=2).stderr
    assert "one --head" in run("explain", "--sequences", fasta, "--model", file, status=2).stderr
    assert "Twin*" in run("models", "--model", file).stdout


@pytest.mark.slow
def test_a_killed_training_goes_on_to_the_same_model(trained, lab, tmp_path):
    out = tmp_path / "m"
    command = ["train", "--experiments", lab.sheet, "--genome", lab.genome, "--out", out, *FLAGS.split()]
    with start(*command, "--quiet") as process:
        wait_until((tmp_path / "m.progress").exists, process)
        process.send_signal(signal.SIGKILL)
    with pytest.raises(TfscanError, match=r"m.progress is of a training that differs in its seed"):
        tfscan.train_experiments(lab.sheet, out, genome=lab.genome, seed=1, **OPTIONS)
    assert "Going on from step" in run(*command).stderr
    assert out.read_bytes() == trained[0].path.read_bytes()
    (tmp_path / "other.progress").write_text("a user's notes")
    with pytest.raises(TfscanError, match="not the saved state of a training"):
        tfscan.train_experiments(lab.sheet, tmp_path / "other", genome=lab.genome, force=True, **OPTIONS)


@pytest.mark.slow
def test_a_deepd2v_becomes_its_factors_last_stage(lab, device, tmp_path):
    inputs = {"genome": lab.genome, "peaks": lab.folder / "A.bed", "arch": "deepd2v", "steps": 150}
    last = tfscan.train("A", tmp_path / "A", **inputs, **SPLIT)
    with pytest.raises(TfscanError, match="learned from chr4, so it is not known to have left out"):
        tfscan.train_experiments(
            lab.sheet, tmp_path / "m", genome=lab.genome, deepd2v=[last.path], test_chrom=["chr4"], valid_chrom=["chr2"]
        )
    a, b, _ = tfscan.train_experiments(
        lab.sheet, tmp_path / "m", genome=lab.genome, deepd2v=[last.path], device=device, **OPTIONS
    )
    assert a.networks[1].sha256 == last.card.weights_sha256 and a.card.metrics.test.chromosome_wide.auprc > 0.8
    assert len(b.networks) == 1
    cards = json.loads(run("models", "--model", tmp_path / "m", "--arch=kmer-cnn", "--json").stdout)
    assert [(card["architecture"], card["networks"]) for card in cards] == [("kmer-cnn", [0])] * 3


def test_a_window_is_labelled_by_each_experiments_summits_and_silences(lab, random):
    with Genome(lab.genome) as genome:
        panel = read_study(genome, read_sheet(lab.sheet), {}, ["chr2"], ["chr3"], random).panel
    text = "".join("ACGT"[base] for base in panel.background.bases)

    def labels(record, centre):
        return panel.labels(np.array([text.index(lab.records[record][centre - 100 : centre + 100])]))[0].tolist()

    (_, a), b = lab.sites["A"][3], next(at for record, at in lab.sites["B"] if record == "chr4")
    shifts = {-150: UNBOUND, -149: UNSURE, -50: UNSURE, -49: BOUND, 50: BOUND, 51: UNSURE, 151: UNBOUND}
    assert {shift: labels("chr1", a + shift) for shift in shifts} == {
        shift: [label, UNBOUND, UNBOUND, label] for shift, label in shifts.items()
    }
    assert labels("chr4", b) == [UNBOUND, BOUND, UNSURE, UNSURE]  # one is withheld, and one has no peak there
    assert labels("chr5", 300) == [UNBOUND, UNBOUND, UNSURE, UNBOUND]
    for number, positives in enumerate(panel.positives):
        assert (panel.labels(positives.draw_starts(5000, random))[:, number] == BOUND).all()


def test_filters_that_can_never_fire_are_dropped_and_no_score_changes(random):
    sizes = SharedSizes(filters=(9, 4), dense=8, outputs=3)
    weights, windows = lively_weights(sizes), random.integers(4, size=(50, 200), dtype=np.uint8)
    weights["convolutions.0.bias"][[2, 7]] = -1000
    smaller = pruned(sizes, weights)
    assert smaller[0].filters == (7, 4)
    np.testing.assert_allclose(defined_scores(*smaller, windows), defined_scores(sizes, weights, windows), atol=1e-4)


@pytest.mark.parametrize(("highest", "step"), [(0.5, 1), (1.5, 2), (3.5, 4), (4.5, 1)])
def test_tables_get_the_finest_step_that_fits_a_byte_unless_that_is_too_coarse(highest, step):
    sizes = SharedSizes(filters=(9, 4), dense=8)
    weights = lively_weights(sizes)
    weights["convolutions.0.weight"][:], weights["convolutions.0.bias"][:] = 0, highest
    assert coarsened(sizes, weights).table_step == step


def test_a_screen_is_fitted_to_the_filters_that_matter(random):
    matches = random.random((2000, 20), np.float32)
    terms, bias = sparse_fit(matches, 3 * matches[:, 4] - 2 * matches[:, 17] + 1, 2)
    assert np.flatnonzero(terms).tolist() == [4, 7, 14, 17]
    assert (terms[4], terms[17], bias) == pytest.approx((3, -2, 1), abs=0.05)


@pytest.mark.parametrize("way", SAVED_AGAIN)
@pytest.mark.parametrize("commas", [False, True])
def test_a_sheet_reads_alike_however_it_is_saved(way, commas, lab):
    text = SHEET.replace("4, chr5", '"4, chr5"').replace("\t", ",") if commas else SHEET
    text = text.replace("tf", "TF").replace("cell_type", "Cell type")
    (lab.folder / "saved.csv").write_bytes(SAVED_AGAIN[way](text).encode())
    assert read_sheet(lab.folder / "saved.csv") == read_sheet(lab.sheet)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a column headed tf and one headed peaks"),
        ("factor\tpeaks\nA\tA.bed\n", "headed tf. Its columns are factor, peaks"),
        ("tf\tpeaks\n", "lists no experiment"),
        ("tf\tpeaks\nA\tA.bed\n\tB.bed\n", "line 3: its tf is empty"),
        ("tf\tpeaks\nA\tmissing.bed\n", "line 2: there is no file .*missing.bed"),
        ("tf,peaks\nA,A.bed\nB,A.bed\n", "line 3: .*listed twice"),
        ("tf,peaks,withheld\nA,A.bed,chr1,chr2\n", "line 2: more cells than titles"),
        ("tf\tpeaks\ndl\tA.bed\nDl\tB.bed\n", "has dl and Dl, which tfscan takes for one name"),
        ("tf\tpeaks\nA,B\tA.bed\n", "line 2: .*could not be chosen"),
        ("tf\tpeaks\twithheld\nA\tA.bed\t\nB\tB.bed\tchr2\n", "No experiment of B has 5 peaks on chr2"),
        ("tf\tpeaks\twithheld\nA\tA.bed\t\nB\tB.bed\tchr1 chr4\n", "Too few usable peaks.*B.bed"),
    ],
)
def test_a_bad_sheet_is_refused_before_the_training(text, cause, lab, tmp_path):
    (lab.folder / "bad.tsv").write_text(text)
    with pytest.raises(TfscanError, match=cause):
        tfscan.train_experiments(lab.folder / "bad.tsv", tmp_path / "m", genome=lab.genome, **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_options_for_one_factor_are_refused(lab, tmp_path):
    options = ["--experiments", lab.sheet, "--genome", lab.genome, "--out", tmp_path / "m"]
    assert "--top-peaks is for one factor" in run("train", *options, "--top-peaks=5", status=2).stderr
