import json

import numpy as np
import pytest
from helpers import EXAMPLE, changed, example_sequence, other_strand, read_sites, write_fasta

import tfscan
from tfscan.errors import TfscanError
from tfscan.words.matrices import log_odds_steps


def scanned(genome, model, out, **options):
    (result,) = tfscan.scan([genome], [model], out=out, motif_sites=True, tracks=False, force=True, **options)
    return result, read_sites(result.files["bed"]), read_sites(result.files["motifs.bed"])


@pytest.mark.parametrize("stride", [50, 7])
def test_each_site_gets_its_best_match_if_that_is_clear(cnn, stride, tmp_path):
    result, sites, matches = scanned(EXAMPLE, cnn, tmp_path, stride=stride, min_probability=0.02)
    motif, sequence, expected = cnn.card.learned_motif, example_sequence().upper(), []
    steps, width = log_odds_steps(np.array(motif.counts)), len(motif.counts)

    def score(start, strand):
        letters = sequence[start : start + width]
        return sum(
            row["ACGT".index(base)]
            for row, base in zip(steps, letters if strand == "+" else other_strand(letters), strict=True)
        )

    for record, start, end, name, value, *_ in sites:
        middles = range(int(start) - stride // 2, int(end) + stride - stride // 2)
        first, strand = max(((at - width // 2, way) for way in "+-" for at in middles), key=lambda each: score(*each))
        if score(first, strand) >= motif.threshold:
            expected.append([record, str(first), str(first + width), name, value, strand])
    assert matches == expected == sorted(matches, key=lambda row: int(row[1]))
    assert result.sites_without_motif == len(sites) - len(matches) > 0
    assert json.loads(result.files["json"].read_text())["counts"]["sites_without_motif"] == result.sites_without_motif


def test_a_palindromes_bases_are_found_too(tmp_path):
    model, sequence = tfscan.bundled_model("NRF1", "kmer-cnn"), example_sequence()
    consensus = model.card.learned_motif.consensus.upper()
    genome = write_fasta(tmp_path / "g.fa", {"a": sequence[:1003] + consensus + sequence[1003:2000]})
    _, sites, matches = scanned(genome, model, tmp_path, min_probability=0.01)
    assert [row[1:3] + row[5:] for row in matches] == [["1003", str(1003 + len(consensus)), "+"]]
    assert {row[5] for row in sites} == {"."}


def test_a_later_scan_removes_them_and_a_model_without_a_motif_is_refused(cnn, tmp_path):
    result, _, _ = scanned(EXAMPLE, cnn, tmp_path)
    tfscan.scan([EXAMPLE], [cnn], out=tmp_path, force=True)
    assert not result.files["motifs.bed"].exists()
    with pytest.raises(TfscanError, match="needs a learned motif"):
        scanned(EXAMPLE, changed(cnn, learned_motif=None), tmp_path)
