import json

import numpy as np
import pytest
from helpers import (
    EXAMPLE,
    EXAMPLE_DNASE,
    ONE_SITE,
    best_match_pvalues,
    defined_logits,
    example_sequence,
    read_sites,
    read_track,
    run,
)

import tfscan
from tfscan.core import dna
from tfscan.core.errors import TfscanError, UsageError
from tfscan.engines.choice import open_engine, open_torch_engine
from tfscan.engines.hardware import Hardware
from tfscan.scoring.match_rules import with_match_rules
from tfscan.scoring.scorer import Scorer

REGION = "chr21_excerpt:20001-120000"


@pytest.mark.parametrize("options", [{}, {"open_chromatin": EXAMPLE_DNASE, "match_p": 1e-3}, {"stride": 33}])
def test_a_window_without_a_match_gets_0_and_the_others_stay_as_they_are(options):
    models = tfscan.bundled_models(tf="CTCF,STAT3,MAX") + tfscan.matrix_models("SOX2")
    models += tfscan.matrix_models("TP53", "joined")
    plain, direct = (tfscan.track(REGION, models, EXAMPLE, direct=direct, **options) for direct in (False, True))
    windows = dna.windows(dna.encode(example_sequence().encode()), (plain.start + plain.end) // 2 - 100)
    for model, before, after in zip(models, plain.values.T, direct.values.T, strict=True):
        pwm = model.own_motif.pwm
        has_match = best_match_pvalues(pwm, windows) <= max(options.get("match_p", 2e-4), pwm.tail[0])
        assert 10 < has_match.sum() < len(windows) / 2 and before.min() > 0
        assert after.tolist() == np.where(has_match, before, 0).tolist()


def test_a_scan_has_the_same_sites_with_and_without_tracks_and_each_has_a_match(tmp_path):
    options = ["--tf=STAT3,CTCF", "--direct", "--motif-sites", "--min-probability=0.003"]
    run("scan", EXAMPLE, *options, "--out", tmp_path / "a")
    run("scan", EXAMPLE, *options, "--out", tmp_path / "b", "--no-tracks")
    for factor in ("STAT3", "CTCF"):
        sites, matches = (read_sites(tmp_path / "a" / f"{factor}.{kind}") for kind in ("bed", "motifs.bed"))
        assert sites == read_sites(tmp_path / "b" / f"{factor}.bed") and len(sites) == len(matches) > 3
        values = np.array(list(read_track(tmp_path / "a" / f"{factor}.bw").values()))
        assert len(values) == 9996 and 0.8 < (values == 0).mean() < 1
    assert json.loads((tmp_path / "a" / "STAT3.json").read_text())["options"]["direct"]


@pytest.mark.parametrize("opener", [open_engine, open_torch_engine])
def test_every_engine_copes_with_few_matches_or_none(opener, ctcf):
    (direct,), bases = with_match_rules([ctcf], True, None), dna.encode(ONE_SITE.encode())
    scorer = Scorer([direct], Hardware("cpu", 1), opener)
    assert scorer.logits(bases, np.array([600])).tolist() == [[-np.inf]]
    expected = [-np.inf, defined_logits(ctcf, [ONE_SITE[910:1110]])[0]]
    np.testing.assert_allclose(scorer.logits(bases, np.array([600, 910]))[0], expected, atol=1e-3)


def test_annotate_gives_each_peak_its_best_direct_bin(cnn):
    annotation = tfscan.annotate(EXAMPLE_DNASE, [cnn], EXAMPLE, direct=True)
    track = tfscan.track("chr21_excerpt", [cnn], EXAMPLE, direct=True)
    peaks = zip(annotation.start, annotation.end, strict=True)
    expected = [track.values[(track.end > start) & (track.start < end)].max() for start, end in peaks]
    assert annotation.values[:, 0].tolist() == expected and min(expected) == 0 and max(expected) > 0.5
    calls = tfscan.annotate(EXAMPLE_DNASE, [cnn], EXAMPLE, direct=True, calls=True, min_probability=0)
    assert calls.values[:, 0].tolist() == [value > 0 for value in expected]


def test_a_head_without_a_motif_is_refused_or_under_all_left_out(caplog):
    with pytest.raises(TfscanError, match=r"--direct needs each factor's own motif.* SIX5"):
        tfscan.annotate(EXAMPLE_DNASE, tfscan.bundled_models(tf="all,SIX5"), EXAMPLE, direct=True)
    annotation = tfscan.annotate(EXAMPLE_DNASE, tfscan.bundled_models("kmer-cnn", "all"), EXAMPLE, direct=True)
    assert len(annotation.factors) == 122 and "--direct leaves out E2F5, SIX5" in caplog.text


@pytest.mark.parametrize(("match_p", "cause"), [(0, "above 0"), (0.01, "at most 0.001"), (1e-4, "goes with --direct")])
def test_a_match_p_that_is_out_of_range_or_would_do_nothing_is_refused(match_p, cause, cnn):
    with pytest.raises(UsageError, match=cause):
        tfscan.annotate(EXAMPLE_DNASE, [cnn], EXAMPLE, match_p=match_p)
