import csv

import numpy as np
import pytest
from helpers import (
    EXAMPLE,
    MOTIF,
    ONE_SITE,
    SITE_CORE,
    benchmark,
    changed,
    defined_logits,
    example_sequence,
    logit,
    other_strand,
    random_dna,
    read_sites,
    run,
    vcf_text,
    write_fasta,
)
from matplotlib.image import imread

import tfscan
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.genome.genome import Genome
from tfscan.interpret.learned_motif import learn_motif
from tfscan.models.library import deepd2v_factors
from tfscan.pwm.formats import read_motifs
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.pwm.similarity import align
from tfscan.scanning.sites import strands

SITE = "TGGCCACCAGGGGGCGCTA"
FLANK = example_sequence()[:600].upper()
SEQUENCE = FLANK[:300] + SITE + FLANK[300:]


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


def column(rows, name):
    return np.array([row[name].replace("NA", "nan") for row in rows], float)


def test_a_regions_table_agrees_with_variants_and_the_definition(each_ctcf, tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"chr1": SEQUENCE})
    result = tfscan.explain(each_ctcf, genome=genome, region=["1:281-340"], out=tmp_path, pictures=0)
    rows = table(result.files["importance.tsv"])
    assert ("".join(row["base"] for row in rows), rows[0]["position"]) == (SEQUENCE[280:340], "280")
    expected = defined_logits(each_ctcf, [SEQUENCE[centre - 100 : centre + 100] for centre in range(280, 340)])
    np.testing.assert_allclose(logit(column(rows, "probability")), expected, atol=2e-3)

    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    records = [f"chr1\t{pos + 1}\t.\t{SEQUENCE[pos]}\tA,C,G,T\t.\t.\t.\n" for pos in range(280, 340)]
    (tmp_path / "v.vcf").write_text(header + "".join(records))
    deltas = np.reshape([row.delta_logit for row in tfscan.variants(tmp_path / "v.vcf", [each_ctcf], genome)], (60, 4))
    np.testing.assert_allclose(np.transpose([column(rows, base) for base in "ACGT"]), deltas, atol=2e-4)
    np.testing.assert_allclose(column(rows, "importance"), -deltas.sum(axis=1) / 3, atol=2e-4)
    assert all(20 <= place < 39 for place in np.argsort(-column(rows, "importance"))[:8])


def test_sequences_are_explained_up_to_their_ends_and_on_either_strand(tmp_path):
    bare = SEQUENCE[210:410]
    records = {"$a^$/<b>": bare, "other": other_strand(bare), "short": "ACGT", "gap": "ACGTN" + SEQUENCE}
    done = run(
        "explain", "--tf=CTCF", "--arch=kmer-cnn", "--sequences", write_fasta(tmp_path / "s.fa", records), cwd=tmp_path
    )
    out = tmp_path / "tfscan-out" / "explain"
    rows = table(out / "CTCF.importance.tsv")
    one, other, gap = (
        column([row for row in rows if row["name"] == name], "importance") for name in records if name != "short"
    )
    np.testing.assert_allclose(one, other[::-1], atol=2e-4)
    assert one.max() > 1 and np.isnan(gap).tolist() == [True] * 5 + [False] * len(SEQUENCE)
    assert "overlaps short." in done.stderr and "Warning" not in done.stderr
    assert sorted(path.name for path in out.glob("*.png")) == ["CTCF.1.png", "CTCF.2.png", "CTCF.3.png"]
    assert imread(out / "CTCF.3.png").std() > 0.05


def test_top_sites_give_the_planted_motif_and_every_site_its_strand(toy_cnn, planted, tmp_path):
    older = changed(toy_cnn, learned_motif=None)
    (scan,), (unstranded,) = (
        tfscan.scan([planted[0]], [model], out=tmp_path / name) for name, model in (("a", toy_cnn), ("b", older))
    )
    assert {site[5] for site in read_sites(unstranded.files["bed"])} == {"."}
    result = tfscan.explain(toy_cnn, genome=planted[0], sites=unstranded.files["bed"], top=40, pictures=1, out=tmp_path)
    assert result.explained == 40 and result.files["stranded.bed"].read_text() == scan.files["bed"].read_text()

    (written,) = read_motifs(result.files["meme"])
    np.testing.assert_allclose(written.counts, result.motif.counts, atol=1e-3)
    (plus,) = (each for each in (MOTIF, other_strand(MOTIF)) if each in result.motif.consensus)
    agreements = []
    with Genome(planted[0]) as genome:
        for record, _, _, _, _, strand, summit, _ in read_sites(scan.files["bed"]):
            near = genome.letters(record, int(summit) - 100, int(summit) + 100).decode()
            if plus in near or other_strand(plus) in near:
                agreements.append(strand == "-+"[plus in near])
    assert len(agreements) > 300 and all(agreements)


