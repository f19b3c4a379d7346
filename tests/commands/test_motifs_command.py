import csv
import gzip
import json

import numpy as np
import pytest
from gensim.models import KeyedVectors
from helpers import example_sequence, jaspar_text, other_strand, random_dna, run, write_fasta
from matplotlib.image import imread

import tfscan
from tfscan.commands.motifs import plots
from tfscan.commands.motifs.relations import Enrichment, Presence, Relations
from tfscan.commands.motifs.sites import shuffled
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.motif_words.library import load_library
from tfscan.motif_words.sentences import Matcher
from tfscan.motif_words.word2vec import motif_vectors

LEFT, RIGHT, LONER = "GATCCGTCAT", "CTGGCATGTA", "TTCGACCAGA"
ODD = "$x^[bold]<b>é"
SITES = 300


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """PAIRED's peaks hold LEFT and RIGHT, and PU.1's hold LONER. TWIN is nearly LEFT."""
    folder, random = tmp_path_factory.mktemp("exploring"), np.random.default_rng(0)
    middles = {"PAIRED": lambda: LEFT + random_dna(20, random) + other_strand(RIGHT), "PU.1": lambda: LONER}
    records = {}
    for factor, middle in middles.items():
        sites = [(random_dna(230, random) + middle() + random_dna(300, random))[:500] for _ in range(SITES)]
        records[factor] = "".join(sites)
        rows = [f"{factor}\t{500 * site + 200}\t{500 * site + 300}\n" for site in range(SITES)]
        (folder / f"{factor}.bed").write_text("".join(rows))
    motifs = {"LEFT_1": LEFT, "TWIN": LEFT[1:], "RIGHT": RIGHT, ODD: LONER}
    motifs |= {f"DECOY{number}": random_dna(7, random) for number in range(7)}  # so that all are neighbours
    (folder / "library").write_text("".join(jaspar_text("M", *motif) for motif in motifs.items()), "utf-8")
    peaks = [folder / f"{factor}.bed" for factor in middles]
    return {"peaks": peaks, "genome": write_fasta(folder / "g.fa", records), "motifs": folder / "library"}


@pytest.fixture(scope="module")
def report(inputs, tmp_path_factory):
    return tfscan.motifs(**inputs, out=tmp_path_factory.mktemp("report"), threads=2)


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


def test_planted_partners_stand_out_and_look_alikes_do_not(report):
    assert {(pair.motif, pair.partner) for pair in report.pairs} == {("LEFT", "RIGHT"), ("RIGHT", "TWIN")}
    assert [(pair.windows, pair.leading) for pair in report.pairs] == [(SITES, True), (SITES, False)]
    rows = [row for row in table(report.files["neighbours.tsv"]) if row["motif"] == "LEFT"]
    assert [row["rank"] for row in rows] == list(map(str, range(1, 11)))
    marked = {row["neighbour"]: row["relation"] for row in rows if row["relation"] != "none"}
    assert marked == {"TWIN": "look_alike", "RIGHT": "stands_out"}


@pytest.mark.parametrize(("both", "stand_out"), [(200, True), (40, False)])
def test_two_common_motifs_that_avoid_each_other_are_no_pair(both, stand_out, inputs, random):
    windows = random.integers(4, size=(600, 200), dtype=np.uint8)
    windows[:300, 20:30], windows[300 - both : 600 - both, 80:90] = (
        dna.encode(LEFT.encode()),
        dna.encode(RIGHT.encode()),
    )
    library = load_library(inputs["motifs"], None)
    relations = Relations.learn(windows, library, Matcher(library.matrices), 1, random)
    pair = library.patterns.index("LEFT"), library.patterns.index("RIGHT")
    assert relations.folds[pair] > 2 and relations.association[pair] == pytest.approx(both / 150, abs=0.05)
    assert relations.stand_out[pair] == stand_out


def test_every_peak_has_its_sentence_and_is_counted(report):
    rows = table(report.files["sentences.tsv"])
    assert [row["factor"] for row in rows] == ["PAIRED"] * SITES + ["PU.1"] * SITES
    assert (rows[1]["chrom"], rows[1]["start"], rows[1]["end"]) == ("PAIRED", "650", "850")
    assert [word for word in rows[1]["words"].split() if "DECOY" not in word] == ["LEFT", "TWIN", "RIGHT"]
    counted = {(row["factor"], row["motif"]): row for row in table(report.files["enrichment.tsv"])}
    for (factor, motif), row in counted.items():
        assert int(row["peaks"]) == sum(each["factor"] == factor and motif in each["words"].split() for each in rows)
    assert float(counted["PU.1", ODD]["log2_fold"]) > 4 and abs(float(counted["PAIRED", ODD]["log2_fold"])) < 1
    assert float(counted["PU.1", ODD]["q_value"]) < 1e-50 and float(counted["PAIRED", ODD]["q_value"]) > 0.05
    assert json.loads(report.files["motifs.json"].read_text())["peaks"] == {"PAIRED": SITES, "PU.1": SITES}


def test_gensim_reads_the_vectors_and_finds_the_same_neighbours(report):
    vectors = KeyedVectors.load_word2vec_format(report.files["vectors.txt"])
    assert vectors.vectors.shape == (11, 200)
    names, similarities = zip(*vectors.most_similar(ODD), strict=True)
    own = [row for row in report.neighbours if row.motif == ODD]
    assert [row.neighbour for row in own] == list(names)
    assert [row.similarity for row in own] == pytest.approx(similarities, abs=1e-3)


