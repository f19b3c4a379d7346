import json
import logging
import re

import numpy as np
import pytest
from helpers import (
    EXAMPLE,
    EXAMPLE_DNASE,
    assert_matches_definition,
    best_match_pvalues,
    example_sequence,
    jaspar_text,
    other_strand,
    read_sites,
)
from typer.testing import CliRunner

import tfscan
from tfscan.cli.main import app
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.engines.choice import open_engine
from tfscan.engines.hardware import Hardware
from tfscan.matrix_heads import choice
from tfscan.matrix_heads import heads as matrix_heads
from tfscan.matrix_heads.calibration import PRIOR, bundled_fit
from tfscan.matrix_heads.network import chance_bits
from tfscan.models.library import LIBRARY, library_network
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.pwm.matrix import Pwm, log_odds
from tfscan.pwm.similarity import similarity
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.training.multitask.screens import unscreened

CPU = Hardware("cpu", 1)
BASES = dna.encode(example_sequence().encode())
GRID = np.arange(0, len(BASES) - 199, 50)


def scores(models, bases=BASES, starts=GRID):
    return Scorer(models, CPU).scores(bases, starts)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_fit_is_of_this_library_and_follows_a_richer_matrix_more_closely():
    fit = bundled_fit()
    assert fit.library_sha256 == library_network().sha256, "run benchmarks/matrix_join.py"
    assert fit.join.weight(8) < fit.join.weight(14) < fit.join.weight(20)


def test_alone_the_score_is_the_best_match_near_the_middle():
    counts = jaspar_motifs("MA0139.1")[0].counts
    odds, chance = log_odds(counts), chance_bits(Pwm(counts))
    windows = np.lib.stride_tricks.sliding_window_view(dna.windows(BASES, GRID[:3000]), len(odds), axis=1)
    expected = np.zeros(len(windows))
    for strand, first in ((odds, 3), (odds[::-1, ::-1], 4)):  # 19 positions lie unevenly in a filter of 24
        pools = strand[np.arange(len(odds)), windows[:, first : first + 175]].sum(axis=2).reshape(-1, 7, 25).max(axis=2)
        expected = np.maximum(expected, ((pools - chance) * [0.5, 1, 1, 1, 1, 1, 0.5]).max(axis=1))
    assert expected.max() > 15
    np.testing.assert_allclose(scores(tfscan.matrix_models("MA0139.1", "alone"))[0, :3000], expected, atol=0.3)


@pytest.mark.parametrize(
    ("matrices", "score"), [("MA0139.1,TP53", "joined"), ("MA0139.1,TP53", "alone"), ("MA1930", "alone")]
)
def test_the_kernel_matches_the_definition_in_bytes(matrices, score):
    (network,) = tfscan.matrix_models(matrices, score)[0].networks
    engine = open_engine(network.sizes, network.weights, CPU)
    ranked = GRID[engine.scores(BASES, GRID)[0].argsort()]
    assert engine._network.first.tables.dtype == np.uint8
    assert_matches_definition(engine, network.sizes, network.weights, BASES, np.r_[ranked[::500], ranked[-300::10]])


def test_joined_the_score_adds_the_other_factors_heads_at_a_match_and_never_its_own():
    (joined,), gata1 = tfscan.matrix_models("MA0035.4", "joined"), tfscan.bundled_model("GATA1").card
    others = [each.card for each in tfscan.bundled_models("kmer-cnn")]
    others = [card for card in others if card.factor not in ("GATA1", *gata1.relatives)]
    assert joined.card.matrix.general_heads == len(others) < 123 and "GATA2" in gata1.relatives
    library, pwm, starts = library_network().only([card.output for card in others]), joined.own_motif.pwm, GRID[:3000]
    heads = open_engine(library.sizes, unscreened(library.weights), CPU).scores(BASES, starts)
    weights = np.exp([8 * similarity(pwm.counts, card.learned_motif.pwm.counts) for card in others])
    pvalues = best_match_pvalues(pwm, dna.windows(BASES, starts))
    expected = np.average(heads, 0, weights) - bundled_fit().join.weight(pwm.information) * np.log10(pvalues)
    assert 30 < (pvalues <= 2e-4).sum() < 300
    np.testing.assert_allclose(
        scores([joined], starts=starts)[0], np.where(pvalues <= 2e-4, expected, -np.inf), atol=0.01
    )


