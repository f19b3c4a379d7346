import re
from collections import Counter

import numpy as np
import pytest
from helpers import example_sequence, run, write_fasta

import tfscan
from tfscan.core import dna, spans
from tfscan.core.errors import TfscanError
from tfscan.datasets.from_peaks import matched_examples
from tfscan.engines.engine import score_rows
from tfscan.engines.hardware import Hardware
from tfscan.genome.genome import Genome
from tfscan.metrics.metrics import auroc
from tfscan.models.cautions import warn_once
from tfscan.models.library import BUNDLED_ARCHITECTURES, deepd2v_factors
from tfscan.models.names import ALSO_CALLED
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.scoring.scorer import Scorer
from tfscan.tables.intervals import read_peaks

TWELVE = deepd2v_factors()


def names(models):
    return [model.card.factor for model in models]


def test_every_factor_has_a_card_that_never_saw_chr21():
    every = tfscan.bundled_models(tf="all")
    assert len(TWELVE) == 12 and len(set(names(every))) == len(every) >= 115
    assert [model.card.factor for model in every if model.card.gate] == TWELVE
    assert (
        names(tfscan.bundled_models("kmer-cnn")) == names(every) and names(tfscan.bundled_models("deepd2v")) == TWELVE
    )
    assert ALSO_CALLED.keys() <= set(names(every))
    for card in (model.card for model in tfscan.bundled_models()):
        assert card.data.assembly == "hg19" and (card.data.cell_type == "GM12878" or card.factor not in TWELVE)
        assert (list(card.split.validation.territory), list(card.split.test.territory)) == (["chr20"], ["chr21"])
        assert not card.split.training.territory.keys() & {"chr20", "chr21"}
        assert 0 < card.share_seen() < 1


@pytest.mark.parametrize(
    ("name", "factor"),
    [("PU.1", "SPI1"), ("pu1", "SPI1"), ("NRSF", "REST"), ("Egr-1", "EGR1"), ("c-Myc", "MYC"), ("gata-1", "GATA1")],
)
def test_common_names_find_their_factor(name, factor):
    assert tfscan.bundled_model(name).card.factor == factor


def test_no_name_stands_for_two_factors():
    for model in tfscan.bundled_models(tf="all"):
        assert names(tfscan.bundled_models(tf=[model.card.factor, *model.card.also_called])) == [model.card.factor]


def test_lists_keep_their_order_and_name_each_factor_once():
    assert names(tfscan.bundled_models(tf=["YY1, pu.1", "CTCF,SPI1,"])) == ["YY1", "SPI1", "CTCF"]
    chosen = tfscan.bundled_models(tf="YY1,ALL,CTCF")
    assert [model.card.factor for model in chosen if not model.is_one_of_all] == ["YY1", "CTCF"]
    assert names(tfscan.bundled_models("deepd2v", "all")) == TWELVE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["CTFC"], r"'CTFC' \(did you mean CTCF\?"),
        (["GATA"], r"did you mean GATA1 or GATA2\?"),
        (["QQQQ"], r"'QQQQ'. `tfscan models` lists"),
        ([" , "], "name is empty"),
        (["all"], "several factors"),
        (["gata1", "deepd2v"], "No deepd2v is bundled for GATA1. Leave out --arch"),
    ],
)
def test_a_name_that_does_not_fit_gets_advice(arguments, message):
    with pytest.raises(TfscanError, match=message) as error:
        tfscan.bundled_model(*arguments)
    assert "ZNF143" not in str(error.value)


def listed(*arguments):
    lines = run("models", *arguments, env={"COLUMNS": "200"}).stdout.splitlines()
    return {line.split()[0]: line.split()[1:] for line in lines[1:] if re.match(r"\S+ +\d\.\d{3}", line)}