def test_words_in_one_context_get_like_vectors_whichever_words_are_missing(random):
    corpus = [random.choice(group, 6).tolist() for group in [[1, 4, 30], [0, 7, 9]] * 300]
    vectors = motif_vectors(corpus, 40, 20, 0)
    assert np.flatnonzero(vectors.any(axis=1)).tolist() == [0, 1, 4, 7, 9, 30]
    similarity = np.corrcoef(vectors[[1, 30, 7]])
    assert similarity[0, 1] > 0.9 > similarity[0, 2]


def test_the_command_gives_the_same_files_in_any_order_and_on_one_thread(inputs, report, tmp_path):
    packed = tmp_path / "PU.1.narrowPeak.gz"
    packed.write_bytes(gzip.compress(inputs["peaks"][1].read_bytes() * 2))
    options = [packed, inputs["peaks"][0], "--genome", inputs["genome"], "--motifs", inputs["motifs"], "--threads=1"]
    done = run("motifs", *options, cwd=tmp_path)
    assert "in 600 windows: 2, or 1 without" in done.stdout and "Warning" not in done.stderr
    for name in report.files.keys() - {"motifs.json"}:
        assert (tmp_path / "tfscan-out/motifs" / name).read_bytes() == report.files[name].read_bytes()
    assert imread(report.files["heatmap.png"]).std() > 0.1
    assert "already exists" in run("motifs", *options, cwd=tmp_path, status=1).stderr


@pytest.mark.slow
def test_on_shuffled_dna_no_pair_stands_out_and_no_labels_collide(random):
    library = load_library(None, None)
    windows = shuffled(dna.encode(example_sequence()[:100_000].encode()).reshape(-1, 200), 500, random)
    matcher = Matcher(library.matrices)
    relations = Relations.learn(windows, library, matcher, 2, random)
    assert not relations.stand_out.any() and relations.alike[library.patterns.index("FOS")].sum() > 5

    halves = [Presence.side_by_side([Presence.count(matcher.of_rows(half), 741)]) for half in np.split(windows, 2)]
    enrichment = Enrichment(["X"], *halves)
    scattered, grid = plots.motif_map(enrichment, relations), plots.heat_map(enrichment, relations)
    grid.draw_without_rendering()
    for labels, least in ((scattered.axes[0].texts, 80), (grid.axes[0].get_yticklabels(), 30)):
        boxes = [label.get_window_extent() for label in labels]
        assert len(boxes) >= least and all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.slow
def test_the_heat_map_has_the_most_enriched_motif_though_it_looks_like_the_factors_own(random):
    library = load_library(None, None)
    matcher, fos = Matcher(library.matrices), library.patterns.index("FOS")
    windows = dna.encode(example_sequence()[:100_000].encode()).reshape(-1, 200).copy()
    windows[:300, 50:61] = dna.encode(b"GGATGACTCAT")
    windows[300:400, 50:61] = dna.encode(b"TGTGACTCATT")
    sets = (windows, shuffled(windows, 500, random))
    enrichment = Enrichment(
        ["FOS"], *(Presence.side_by_side([Presence.count(matcher.of_rows(own), 741)]) for own in sets)
    )
    relations, best = Relations.learn(windows, library, matcher, 2, random), int(enrichment.evidence().argmax())
    assert best != fos and relations.alike[fos, best]
    labels = [label.get_text() for label in plots.heat_map(enrichment, relations).axes[0].get_yticklabels()]
    assert {"FOS", library.patterns[best]} <= set(labels)


@pytest.mark.parametrize("motifs", [{"LEFT": LEFT}, {"LEFT": LEFT, "RIGHT": RIGHT}])
@pytest.mark.filterwarnings("error")
def test_one_or_two_motifs_are_enough(motifs, inputs, tmp_path):
    (tmp_path / "few").write_text("".join(jaspar_text("M", *motif) for motif in motifs.items()))
    report = tfscan.motifs(**inputs | {"motifs": tmp_path / "few"}, out=tmp_path, figure_format="svg")
    assert all("<svg" in report.files[name].read_text() for name in ("heatmap.svg", "map.svg"))
    assert len(report.pairs) == len(motifs) - 1 and table(report.files["enrichment.tsv"])[0]["share"] == "1.0"


def test_bad_input_is_refused_and_nothing_is_written(inputs, tmp_path):
    (tmp_path / "one").write_text(jaspar_text("M", "RARE", "CCTAGGTTAACCTAGA"))
    (tmp_path / "edge.bed").write_text("PAIRED\t0\t10\n")
    for changes, cause in [
        ({"peaks": inputs["peaks"][:1] * 2}, "would both be called PAIRED"),
        ({"peaks": inputs["peaks"][0]}, "peaks must be a list"),
        ({"peaks": [tmp_path / "edge.bed"]}, "no usable peak"),
        ({"motifs": tmp_path / "one", "pvalue": 1e-9}, "occurs in 5 or more"),
        ({"top_peaks": 0}, "--top-peaks"),
    ]:
        with pytest.raises(TfscanError, match=cause):
            tfscan.motifs(**inputs | changes, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