@pytest.mark.parametrize("options", [{}, {"min_probability": 0}, {"open_chromatin": EXAMPLE_DNASE}, {"stride": 7}])
def test_joined_no_option_makes_a_site_without_a_match(options, tmp_path):
    models = tfscan.matrix_models("SOX2,GRHL2,SP1", "joined")
    results = tfscan.scan([EXAMPLE], models, out=tmp_path, motif_sites=True, tracks=False, **options)
    assert sum(each.sites for each in results) > 5 and [each.sites_without_motif for each in results] == [0, 0, 0]


def test_joined_sites_are_the_same_without_tracks_even_near_the_floor(tmp_path):
    models, found = tfscan.matrix_models("SOX2", "joined"), []
    for tracks in (True, False):
        (result,) = tfscan.scan([EXAMPLE], models, out=tmp_path / str(tracks), tracks=tracks, min_probability=3e-4)
        found.append(read_sites(result.files["bed"]))
    assert found[0] == found[1] and len(found[0]) > 20


def test_joined_a_variant_far_from_any_match_has_no_effect_even_if_it_breaks_a_site():
    models = tfscan.matrix_models("CTCF,TP53", "joined")
    own, other = tfscan.variants("chr21_excerpt:67196:C:T", models, EXAMPLE)
    assert own.effect < -0.1 and (other.effect, other.delta_logit, other.p_value) == (0, 0, 1)


@pytest.mark.parametrize(
    ("identifier", "name", "factors"),
    [("m", "FOS::JUN", "FOS JUN"), ("m", "JUND(var.2)", "JUND"), ("m", "x.CTCF", "CTCF"), ("MA0139.1", "", "CTCF")],
)
def test_a_files_matrix_leaves_out_its_factors_head_however_it_is_titled(identifier, name, factors, tmp_path):
    (tmp_path / "m").write_text(jaspar_text(identifier, name, "GATTACAG"))
    (model,) = tfscan.matrix_models(tmp_path / "m", "joined")
    cards = [each.card for each in tfscan.bundled_models(tf=factors.split())]
    assert model.card.matrix.general_heads == 124 - len(
        {name for card in cards for name in (card.factor, *card.relatives)}
    )


@pytest.mark.parametrize("score", ["joined", "alone"])
def test_a_matrix_scores_the_same_by_itself_beside_others_and_on_either_strand(score, cnn, monkeypatch):
    together = scores([*tfscan.matrix_models("SOX2,MA1930,GATA1,TP53", score), cnn])[:4]
    assert together[3].tolist() == scores(tfscan.matrix_models("TP53", score))[0].tolist()
    monkeypatch.setattr(matrix_heads, "PER_NETWORK", 2)
    mirrored = scores(tfscan.matrix_models("SOX2,MA1930,GATA1,TP53", score), dna.reverse_complement(BASES))
    assert together.tolist() == mirrored[:, ::-1].tolist()


def test_a_matrix_scores_the_same_on_whichever_strand_it_is_given_and_a_nameless_one_has_its_files_name(tmp_path):
    counts = jaspar_motifs("MA0139.1")[0].counts
    np.savetxt(tmp_path / "A.pfm", counts.T, "%d")
    np.savetxt(tmp_path / "B.pfm.gz", counts[::-1, ::-1].T, "%d")
    models = tfscan.matrix_models(f"{tmp_path / 'A.pfm'},{tmp_path / 'B.pfm.gz'}")
    assert [each.card.factor for each in models] == ["A", "B"]
    np.testing.assert_allclose(*scores(models), atol=1e-4)


def test_probabilities_average_about_the_prior():
    means = probabilities(Scorer(tfscan.matrix_models("TP53,SOX2,ESR1"), CPU).logits(BASES, GRID)).mean(1)
    assert (means > PRIOR / 3).all() and (means < 6 * PRIOR).all()  # the example is rich in promoters


@pytest.mark.parametrize(
    ("given", "found", "name"),
    [
        ("MA0106.3", "MA0106.3", "TP53"),
        ("ma0139", "MA0139.2", "CTCF"),
        ("ctcf", "MA0139.2", "ctcf"),
        ("GATA3", "MA0037.5", "GATA3"),
        ("MA0037.5", "MA0037.5", "Gata3"),
        ("JUN", "MA0489.3", "JUN"),
        ("PU.1", "MA0080.7", "Spi1"),
        ("p53", "MA0106.3", "TP53"),
        ("HNF4", "MA0114.5", "HNF4A"),
        ("REB1", "MA0363.3", "REB1"),
        ("MA0265.1", "MA0265.1", "ABF1"),
        ("UN0556", "UN0556.2", "GLI4"),
    ],
)
def test_jaspar_is_searched_by_id_and_name_and_the_matrix_is_scored_alone(given, found, name):
    (model,) = tfscan.matrix_models(given)
    record = model.card.matrix
    assert (record.id, record.source, model.card.factor, record.describe()) == (found, "JASPAR2026", name, "alone")


