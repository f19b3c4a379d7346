import json

import numpy as np
import pytest
from helpers import EXAMPLE, example_sequence, other_strand, read_sites, write_fasta

import tfscan
from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.pwm import jaspar
from tfscan.pwm.matrix import tail_pvalues


def scanned(genome, model, out, **options):
    (result,) = tfscan.scan([genome], [model], out=out, motif_sites=True, tracks=False, force=True, **options)
    return result, read_sites(result.files["bed"]), read_sites(result.files["motifs.bed"])


def every_match(pwm, limit):
    """In the example: the start, strand, p-value and bases of each."""
    sequence, width, found = example_sequence().upper(), len(pwm), []
    words = np.lib.stride_tricks.sliding_window_view(dna.encode(sequence.encode()), width)
    for strand, steps, read in (("+", pwm.steps, str), ("-", pwm.steps[::-1, ::-1], other_strand)):
        pvalues = tail_pvalues(pwm.steps)[pwm.best_score - steps[np.arange(width), words].sum(axis=1)]
        found += [(at, strand, pvalues[at], read(sequence[at : at + width])) for at in np.flatnonzero(pvalues <= limit)]
    return sorted(found)


def in_reach(matches, site, stride):
    first, last = int(site[1]) + stride // 2, int(site[2]) - stride + stride // 2
    return [match for match in matches if first - 50 <= match[0] + len(match[3]) / 2 <= last + 50]


def rows_of(matches_by_site):
    """Each match once, with its first site."""
    rows = {}
    for site, matches in matches_by_site:
        for start, strand, pvalue, bases in matches:
            row = [site[0], str(start), str(start + len(bases)), *site[3:5], strand, f"{pvalue:.3g}", bases]
            rows.setdefault((start, strand), row)
    return list(rows.values())


@pytest.mark.parametrize(("factor", "stride", "least"), [("CTCF", 50, 0.02), ("CTCF", 7, 0.02), ("STAT3", 50, 0.003)])
def test_each_site_of_a_head_gets_the_best_match_of_the_factors_own_motif(factor, stride, least, tmp_path):
    model = tfscan.bundled_model(factor, "kmer-cnn")
    result, sites, rows = scanned(EXAMPLE, model, tmp_path, stride=stride, min_probability=least)
    matches = every_match(model.own_motif.pwm, 2e-4)
    best = [sorted(in_reach(matches, site, stride), key=lambda match: (match[2], match[1]))[:1] for site in sites]
    assert rows == rows_of(zip(sites, best, strict=True)) == sorted(rows, key=lambda row: int(row[1]))
    assert len(rows) > 5 and result.sites_without_motif == best.count([]) > 0
    assert json.loads(result.files["json"].read_text())["counts"]["sites_without_motif"] == result.sites_without_motif


@pytest.mark.parametrize("score", ["alone", "joined"])
def test_each_site_of_a_matrix_gets_all_its_matches(score, tmp_path):
    (model,) = tfscan.matrix_models("SP1", score)
    _, sites, rows = scanned(EXAMPLE, model, tmp_path)
    matches = every_match(model.own_motif.pwm, 2e-4)
    assert rows == rows_of((site, in_reach(matches, site, 50)) for site in sites) and len(rows) > 1.3 * len(sites)


@pytest.mark.parametrize(("matrix", "match_p"), [("MA0139.2", 1e-4), ("NRF1", 1e-3), ("ESR1", 2e-5), ("MA1930", 1e-4)])
@pytest.mark.parametrize("stride", [50, 100, 9])
def test_with_match_p_a_lone_matrix_lists_the_matches_of_the_whole_genome(matrix, match_p, stride, tmp_path):
    (model,) = tfscan.matrix_models(matrix)
    result, _, rows = scanned(EXAMPLE, model, tmp_path, match_p=match_p, stride=stride)
    found = [(int(row[1]), row[5]) for row in rows]
    expected = {match[:2] for match in every_match(model.own_motif.pwm, match_p)}
    assert found == sorted(set(found)) and set(found) <= expected and len(found) > 0.99 * len(expected) > 10
    assert len(rows[0][7]) == len(jaspar.by_id(model.card.matrix.id).counts)
    assert result.sites_without_motif < 0.2 * result.sites


def test_a_palindromes_bases_are_found_too(tmp_path):
    model, sequence = tfscan.bundled_model("USF2", "kmer-cnn"), example_sequence()
    genome = write_fasta(tmp_path / "g.fa", {"a": f"{sequence[:1003]}GGTCACGTGACC{sequence[1003:2000]}"})
    _, sites, matches = scanned(genome, model, tmp_path, min_probability=0.05)
    assert [row[1:3] + row[7:] for row in matches] == [["1004", "1014", "GTCACGTGAC"]]
    assert {row[5] for row in sites} == {"."}


def test_a_later_scan_removes_them_and_a_model_without_a_motif_is_refused(cnn, tmp_path):
    result, _, _ = scanned(EXAMPLE, cnn, tmp_path)
    tfscan.scan([EXAMPLE], [cnn], out=tmp_path, force=True)
    assert not result.files["motifs.bed"].exists()
    with pytest.raises(TfscanError, match="needs each factor's own motif"):
        scanned(EXAMPLE, tfscan.bundled_model("SIX5"), tmp_path)
