"""`enrich`, on the example's DNA with motifs set into it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import changed, example_sequence, run, write_fasta

import tfscan
from tfscan.commands.enrich import samples, statistic
from tfscan.core.errors import TfscanError
from tfscan.genome.genome import Genome

PLANTED = {"JUN": "GATGAGTCATC", "GATA1": "CCTTATCTG"}
FACTORS = "JUN,FOS,GATA1,CTCF,NRF1,SPI1"


def write_bed(path, centres, width=200):
    path.write_text("".join(f"chr1\t{at - width // 2}\t{at + width // 2}\n" for at in centres))
    return path


@pytest.fixture(scope="module")
def models():
    return tfscan.bundled_models("kmer-cnn", FACTORS)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, sequence = tmp_path_factory.mktemp("enrich"), list(example_sequence())
    centres = np.random.default_rng(0).permutation(np.arange(2000, 498_000, 1200))
    sets = dict(zip([*PLANTED, "none"], np.array_split(centres, 3), strict=True))
    for factor, motif in PLANTED.items():
        for at in sets[factor]:
            sequence[at - 5 : at - 5 + len(motif)] = motif
    beds = {name: write_bed(folder / f"{name}.bed", own) for name, own in sets.items()}
    return SimpleNamespace(genome=write_fasta(folder / "g.fa", {"chr1": "".join(sequence)}), sets=sets, beds=beds)


def test_against_the_genome_the_planted_family_leads_as_one_group(made, models, tmp_path):
    named = changed(models[4], factor="<script>$x$")
    found = tfscan.enrich(made.beds["JUN"], [*models[:4], named], made.genome, out=tmp_path)
    first, second, *others = found.rows
    assert {first.tf, second.tf} == {"JUN", "FOS"} and first.group == second.group == "AP-1"
    assert {row.group for row in others} == {"GATA", "CTCF", "<script>$x$"} and all(
        row.q_value > 0.05 for row in others
    )
    assert first.q_value < 1e-10 and 3 < first.low < first.log2_odds_ratio < first.high
    assert first.peak_share > 0.5 and first.background_share == pytest.approx(0.05, abs=0.01)
    page = found.files["html"].read_text()
    assert "<script" not in page and "&lt;script&gt;$x$" in page and f"<td>{first.log2_odds_ratio:.3f}</td>" in page
    assert found.files["png"].read_bytes().startswith(b"\x89PNG")
    assert found.to_frame()["tf"].tolist() == [row.tf for row in found.rows]


def test_a_factors_effect_depends_neither_on_its_company_nor_on_the_order_of_the_rows(made, models, tmp_path):
    together = tfscan.enrich(made.beds["GATA1"], models, made.genome, background=made.beds["JUN"]).rows
    assert (together[0].tf, together[-1].group) == ("GATA1", together[-2].group)
    again = write_bed(tmp_path / "again.bed", [*made.sets["GATA1"][::-1], *made.sets["GATA1"][:9]])
    (alone,) = tfscan.enrich(again, models[2:3], made.genome, background=made.beds["JUN"], threads=1).rows
    assert alone[2:8] == pytest.approx(together[0][2:8], rel=1e-6)


def test_width_alone_makes_no_finding(made, models, tmp_path):
    wide = write_bed(tmp_path / "wide.bed", made.sets["none"], 1100)
    rows = tfscan.enrich(wide, models, made.genome, background=made.beds["none"]).rows
    assert [row.log2_odds_ratio for row in rows] == pytest.approx([0] * len(models), abs=1e-6)


def test_with_open_chromatin_the_background_is_the_other_open_peaks(made, models, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tfscan.chromatin.checks._require_assembly", lambda *_: None)  # these peaks are made up
    every = write_bed(tmp_path / "open.bed", np.concatenate(list(made.sets.values())))
    found = tfscan.enrich(made.beds["GATA1"], models, made.genome, open_chromatin=every)
    assert (found.rows[0].tf, found.background) == ("GATA1", len(made.sets["JUN"]) + len(made.sets["none"]))
    found = tfscan.enrich(made.beds["GATA1"], models, made.genome, open_chromatin=made.beds["GATA1"])
    assert found.rows[0].tf == "GATA1" and "genomic" in found.background_source
    assert "Going on without --open-chromatin" in caplog.text


def test_sets_that_differ_only_in_openness_have_no_finding(made, models, tmp_path, monkeypatch):
    monkeypatch.setattr("tfscan.chromatin.checks._require_assembly", lambda *_: None)
    first, second = (write_bed(tmp_path / f"{at}.bed", made.sets["none"][at::2]) for at in (0, 1))
    mostly_first = write_bed(tmp_path / "open.bed", [*made.sets["none"][::2], *made.sets["none"][1::4]])
    for cells, kept in ((first, 69), (mostly_first, 35)):
        found = tfscan.enrich(first, models, made.genome, background=second, open_chromatin=cells)
        assert found.background == kept and "No factor has q < 0.05" in found.describe()


def test_a_part_of_the_background_is_compared_with_the_rest(made, models, tmp_path):
    every = write_bed(tmp_path / "all.bed", np.concatenate(list(made.sets.values())))
    rest = write_bed(tmp_path / "rest.bed", [*made.sets["JUN"], *made.sets["none"]])
    whole, others = (tfscan.enrich(made.beds["GATA1"], models, made.genome, background=at).rows for at in (every, rest))
    assert whole == others


def test_the_drawn_background_is_clear_of_the_peaks_and_like_them(made, tmp_path, random):
    with Genome(made.genome) as genome:
        every = samples.read_sample(write_bed(tmp_path / "all.bed", range(1000, 499_000, 700)), genome)
        gc = samples.contents(every, genome)
        rich = np.flatnonzero(gc[:, 1] > 0.6)
        drawn = samples.draw_background(every[rich], gc[rich], every[rich], genome, random)
        assert samples.contents(drawn, genome)[:, 1].mean() > 0.6 > gc[:, 1].mean() + 0.04
    assert set(drawn.widths) == {200}
    assert abs(drawn.summits[:, None] - every.summits[rich]).min() >= 200 + samples.MARGIN


def test_what_all_heads_share_is_no_finding_and_neighbours_are_not_independent(random):
    is_peak = np.arange(6000) < 2000
    common = random.normal(1.5 * is_peak, 1)
    logits = (common[:, None] * random.uniform(0.5, 2, 40) + random.normal(size=(6000, 40))).astype(np.float32)
    logits[:200, 0] += 4

    def compared(copies):
        own, labels = np.repeat(logits, copies, axis=0), np.repeat(is_peak, copies)
        terms = statistic.covariates(np.zeros((len(own), 1)), np.ones(len(own)), own)
        weights = statistic.balancing_weights(terms, labels)
        return statistic.compare(own, own, terms, weights, labels, np.arange(len(own)) // copies)

    once, thrice = compared(1), compared(3)
    assert np.flatnonzero(once.q_value < 0.05).tolist() == [0]
    assert thrice.high - thrice.low == pytest.approx(once.high - once.low, rel=0.3)


def test_a_small_set_that_is_like_its_background_has_few_findings(random):
    is_peak, findings = np.arange(1030) < 30, 0
    for _ in range(20):
        logits = random.normal(size=(len(is_peak), 100)).astype(np.float32)
        terms = statistic.covariates(np.zeros((len(logits), 1)), np.ones(len(logits)), logits)
        weights = statistic.balancing_weights(terms, is_peak)
        findings += (
            statistic.compare(logits, logits, terms, weights, is_peak, np.arange(len(logits))).q_value < 0.05
        ).sum()
    assert findings <= 1


def test_a_head_that_learned_anothers_motif_keeps_its_own_family_and_is_not_drawn(made, tmp_path, caplog):
    models = tfscan.bundled_models("kmer-cnn", "STAT3,JUN,GATA1")
    found = tfscan.enrich(made.beds["JUN"], models, made.genome, out=tmp_path, figure_format="svg")
    assert {row.tf: row.group for row in found.rows} == {"STAT3": "STAT", "JUN": "AP-1", "GATA1": "GATA"}
    figure = found.files["svg"].read_text()
    assert "STAT3 (AP-1)" in caplog.text and "AP-1" in figure and "STAT" not in figure


def test_the_command_prints_the_table_and_refuses_a_few_peaks(made, models, tmp_path):
    done = run("enrich", made.beds["GATA1"], "--genome", made.genome, "--tf=GATA1,SPI1", "--arch=kmer-cnn")
    header, *rows = map(str.split, done.stdout.splitlines())
    assert [dict(zip(header, row, strict=True))["tf"] for row in rows] == ["GATA1", "SPI1"]
    assert {"group", "p_value", "q_value"} < set(header) and "weak heads" not in done.stderr
    with pytest.raises(TfscanError, match="5 usable peaks"):
        tfscan.enrich(write_bed(tmp_path / "few.bed", made.sets["JUN"][:5]), models, made.genome)


def test_a_figure_in_another_format_replaces_the_earlier_one(made, models, tmp_path):
    for name in ("enrichment.html", "enrichment.png"):
        (tmp_path / name).write_text("earlier")
    peaks = pd.read_table(made.beds["JUN"], header=None)
    found = tfscan.enrich(peaks, models[:2], made.genome, out=tmp_path, figure_format="pdf", force=True)
    assert set(tmp_path.iterdir()) == set(found.files.values()) and found.files["pdf"].read_bytes().startswith(b"%PDF")