def test_a_group_of_jaspar_writes_tracks_only_on_request_and_head_picks_from_it(tmp_path):
    nematodes = tfscan.matrix_models("nematodes")
    assert len(nematodes) == 103 and {each.card.matrix.group for each in nematodes} == {"nematodes"}
    results = tfscan.scan([EXAMPLE], nematodes, region=["chr21_excerpt:1-5000"], out=tmp_path)
    assert {kind for result in results for kind in result.files} == {"bed", "json"}
    picked = tfscan.matrix_models("Vertebrates", head="p53,MA0035,GATA3")
    assert [(each.card.factor, each.is_one_of_all) for each in picked] == [
        ("GATA1", False),
        ("GATA3", False),
        ("TP53", False),
    ]
    with pytest.raises(TfscanError, match="named already"):
        tfscan.matrix_models("GATA3,SOX2", head="GATA3")


def test_head_picks_from_a_file_before_its_limit_and_leaves_a_model_file_its_own_names(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MOST_IN_A_RUN", 2)
    words = {"A.H12CORE.0.P.B": "GATTACAG", "B": "CCATTGTC", "C": "CCTTTGTC"}
    (tmp_path / "m").write_text("".join(jaspar_text(f"id{name[0]}", name, word) for name, word in words.items()))

    def chosen(*options):
        return [card["factor"] for card in json.loads(invoke("models", "--json", "--matrix", tmp_path / "m", *options))]

    assert chosen("--head=a,idC") == ["A.H12CORE.0.P.B", "C"]
    assert chosen("--head=B,GATA1", "--model", LIBRARY) == ["GATA1", "B"]
    with pytest.raises(TfscanError, match="pick some with --head"):
        chosen("--head=GATA1", "--model", LIBRARY)
    with pytest.raises(TfscanError, match="no matrix is named 'Z'"):
        chosen("--head=B,Z")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("NOSUCH1", "neither a file"),
        ("a'b", "neither a file"),
        (" ", "is empty"),
        ("ABF1", "several groups"),
        ("AP1", "several factors"),
        ("gata", "is a family.* GATA1"),
        ("GLI4", r"UN0556.2 \(GLI4, unvalidated\)"),
        ("TAL1", r"UN0808.1 .* MA0091.2 \(TAL1::TCF3\), MA0140.3"),
    ],
)
def test_a_matrix_that_cannot_be_told_is_refused(given, cause):
    with pytest.raises(TfscanError, match=cause):
        tfscan.matrix_models(given)


def test_a_files_matrices_get_distinct_names_and_jaspars_groups(cnn, tmp_path, caplog):
    entries = [("a", "X", "GATTACAGG"), ("b", "x", "CCATTGTC"), ("b", "x", "CCTTTGTC"), ("c", "CTCF", "CCACCAGGGGGC")]
    entries += [("MA0265.1", "yeast", "TCGTAAACGA"), ("wide", "wide", "ACGGT" * 9)]
    flat = ">flat flat\n" + "".join(f"{base} [ 5 5 5 5 5 ]\n" for base in "ACGT")
    (tmp_path / "m").write_text("".join(jaspar_text(*each) for each in entries) + flat)
    models = tfscan.matrix_models([tmp_path / "m", tmp_path / "m"], beside=[cnn])
    assert [each.card.factor for each in models] == ["X_a", "x_b", "x_b_2", "CTCF_c", "yeast", "wide"]
    assert [each.card.matrix.group for each in models] == [None] * 4 + ["fungi", None]
    assert "Leaving out flat" in caplog.text and "are read of wide" in caplog.text


@pytest.mark.parametrize("word", ["GATTACAGG", "GATTACAG", "CGTTAC"])
def test_alone_a_short_motifs_sites_are_its_perfect_matches(word, tmp_path):
    (tmp_path / "m").write_text(jaspar_text("m", "M", word))
    (result,) = tfscan.scan([EXAMPLE], tfscan.matrix_models(tmp_path / "m"), out=tmp_path, motif_sites=True)
    sequence, sites = example_sequence().upper(), read_sites(result.files["motifs.bed"])
    found = [(int(start), strand) for _, start, _, _, _, strand, _, bases in sites if bases == word]
    expected = [
        (match.start(), strand)
        for strand, letters in (("+", word), ("-", other_strand(word)))
        for match in re.finditer(f"(?={letters})", sequence)
        if 100 <= match.start() < len(sequence) - 100
    ]
    assert found == sorted(expected) and len(found) > 20
    assert len({site[3] for site in sites if site[7] == word}) == result.sites


