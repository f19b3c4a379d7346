import numpy as np
import pytest
from helpers import ONE_SITE, defined_logits, example_sequence, other_strand, run, write_fasta

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.engines.cpu.shared import SharedCpuEngine
from tfscan.interpret.flanks import NEUTRAL

PROBE = ONE_SITE[980:1040]
LEFT, RIGHT = example_sequence()[5000:5400].upper(), example_sequence()[9000:9400].upper()


def best_mean(model, sequence, vectors):
    """Its start and logit."""
    vectors = [*vectors, *((other_strand(right), other_strand(left)) for left, right in vectors)]
    centres = [len(sequence) * sixteenths // 16 for sixteenths in (1, 3, 5, 7)]
    starts = [centre - 100 for centre in (*centres, *(len(sequence) - each for each in reversed(centres)))]
    means = [
        defined_logits(model, [(left + sequence + right)[150 + start :][:200] for left, right in vectors]).mean()
        for start in starts
    ]
    return starts[np.argmax(means)], max(means)


@pytest.mark.parametrize("sequence", [PROBE, ONE_SITE[1000:1020], ONE_SITE[920:1100]])
def test_a_short_sequence_gets_its_best_mean_in_the_neutral_flanks(sequence, each_ctcf):
    (row,) = tfscan.predict(sequence, [each_ctcf])
    vectors = [(each[:150].decode(), each[150:].decode()) for each in NEUTRAL]
    assert row.status == "padded"
    assert (row.start, row.logit) == pytest.approx(best_mean(each_ctcf, sequence, vectors), abs=1e-3)


def test_a_site_is_found_at_the_end_of_a_long_oligo_too(ctcf):
    oligos = [ONE_SITE[995:1185], ONE_SITE[915:1105], ONE_SITE[1100:1290]]
    at_end, centred, without = tfscan.predict(oligos, [ctcf])
    assert at_end.probability > 0.9 * centred.probability > 10 * without.probability


@pytest.mark.parametrize("length", [200, 201, 350, 900])
@pytest.mark.parametrize("batch", [32768, 64])
def test_a_site_at_either_end_of_any_length_is_reached_through_flanks(length, batch, cnn, monkeypatch):
    monkeypatch.setattr(SharedCpuEngine, "windows_per_call", batch)
    sequence = ONE_SITE[995:][:length]
    left, right = tfscan.predict([sequence, other_strand(sequence)], [cnn])
    vectors = [(each[:150].decode(), each[150:].decode()) for each in NEUTRAL]
    assert (left.start, left.logit) == pytest.approx(best_mean(cnn, sequence[:200], vectors), abs=1e-3)
    assert (left.status, right.status, right.start) == ("padded", "padded", length - 200 - left.start)
    assert left.probability > 0.5 and right.logit == pytest.approx(left.logit, abs=1e-6)


def test_a_site_away_from_the_ends_keeps_its_own_window(cnn):
    (padded,), (bare,) = (tfscan.predict(ONE_SITE[850:1150], [cnn], flanks=flanks) for flanks in (None, "none"))
    assert padded == bare and padded.status == "ok"


def test_without_flanks_only_a_records_own_windows_count(cnn):
    at_end, short = tfscan.predict([ONE_SITE[995:1195], PROBE], [cnn], flanks="none")
    assert (at_end.start, at_end.status, short.status) == (0, "ok", "too_short") and at_end.probability < 0.1


def test_an_end_gets_flanks_only_if_a_window_of_known_bases_lies_there(cnn):
    sequence = ONE_SITE[995:1395]
    near, far = tfscan.predict([f"{sequence[:at]}N{sequence[at:]}" for at in (150, 250)], [cnn])
    assert near.start > 150 and near.probability < 0.1 and far.start < 0 and far.probability > 0.5


@pytest.mark.parametrize("flanks", [None, "ACGGT" * 3 + "N" + "TTGCA" * 3, [LEFT, RIGHT]])
def test_both_strands_agree_at_any_length(flanks, ctcf):
    sequences = [ONE_SITE[1010 - length // 2 :][:length] for length in (20, 21, 60, 133, 199, 200, 301)]
    forward, reverse = (
        [row.logit for row in tfscan.predict(each, [ctcf], flanks=flanks)]
        for each in (sequences, list(map(other_strand, sequences)))
    )
    assert forward == pytest.approx(reverse, abs=1e-6) and len(set(forward)) == 7


def test_a_vector_is_one_record_with_an_n_or_two(cnn, tmp_path):
    expected = best_mean(cnn, PROBE, [(LEFT[-150:], RIGHT[:150])])
    for records in ({"v": f"{LEFT}NNN{RIGHT.lower()}"}, {"a": LEFT, "b": RIGHT}, {"right": RIGHT, "left": LEFT}):
        vector = write_fasta(tmp_path / "v.fa", records)
        done = run("predict", "-", "--tf=CTCF", "--arch=kmer-cnn", "--flanks", vector, input=f">a\n{PROBE}\n")
        *_, start, _, logit, status = done.stdout.split()
        assert status == "padded" and (int(start), float(logit)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("flanks", [[LEFT], [LEFT, RIGHT, LEFT], [f"{LEFT}N{RIGHT}N{LEFT}"], [f"{LEFT}RN{RIGHT}"]])
def test_an_unclear_vector_is_refused(flanks, cnn):
    with pytest.raises(TfscanError, match="with an N where the sequences go"):
        next(tfscan.predict(PROBE, [cnn], flanks=flanks))


def test_explain_finds_the_motif_of_a_probe_on_either_strand(cnn):
    table = tfscan.explain(cnn, sequences={"a": PROBE, "b": other_strand(PROBE)}, pictures=1, out=None).to_frame()
    forward, reverse = (table[table.name == name].importance.to_numpy() for name in "ab")
    assert forward == pytest.approx(reverse[::-1], abs=2e-4) and len(forward) == 60
    assert 20 <= forward.argmax() < 39 and table.probability.notna().all()
