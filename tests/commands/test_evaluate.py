import base64
import json
import re
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import MOTIF, SCORE_TRACK, changed, jaspar_text, plant_sites, random_dna, run, write_fasta
from sklearn.metrics import average_precision_score

import tfscan
from tfscan.commands.evaluate import measures
from tfscan.commands.evaluate.held_out import choose_ground
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.datasets.examples import Labelled
from tfscan.genome.genome import Genome
from tfscan.metrics import metrics as bootstrap
from tfscan.metrics.baselines import match_scores
from tfscan.models.card import Part, SplitRecord
from tfscan.pwm.matrix import Motif


def test_the_figures_are_the_cards_and_the_planted_matrix_is_no_worse(toy_cnn, planted, tmp_path):
    (tmp_path / "toy.jaspar").write_text(jaspar_text("M1", "planted", MOTIF))
    found = tfscan.evaluate(toy_cnn, *planted[:2], motif=tmp_path / "toy.jaspar", out=tmp_path)
    assert (found.records, found.standing, found.bound_bins, found.matched_pairs) == (["chr3"], "test", 40, 40)
    assert found.model.auprc == toy_cnn.card.metrics.test.chromosome_wide.auprc > 0.9
    matrix, content = found.baselines
    assert (matrix.name, matrix.auprc, matrix.matched.auroc) == ("matrix M1 (planted)", 1, 1)
    assert content.auprc == toy_cnn.card.metrics.baselines["GC and CpG"] < 0.2
    assert not found.verdicts()[0].startswith("Ahead")
    assert found.verdicts()[1].startswith("Ahead of GC and CpG")
    assert found.calibration.bound == 80
    assert json.loads(found.files["json"].read_text())["model"]["auprc"] == found.model.auprc
    with pytest.raises(TfscanError, match="already exists"):
        tfscan.evaluate(toy_cnn, *planted[:2], out=tmp_path)


def test_content_alone_finds_gc_rich_sites_and_beats_the_wrong_model(toy_cnn, tmp_path, random):
    sequence = "".join(random_dna(1800, random, gc=0.4) + random_dna(200, random, gc=0.75) for _ in range(40))
    starts = np.arange(1900, 80_000, 2000)
    genome = write_fasta(tmp_path / "g.fa", {"chr3": sequence})
    peaks = {"chrom": "chr3", "start": starts, "end": starts + 1}
    found = tfscan.evaluate(toy_cnn, genome, peaks, out=tmp_path, figure_format="pdf")
    assert found.files["precision.pdf"].read_bytes().startswith(b"%PDF") and list(found.files)[-1] == "json"
    assert found.baselines[0].auprc > 0.95
    assert found.verdicts()[0].startswith("Behind GC and CpG")
    assert found.verdicts()[1] == "JASPAR 2020 has no matrix named TOY. Give one with --motif."
    assert found.verdicts()[2].startswith("This is far below")


def test_the_page_is_whole_in_itself_and_keeps_names_as_text(toy_cnn, tmp_path, random):
    sequence, centres = plant_sites(30, random)
    record, factor = "<b>$x^$染", "<script>[bold]/.."
    genome = write_fasta(tmp_path / "g.fa", {record: sequence})
    (tmp_path / "p.bed").write_text("".join(f"{record}\t{at}\t{at + 1}\n" for at in centres))
    model = changed(toy_cnn, factor=factor)
    found = tfscan.evaluate(model, genome, tmp_path / "p.bed", test_chrom=[record], motif="ctcf", out=tmp_path)
    assert found.files["html"].parent == tmp_path
    page = found.files["html"].read_text("utf-8")
    assert "&lt;script&gt;[bold]" in page and "Not known to be held out" in page
    assert not re.search("<script|<b>|<link|href=|url\\(", page)
    pictures = [base64.b64decode(each.split("base64,")[1]) for each in re.findall('src="(.*?)"', page)]
    texts = ["".join(ElementTree.fromstring(picture).itertext()) for picture in pictures]
    assert len(texts) == 6 and "Closest in JASPAR" in texts[0] and "matrix MA0" in texts[1] and record in texts[-1]


def test_training_chromosomes_are_refused_or_marked(toy_cnn, planted, tmp_path):
    options = ["--model", toy_cnn.path, "--genome", planted[0], "--peaks", planted[1], "--out", tmp_path]
    assert "Not held out: chr1" in run("evaluate", *options, "--test-chrom", "1", status=1).stderr
    assert not list(tmp_path.iterdir())
    lines = run("evaluate", *options, "--test-chrom", "1", "--allow-training").stdout.splitlines()
    assert lines[0].endswith("NOT HELD OUT: the model learned from chr1.")
    assert "These figures are not from the model's test data." in lines
    assert json.loads((tmp_path / "TOY.kmer-cnn.evaluation.json").read_text())["standing"] == "training"


SPLIT = SplitRecord(
    "blocks",
    Part(90, {"chr1": [(0, 100_000)], "chr2": [(0, 700), (2300, 4000)]}),
    Part(5, {"chr3": [(0, 3000)]}),
    Part(5, {"chr2": [(1000, 2000)], "chr4": [(0, 5000)], "chr6": [(0, 100_000)]}),
)


@pytest.mark.parametrize(
    ("name", "length", "standing", "part"),
    [
        ("chr4", 5000, "test", [0, 5000]),
        ("4", 5500, "test", [0, 5500]),
        ("chr3", 3000, "validation", [0, 3000]),
        ("chr2", 4000, "test", [1000, 2000]),
        ("chr2", 4200, "test", [1000, 2000]),
        ("chr2", 4400, "training", [0, 4400]),
        ("Chr1", 900, "training", [0, 900]),
        ("NC_000001.10", 100_000, "training", [0, 100_000]),
        ("chr4", 100_000, "training", [0, 100_000]),
        ("chr5", 5000, "unknown", [0, 5000]),
    ],
)
def test_a_records_standing_follows_its_name_and_length(name, length, standing, part, tmp_path):
    with Genome(write_fasta(tmp_path / "g.fa", {name: "A" * length})) as genome:
        ground = choose_ground(SPLIT, genome, [name], allow_training=True)
    assert (ground.standing, ground.territory[name].tolist()) == (standing, [part])
    assert ("name alone" in ground.description) == (length in (5500, 4400, 900))