def test_the_list_sets_each_head_beside_its_baselines_and_marks_the_weak():
    rows, every = listed(), tfscan.bundled_models(tf="all")
    metrics = tfscan.bundled_model("REST").card.metrics
    shares = [
        metrics.test.chromosome_wide.auprc,
        metrics.baselines["matrix MA0138.2"],
        metrics.baselines["other heads"],
    ]
    assert rows["REST"] == [*(f"{share:.3f}" for share in shares), "60", "GM12878", "REST", "NRSF"]
    assert (rows["STAT3"][5:7], rows["SPI1"][5:]) == (["STAT", "AP-1"], ["PU.1", "PU.1,", "SFPI1"])
    assert [name.rstrip("!*") for name in rows] == names(every) and "FOXA1*" in rows
    assert [name.rstrip("!*") for name in rows if "!" in name] == [
        each.card.factor for each in every if each.card.is_weak
    ]
    assert "GATA2" in tfscan.bundled_model("GATA1").card.relatives
    assert [name.rstrip("!") for name in (*listed("gata"), *listed("nrs"))] == ["GATA1", "GATA2", "REST"]
    assert [name.rstrip("!*") for name in listed("oct")] == ["POU2F2"] and len(listed("AP-1")) == 8
    assert "did you mean CTCF" in run("models", "CTFC", status=1).stderr


def test_a_weak_head_is_marked_whenever_it_is_used(tmp_path):
    weak = next(model.card.factor for model in tfscan.bundled_models(tf="all") if model.card.is_weak)
    fasta = write_fasta(tmp_path / "s.fa", {"a": example_sequence()[:300]})
    assert f"{weak} has a weak head" in run("predict", fasta, "--quiet", "--tf", f"CTCF,{weak}").stderr
    under_all = run("predict", fasta, "--quiet", "--tf=all").stderr
    assert "43 of these factors have weak heads" in under_all and weak not in under_all
    assert not run("predict", fasta, "--quiet", "--tf=CTCF").stderr


def test_the_weak_heads_are_listed_once_in_a_process(caplog):
    warn_once.cache_clear()
    weak = [model.card.factor for model in tfscan.bundled_models(tf="all") if model.card.is_weak][:5]
    for _ in range(2):
        list(tfscan.predict("ACGT" * 50, tfscan.bundled_models(tf=weak)))
    assert caplog.text.count(", ".join(weak)) == 1


def logits_of(factor, arch):
    return Scorer([tfscan.bundled_model(factor, arch)], Hardware("cpu", 1)).alone()


@pytest.mark.parametrize("factor", TWELVE)
def test_each_model_prefers_its_factors_consensus_to_the_same_bases_shuffled(factor, random):
    consensus = jaspar_motifs(factor)[0].counts.argmax(axis=1)
    planted, shuffled = (dna.encode(example_sequence()[:40_000].encode()).reshape(-1, 200).copy() for _ in range(2))
    planted[:, 90 : 90 + len(consensus)] = consensus
    shuffled[:, 90 : 90 + len(consensus)] = [random.permutation(consensus) for _ in shuffled]
    for arch in BUNDLED_ARCHITECTURES:
        logits = logits_of(factor, arch)
        assert np.mean(score_rows(logits, planted) - score_rows(logits, shuffled)) > 1


@pytest.mark.parametrize("factor", TWELVE)
def test_each_model_is_as_good_on_real_peaks_as_its_card_says(factor, data, random):
    with Genome(data / "hg19" / "chr21.fa.gz") as genome:
        peaks, _ = read_peaks(data / "hg19" / "peaks" / f"{factor}.narrowPeak.gz", genome)
        examples = matched_examples(genome, peaks, {"chr21": spans.single(0, 48_000_000)}, Counter(), random)
    for arch in BUNDLED_ARCHITECTURES:
        metrics = tfscan.bundled_model(factor, arch).card.metrics
        assert auroc(examples.scored(logits_of(factor, arch))) > max(metrics.test.matched.auroc - 0.05, 0.7)
        assert metrics.test.chromosome_wide.auprc > max(
            own for name, own in metrics.baselines.items() if name != "other heads"
        )