def test_the_bundled_ctcf_motif_is_ctcfs_and_sets_jaspars_strand(each_ctcf, tmp_path):
    (scan,) = tfscan.scan([EXAMPLE], [each_ctcf], out=tmp_path)
    result = tfscan.explain(each_ctcf, genome=EXAMPLE, sites=scan.files["bed"], top=15, pictures=0, out=tmp_path)
    assert each_ctcf.card.learned_motif.closest.id == "MA0139.1" and result.motif.closest.name.startswith("CTCF")
    assert imread(result.files["motif.png"]).std() > 0.1
    records = {
        "+": SEQUENCE,
        "-": other_strand(SEQUENCE),
        "none": "AT" * 300,
        "both": FLANK[:290] + SITE + other_strand(SITE) + other_strand(FLANK[:290]),
    }
    with Genome(write_fasta(tmp_path / "g.fa", records)) as genome:
        for motif in (each_ctcf.own_motif, result.motif):
            assert strands(genome, np.arange(4), np.full(4, 309), motif.pwm) == ["+", "-", ".", "."]


def test_random_dna_and_copies_of_one_site_give_no_motif(tmp_path, random):
    records = {f"random{number}": random_dna(200, random) for number in range(20)}
    records |= {f"copy{number}": SEQUENCE[210:410] for number in range(12)}
    model, path = tfscan.bundled_model("CTCF", "kmer-cnn"), write_fasta(tmp_path / "s.fa", records)
    result = tfscan.explain(model, sequences=path, pictures=0, out=tmp_path)
    assert result.motif is None and list(result.files) == ["importance.tsv"]


def test_a_narrowpeak_file_is_explained_at_its_strongest_summit(ctcf, tmp_path):
    rows = [
        f"chr21_excerpt\t{start}\t{start + 600}\t.\t0\t.\t{signal}\t-1\t-1\t40\n"
        for start, signal in ((5000, 2), (9000, 7))
    ]
    (tmp_path / "p").write_text("".join(rows))
    result = tfscan.explain(ctcf, genome=EXAMPLE, sites=tmp_path / "p", top=1, pictures=0, out=tmp_path)
    assert column(table(result.files["importance.tsv"]), "position").tolist() == list(range(8940, 9140))


@pytest.mark.slow
def test_on_chr21_strands_agree_with_the_ctcf_matrix(each_ctcf, data, tmp_path):
    genome = data / "hg19" / "chr21.fa.gz"
    (scan,) = tfscan.scan([genome], [each_ctcf], out=tmp_path)
    said = benchmark("score_strands.py", genome, scan.files["bed"])
    assert float(said.splitlines()[-1].partition("%")[0]) >= 95


def test_a_site_near_a_long_sequences_end_is_explained_inside_flanks(cnn):
    sequence = SEQUENCE[295:]
    padded, bare = (
        tfscan.explain(cnn, sequences=sequence, flanks=flanks, pictures=0, out=None).to_frame()
        for flanks in (None, "none")
    )
    assert padded.probability[14] > 0.5 and 5 <= padded.importance.argmax() < 24 and bare.probability[:100].isna().all()
    assert padded[145:-145].equals(bare[145:-145]) and padded.probability.notna().all()


def test_variants_can_come_from_stdin(tmp_path):
    options = ["--tf=CTCF", "--arch=kmer-cnn", "--genome", EXAMPLE, "--pictures=0", "--out", tmp_path]
    run("explain", "--variant", "-", *options, input=vcf_text(("chr21_excerpt", 67196, "C", "T")))
    names = {row["name"] for row in table(tmp_path / "CTCF.importance.tsv")}
    assert names == {"chr21_excerpt:67196:C:T REF", "chr21_excerpt:67196:C:T ALT"}


@pytest.mark.parametrize("arch", ["cascade", "deepd2v"])
def test_the_twelve_have_their_factors_motifs_and_a_palindrome_gives_no_strand(arch):
    for card in (model.card for model in tfscan.bundled_models(arch, deepd2v_factors())):
        (own,) = jaspar_motifs(card.learned_motif.oriented_as)
        assert own.name == card.factor and align(np.array(card.learned_motif.counts), own.counts)[0] > 0.7
        assert (card.learned_motif.threshold is None) == (card.factor in ("EBF1", "NRF1", "USF1"))


