from collections import Counter

import numpy as np
import pytest
from helpers import example_sequence, run

import tfscan
from tfscan import dna, spans
from tfscan.datasets.from_peaks import matched_examples
from tfscan.engines.engine import score_rows
from tfscan.engines.hardware import Hardware
from tfscan.formats.genome import Genome
from tfscan.formats.motifs import jaspar_motifs
from tfscan.formats.peaks import read_peaks
from tfscan.metrics.figures import auroc
from tfscan.models.library import BUNDLED_ARCHITECTURES, FACTORS
from tfscan.scoring.scorer import Scorer


def test_every_factor_has_a_card_for_each_architecture_that_never_saw_chr21():
    cards = [model.card for model in tfscan.bundled_models()]
    assert [(card.factor, card.architecture) for card in cards] == [
        (factor, arch) for factor in FACTORS for arch in BUNDLED_ARCHITECTURES
    ]
    for card in cards:
        assert (card.data.cell_type, card.data.assembly) == ("GM12878", "hg19")
        assert (list(card.split.validation.territory), list(card.split.test.territory)) == (["chr20"], ["chr21"])
        assert not card.split.training.territory.keys() & {"chr20", "chr21"}
        assert len(card.metrics.baselines) == 2 and 0 < card.share_seen() < 1


@pytest.mark.parametrize(("name", "factor"), [("PU.1", "SPI1"), ("pu1", "SPI1"), ("NRSF", "REST"), ("Egr-1", "EGR1")])
def test_common_names_find_their_factor(name, factor):
    assert tfscan.bundled_model(name).card.factor == factor


def test_the_list_sets_each_model_beside_its_baselines():
    rows = {line.split()[0]: line.split()[1:] for line in run("models").stdout.splitlines()}
    metrics = [tfscan.bundled_model("REST", arch).card.metrics for arch in BUNDLED_ARCHITECTURES]
    shares = [*(each.test.chromosome_wide.auprc for each in metrics), *metrics[0].baselines.values()]
    assert rows["REST"][:5] == [f"{share:.3f}" for share in shares]
    assert rows["REST"][-1] == "NRSF" and rows.keys() >= FACTORS.keys()


def logits_of(factor, arch):
    return Scorer([tfscan.bundled_model(factor, arch)], Hardware("cpu", 1)).alone()


@pytest.mark.parametrize("factor", FACTORS)
def test_each_model_prefers_its_factors_consensus_to_the_same_bases_shuffled(factor, random):
    consensus = jaspar_motifs(factor)[0].counts.argmax(axis=1)
    planted, shuffled = (dna.encode(example_sequence()[:40_000].encode()).reshape(-1, 200).copy() for _ in range(2))
    planted[:, 90 : 90 + len(consensus)] = consensus
    shuffled[:, 90 : 90 + len(consensus)] = [random.permutation(consensus) for _ in shuffled]
    for arch in BUNDLED_ARCHITECTURES:
        logits = logits_of(factor, arch)
        assert np.mean(score_rows(logits, planted) - score_rows(logits, shuffled)) > 1


@pytest.mark.parametrize("factor", FACTORS)
def test_each_model_is_as_good_on_real_peaks_as_its_card_says(factor, data, random):
    with Genome(data / "hg19" / "chr21.fa.gz") as genome:
        peaks, _ = read_peaks(data / "hg19" / "peaks" / f"{factor}.narrowPeak.gz", genome)
        examples = matched_examples(genome, peaks, {"chr21": spans.single(0, 48_000_000)}, Counter(), random)
    for arch in BUNDLED_ARCHITECTURES:
        metrics = tfscan.bundled_model(factor, arch).card.metrics
        assert auroc(examples.scored(logits_of(factor, arch))) > max(metrics.test.matched.auroc - 0.05, 0.7)
        assert metrics.test.chromosome_wide.auprc > max(metrics.baselines.values())
