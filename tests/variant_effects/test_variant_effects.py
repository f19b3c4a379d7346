import logging

import numpy as np
import pytest
from helpers import (
    EXAMPLE,
    EXAMPLE_DNASE,
    ONE_SITE,
    SITE_CORE,
    changed,
    example_sequence,
    run,
    vcf_text,
    write_fasta,
)

import tfscan
from tfscan.core.errors import UsageError
from tfscan.models.calibration import NullDistribution
from tfscan.variant_effects import p_values as background


def random_changes(count, random):
    sequence = example_sequence().upper()
    places = np.sort(random.integers(200, len(sequence) - 200, count))
    refs = [sequence[place] for place in places]
    alts = ["ACGT".replace(ref, "")[turn] for ref, turn in zip(refs, random.integers(3, size=count), strict=True)]
    return {"chrom": ["chr21_excerpt"] * count, "pos": places + 1, "ref": refs, "alt": alts}


@pytest.fixture
def genome(tmp_path):
    return write_fasta(tmp_path / "g.fa", {"chr1": ONE_SITE})


def test_the_effect_is_cohens_h_and_a_broken_site_is_rare(each_ctcf, genome):
    changes = [
        f"chr1:{SITE_CORE}:C:T",
        f"chr1:300:{ONE_SITE[299]}:{'AC'[ONE_SITE[299] == 'A']}",
        f"chr1:{SITE_CORE}:C:C",
    ]
    broken, far, same = rows = list(tfscan.variants(changes, [each_ctcf], genome))
    for row in rows:
        ref, alt = 2 * np.arcsin(np.sqrt([row.ref_probability, row.alt_probability]))
        assert row.effect == pytest.approx(alt - ref, abs=1e-6)
    assert broken.effect < -0.1 and broken.p_value < 0.01 and far.p_value > 0.05
    assert (same.effect, same.p_value) == (0, 1)


def test_p_values_are_shares_of_the_weighted_draw(random):
    effects = np.r_[random.normal(size=9000), 5 * random.normal(size=9000), np.zeros(2000)].astype(np.float32) / 10
    shares = np.repeat([0.7 / 9000, 0.01 / 9000, 0.29 / 2000], [9000, 9000, 2000])
    drawn, sizes = NullDistribution.of(effects, shares), np.array([0.05, -0.2, 0.5, -1.2])
    assert drawn.p_values(sizes) == pytest.approx([shares[abs(effects) >= abs(size)].sum() for size in sizes], rel=0.1)
    zero, huge = drawn.p_values(np.array([0, 3.0]))
    assert zero == 1 and shares.min() <= huge == drawn.least_p_value < 1.3 * shares.min()
    assert NullDistribution.of(effects[:0], shares[:0]).p_values(sizes).tolist() == [1] * 4


def test_every_bundled_head_has_its_own_draw():
    assert max(model.card.random_effects.least_p_value for model in tfscan.bundled_models()) <= 1e-5


@pytest.mark.parametrize("peaks", [None, EXAMPLE_DNASE])
def test_without_a_stored_draw_the_genome_gives_one_and_it_is_kept(peaks, cnn, random, caplog, monkeypatch):
    model, changes = cnn if peaks else changed(cnn, random_effects=None), random_changes(6000, random)
    with caplog.at_level(logging.INFO, "tfscan"):
        first = tfscan.variants(changes, [model], EXAMPLE, open_chromatin=peaks).to_frame()
    assert "Scoring random changes" in caplog.text
    for level in (0.5, 0.05, 0.01):
        assert (first.p_value < level).mean() == pytest.approx(level, abs=4 * np.sqrt(level / 6000))
    assert peaks or first.p_value.min() >= 1 / 20_000
    monkeypatch.setattr(background, "draw_effects", None)
    assert tfscan.variants(changes, [model], EXAMPLE, open_chromatin=peaks).to_frame().equals(first)


def test_a_small_genome_allows_no_p_value_below_its_changes(cnn, genome, caplog):
    model, possible = changed(cnn, random_effects=None), 3 * (len(ONE_SITE) - 290)
    (row,) = tfscan.variants(f"chr1:{SITE_CORE}:C:T", [model], genome)
    assert 1 / possible <= row.p_value < 50 / possible
    assert not list(tfscan.variants(f"chr1:{SITE_CORE}:C:T", [model], genome, max_p=1e-5))
    assert "No variant can pass --max-p 1e-05 for CTCF" in caplog.text


def test_max_p_keeps_just_the_rows_that_reach_it(random):
    models, changes = tfscan.bundled_models("kmer-cnn", "CTCF,SPI1,MAX"), random_changes(500, random)
    changes["alt"][3] = "<DEL>"
    every, kept = list(tfscan.variants(changes, models, EXAMPLE)), tfscan.variants(changes, models, EXAMPLE, max_p=0.05)
    assert list(kept) == [row for row in every if row.status == "ok" and row.p_value <= 0.05] != []
    assert kept.statuses == {"ok": 499, "symbolic": 1}
    assert list(tfscan.variants(changes, models[1:2], EXAMPLE)) == every[1::3]
    with pytest.raises(UsageError, match="--max-p"):
        tfscan.variants(changes, models, EXAMPLE, max_p=0)


def test_with_max_p_a_vcf_keeps_its_records_and_gets_only_the_factors_that_reach_it(genome, tmp_path):
    (tmp_path / "v.vcf").write_text(vcf_text(("chr1", SITE_CORE, "C", "C,T"), ("chr1", SITE_CORE, "C", "C")))
    options = ["--genome", genome, "--tf=CTCF,GATA1", "--arch=kmer-cnn", "--max-p=1e-3"]
    header, row = (line.split("\t") for line in run("variants", tmp_path / "v.vcf", *options).stdout.splitlines())
    *_, first, second = run("variants", tmp_path / "v.vcf", *options, "--out=-").stdout.splitlines()
    assert header[-2:] == ["effect", "p_value"] and "GATA1" not in first and second.endswith("\tTFSCAN_STATUS=ok")
    assert first.endswith(f"TFSCAN_CTCF_EFFECT=.,{row[-2]};TFSCAN_CTCF_P=.,{row[-1]}")


@pytest.mark.slow
def test_train_keeps_a_draw_from_its_validation_dna(planted, tmp_path):
    split = {"valid_chrom": ["chr1"], "test_chrom": ["chr3"]}
    genome, peaks = planted[0].read_text(), planted[1].read_text()
    (tmp_path / "g.fa").write_text(genome + genome.replace(">chr", ">copy").split(">copy2")[0])
    (tmp_path / "p.bed").write_text(peaks + peaks.replace("chr1", "copy1"))
    tfscan.train(
        "T", tmp_path / "m", genome=tmp_path / "g.fa", peaks=tmp_path / "p.bed", arch="kmer-cnn", steps=100, **split
    )
    drawn = tfscan.load_model(tmp_path / "m").card.random_effects
    assert drawn.changes == 200_000 and drawn.least_p_value < 1e-5 and drawn.sizes == sorted(drawn.sizes)