def test_a_scan_states_the_prior_and_finds_the_bundled_heads_sites(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "tfscan"):
        invoke("scan", EXAMPLE, "--tf=CTCF", "--matrix=MA0139.1", "--matrix-score=joined", "--out", tmp_path)
    assert "rest on a prior of 0.001" in caplog.text
    record = json.loads((tmp_path / "CTCF_MA0139.1.json").read_text())["model"]
    assert (record["calibration"]["prior"], record["matrix"]["id"]) == (PRIOR, "MA0139.1")
    learned, by_matrix = (
        np.array([int(site[6]) for site in read_sites(tmp_path / f"{name}.bed")]) for name in ("CTCF", "CTCF_MA0139.1")
    )
    assert (abs(learned[:, None] - by_matrix).min(axis=1) < 100).mean() > 0.7


def test_joined_poor_and_rich_matrices_call_about_as_many_windows_as_the_prior_has_bound():
    models = tfscan.matrix_models("GATA1,SOX2,ESR1,TP53,SP1,CTCF,REST", "joined")
    called = probabilities(Scorer(models, CPU).logits(BASES, GRID)) >= [[each.card.thresholds.sites] for each in models]
    assert (called.mean(axis=1) > PRIOR / 3).all() and (called.mean(axis=1) < 10 * PRIOR).all()


def test_open_chromatin_keeps_a_matrixs_sites_to_open_dna(tmp_path):
    opened = np.array([line.split()[1:3] for line in EXAMPLE_DNASE.read_text().splitlines()], int).mean(axis=1)
    shares = []
    for cells in (None, EXAMPLE_DNASE):
        (result,) = tfscan.scan([EXAMPLE], tfscan.matrix_models("NRF1"), out=tmp_path, open_chromatin=cells, force=True)
        summits = np.array([int(site[6]) for site in read_sites(result.files["bed"])])
        shares.append((abs(summits[:, None] - opened).min(axis=1) < 200).mean())
    assert shares[0] < 0.8 and shares[1] == 1


def test_open_chromatin_makes_no_site_of_a_lone_matrix_without_a_match(tmp_path):
    options = {"open_chromatin": EXAMPLE_DNASE, "motif_sites": True, "out": tmp_path}
    results = tfscan.scan([EXAMPLE], tfscan.matrix_models("SOX2,TP53,REST,SP1"), **options)
    assert sum(each.sites for each in results) > 10 and [each.sites_without_motif for each in results] == [0] * 4


def test_precision_is_refused_and_an_unbundled_factor_is_pointed_to_its_matrix(tmp_path):
    with pytest.raises(TfscanError, match="nothing was validated"):
        tfscan.scan([EXAMPLE], tfscan.matrix_models("TP53"), precision=0.1, out=tmp_path)
    with pytest.raises(TfscanError, match=r"`--matrix TP53`.*`tfscan train`"):
        tfscan.bundled_model("TP53")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("predict {sequences}", "s\tCTCF\t"),
        ("annotate {peaks} --genome={genome} --calls", "name\tCTCF\n"),
        ("variants {gwas} --genome={genome}", "\tCTCF\t"),
        ("models", "not validated"),
        pytest.param("enrich {peaks} --genome={genome} --out={out}", "\nCTCF\tCTCF\t", marks=pytest.mark.slow),
        pytest.param("bench --json", '"matrix"', marks=pytest.mark.slow),
        pytest.param(
            "explain --genome={genome} --variant=chr21_excerpt:67196:C:T --out={out}", "", marks=pytest.mark.slow
        ),
        pytest.param(
            "evaluate --genome={genome} --peaks={peaks} --test-chrom=chr21_excerpt --out={out}",
            "matrix MA1929.1",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_every_command_takes_a_matrix(line, expected, tmp_path):
    (tmp_path / "s.fa").write_text(f">s\n{example_sequence()[:300]}\n")
    places = {"genome": EXAMPLE, "peaks": EXAMPLE_DNASE, "gwas": EXAMPLE.with_name("made_up_gwas.tsv")}
    places |= {"sequences": tmp_path / "s.fa", "out": tmp_path / "out"}
    printed = invoke(*(word.format(**places) for word in line.split()), "--matrix=MA1929.1")
    assert expected in printed and (printed or any(places["out"].glob("*.png")))