@pytest.mark.parametrize("sites", [12, 100])
def test_windows_that_share_nothing_give_no_motif(sites, random):
    class Noise:
        workers, windows_per_call = 1, 10_000

        def scores(self, bases, starts):
            return random.normal(size=len(starts)).astype(np.float32)

    assert learn_motif(Noise(), random.integers(4, size=(sites, dna.WINDOW), dtype=np.uint8), "X") is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "or else --sites"),
        ({"region": ["chr21_excerpt"]}, "at most 10,000"),
        ({"region": ["chr21_excerpt:1-5"], "top": 3}, "--top goes with"),
        ({"sequences": EXAMPLE}, "takes none"),
        ({"sites": "chr21_excerpt\t500\t600\n"}, "needs a score"),
        ({"regions": "# nothing\n"}, "no rows"),
    ],
)
def test_bad_input_is_refused(options, cause, ctcf, tmp_path):
    for name in options.keys() & {"sites", "regions"}:
        (tmp_path / "x.bed").write_text(options[name])
        options = {name: tmp_path / "x.bed"}
    with pytest.raises(TfscanError, match=cause):
        tfscan.explain(ctcf, genome=EXAMPLE, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("record", ["#1", "track"])
def test_the_sites_of_a_record_named_like_a_note_are_explained(record, cnn, tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {record: SEQUENCE, "b": SEQUENCE})
    (scanned,) = tfscan.scan([genome], [cnn], out=tmp_path)
    result = tfscan.explain(cnn, genome=genome, sites=scanned.files["bed"], out=tmp_path, pictures=0)
    assert read_sites(result.files["stranded.bed"]) == read_sites(scanned.files["bed"])
    assert len(table(result.files["importance.tsv"])) == 200 * scanned.sites == 400


def test_a_picture_has_the_positions_of_the_table(cnn, tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"chr1": SEQUENCE})
    result = tfscan.explain(cnn, genome=genome, region=["chr1:281-340"], out=tmp_path)
    rows = table(result.files["importance.tsv"])
    upper, lower = result.figures[0].axes
    assert upper.get_title() == f"CTCF (kmer-cnn) on chr1, positions {rows[0]['position']} to {rows[-1]['position']}"
    assert upper.lines[0].get_xdata().tolist() == column(rows, "position").tolist()
    tallest = max(lower.patches, key=lambda letter: letter.get_path().get_extents().y1).get_path().get_extents()
    assert round((tallest.x0 + tallest.x1) / 2) == column(rows, "position")[column(rows, "importance").argmax()]


def test_force_removes_an_earlier_runs_pictures(cnn, tmp_path):
    sequences, out = write_fasta(tmp_path / "s.fa", dict.fromkeys("ab", SEQUENCE[200:420])), tmp_path / "out"
    assert "2.png" in tfscan.explain(cnn, sequences=sequences, out=out).files
    (out / "CTCF.figure.png").write_text("mine")
    result = tfscan.explain(cnn, sequences=sequences, out=out, pictures=0, force=True)
    assert set(out.iterdir()) == {*result.files.values(), out / "CTCF.figure.png"}


def test_a_strand_takes_the_place_of_no_other_column(cnn, tmp_path):
    (tmp_path / "sites").write_text("chrom start end name score summit\nchr1 280 400 a 9 310\n")
    genome = write_fasta(tmp_path / "g.fa", {"chr1": SEQUENCE})
    result = tfscan.explain(cnn, genome=genome, sites=tmp_path / "sites", out=tmp_path, pictures=0)
    assert read_sites(result.files["stranded.bed"]) == [["chr1", "280", "400", "a", "9.0", "+", "310", "311"]]


@pytest.mark.parametrize(("ref", "alt"), [("C", "T"), ("CAC", "C")])
def test_a_variants_picture_has_both_alleles_with_the_tables_probabilities(ref, alt, cnn, tmp_path):
    genome, variant = write_fasta(tmp_path / "g.fa", {"chr1": ONE_SITE}), f"1:{SITE_CORE}:{ref}:{alt}"
    (row,) = tfscan.variants(variant, [cnn], genome)
    result = tfscan.explain(cnn, genome=genome, variant=variant, out=None)
    upper, lower = result.figures[0].axes
    assert upper.get_title("left") == f"REF {ref}: probability {row.ref_probability:.3g}"
    assert lower.get_title("left") == f"ALT {alt}: probability {row.alt_probability:.3g}"
    changed = ONE_SITE[: SITE_CORE - 1] + alt + ONE_SITE[SITE_CORE - 1 + len(ref) :]
    shown = ["".join(label.get_text() for label in axes.get_xticklabels()) for axes in (upper, lower)]
    assert shown[0] in ONE_SITE and shown[1] in changed and shown[1] not in ONE_SITE
    table = result.to_frame()
    assert "".join(table.base) == "".join(shown) and not result.files
    if len(ref) == 1:
        assert table[table.position == SITE_CORE - 1]["T"].iloc[0] == pytest.approx(row.delta_logit, abs=1e-3)


@pytest.mark.parametrize(
    ("variant", "cause"),
    [("chr1:1005:A:T", "ref_mismatch"), ("chr1:5:N:A", "symbolic"), (["rs1"], "does not say where")],
)
def test_a_variant_that_cannot_be_drawn_says_why(variant, cause, cnn, tmp_path):
    with pytest.raises(TfscanError, match=cause):
        tfscan.explain(cnn, genome=write_fasta(tmp_path / "g.fa", {"chr1": ONE_SITE}), variant=variant, out=None)


def test_figures_in_another_format_replace_the_earlier_ones_and_keep_names_as_text(cnn, tmp_path):
    options = {"sequences": {"<b>$x$": ONE_SITE[990:1030]}, "out": tmp_path, "force": True}
    pdf = tfscan.explain(cnn, figure_format="pdf", **options).files["1.pdf"].read_bytes()
    assert pdf.startswith(b"%PDF") and b"CreationDate" not in pdf
    files = tfscan.explain(cnn, figure_format="svg", **options).files
    assert set(tmp_path.iterdir()) == set(files.values()) and "&lt;b&gt;$x$" in files["1.svg"].read_text()
    with pytest.raises(TfscanError, match="png, pdf or svg"):
        tfscan.explain(cnn, figure_format="jpg", **options)