def test_ground_that_shows_nothing_is_refused(toy_cnn, planted, tmp_path):
    with Genome(write_fasta(tmp_path / "g.fa", {"chr9": "N" * 900 + "A" * 300})) as genome:
        for split, names, message in [
            (SPLIT, [], "lacks the model's test records"),
            (SPLIT, ["chr9"], "mostly N"),
            (SplitRecord("random", *[Part(9, {})] * 3), [], "learned from sequences"),
        ]:
            with pytest.raises(TfscanError, match=message):
                choose_ground(split, genome, names, allow_training=False)
    (tmp_path / "p.bed").write_text("chr1\t500\t600\n")
    with pytest.raises(TfscanError, match="0 usable peaks on chr3"):
        tfscan.evaluate(toy_cnn, planted[0], tmp_path / "p.bed", out=tmp_path)


@pytest.mark.parametrize("motif", ["MA9999.1", "x'; --", "missing.meme"])
def test_an_unknown_motif_is_refused(motif, toy_cnn, planted, tmp_path):
    with pytest.raises(TfscanError, match="neither a file"):
        tfscan.evaluate(toy_cnn, *planted[:2], motif=motif, out=tmp_path)


def test_a_resample_is_the_average_precision_of_its_blocks(random):
    labels = random.random(2000) < 0.05
    sample = Labelled((random.normal(size=2000) + labels).round(1).astype(np.float32), labels)
    draws = bootstrap.draw_blocks(random)[:5]
    weights = np.repeat(draws, 2000 // bootstrap.BLOCKS, axis=1)
    expected = [average_precision_score(labels, sample.scores, sample_weight=each) for each in weights]
    np.testing.assert_allclose(bootstrap.resampled_auprc(sample, draws), expected)


def test_precision_at_set_recalls_on_a_ranking_worked_by_hand():
    labels = np.array([0, 1, 1, 0, 0, 1, 0, 1, 1, 0], bool)
    found = measures.precision_at_recalls(Labelled(-np.arange(10, dtype=np.float32), labels))
    assert found == {0.1: 0.5, 0.25: 0.6667, 0.5: 0.5}


@pytest.mark.parametrize("length", [7, 33, 1000, 4099])
def test_a_matrix_scores_the_centre_of_a_match_on_either_strand(length, random):
    motif, bases = Motif("M", "M", random.integers(20, size=(6, 4)).astype(float)), random.integers(4, size=length)
    odds = np.log2(4 * (motif.counts + 0.25) / (motif.counts.sum(axis=1, keepdims=True) + 1))
    sites = np.lib.stride_tricks.sliding_window_view(bases, 6)
    expected = np.maximum(*(odds[np.arange(6), each].sum(axis=1) for each in (sites, dna.reverse_complement(sites))))
    bases[0] = dna.UNKNOWN
    found = match_scores(motif, bases.astype(np.uint8))
    np.testing.assert_allclose(found[4:-2], expected[1:], atol=1e-4)
    assert (np.r_[found[:4], found[-2:]] < -1e8).all()


@pytest.mark.slow
def test_on_chr21_the_outside_scripts_agree(data, tmp_path):
    genome, peaks = data / "hg19" / "chr21.fa.gz", data / "hg19" / "peaks" / "CTCF.narrowPeak.gz"
    model = tfscan.bundled_model("CTCF", "kmer-cnn")
    found, (scanned,) = (
        tfscan.evaluate(model, genome, peaks, out=tmp_path),
        tfscan.scan([genome], [model], out=tmp_path),
    )
    track, sites = (
        json.loads(subprocess.check_output([sys.executable, *arguments]))
        for arguments in (
            [SCORE_TRACK, genome, peaks, "--track", scanned.files["bw"], "--motif", "MA0139.1"],
            [SCORE_TRACK.with_name("score_sites.py"), peaks, scanned.files["bw"], scanned.files["bed"]],
        )
    )
    own = [found.bound_bins, found.unbound_bins, found.model.auprc, found.baselines[0].auprc]
    assert list(track.values()) == pytest.approx(own, abs=6e-4)
    assert sites["sum_of_probabilities"] == pytest.approx(found.calibration.expected_bound, abs=1)
    assert [sites[name] for name in ("bound_bins", "sites", "sites_matching_a_peak", "median_summit_distance")] == [
        found.calibration.bound,
        found.sites.called,
        found.sites.at_a_peak,
        found.sites.median_summit_distance,
    ]


def test_the_loci_shown_are_the_median_hit_miss_and_false_site():
    hits, misses, false = {1000: 1, 3000: 5, 5000: 2}, {7000: -3, 9000: -1, 11_000: -8}, {13_000: 4}
    scores = np.full(300, -9, np.float32)
    for position, score in (hits | misses | false).items():
        scores[position // 50] = score
    bins, summits = np.arange(150), np.array([*hits, *misses]) + 25
    record = SimpleNamespace(name="a", windows=np.arange(300), scores=scores, bins=bins, summits=summits)
    loci = measures.typical_loci([record], 0.5)
    assert [(each.kind, each.among, each.position) for each in loci] == [
        ("A hit", 3, 5025),
        ("A miss", 3, 7025),
        ("A false site", 1, 13_025),
    ]
