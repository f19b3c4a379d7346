import pytest
from helpers import defined_logits, example_sequence, logit, other_strand, run, write_fasta

import tfscan
from tfscan.engines.cpu.deepd2v import DeepD2VCpuEngine
from tfscan.engines.cpu.kmer_cnn import KmerCnnCpuEngine


@pytest.mark.parametrize("batch", [4096, 37, 1])
def test_each_record_gets_its_best_window_or_a_status(batch, each_ctcf, device, tmp_path, monkeypatch):
    for engine in (DeepD2VCpuEngine, KmerCnnCpuEngine):
        monkeypatch.setattr(engine, "windows_per_call", batch)
    real = example_sequence()
    records = {
        "exact": real[:200],
        "short": real[:19],
        "short_with_n": real[:50] + "N",
        "long": real[1000:1400],
        "empty": "",
        "other": other_strand(real[1000:1400]),
        "broken": real[:199] + "N" + real[:199],
        "after_n": "ACN" + real[:200],
    }
    fasta = write_fasta(tmp_path / "s.fa", records)
    rows = {row.name: row for row in tfscan.predict(fasta, [each_ctcf], flanks="none", device=device)}
    assert list(rows) == list(records)
    every = defined_logits(each_ctcf, [records["long"][start : start + 200] for start in range(201)])
    exact = defined_logits(each_ctcf, [records["exact"]])[0]
    for name, start, expected in [
        ("exact", 0, exact),
        ("after_n", 3, exact),
        ("long", every.argmax(), every.max()),
        ("other", 200 - every.argmax(), every.max()),
    ]:
        row = rows[name]
        assert (row.tf, row.start, row.status) == ("CTCF", start, "ok")
        assert [row.logit, logit(row.probability)] == pytest.approx([expected] * 2, abs=1e-3)
    for name, status in {
        "short": "too_short",
        "short_with_n": "too_short",
        "empty": "too_short",
        "broken": "unknown_bases",
    }.items():
        assert rows[name][2:] == (None, None, None, status)


def test_a_record_that_flanks_cannot_help_has_its_status(cnn):
    real = example_sequence()
    rows = tfscan.predict([real[:19], f"{real[:50]}N", f"{real[:199]}N{real[:199]}", ""], [cnn])
    assert [row.status for row in rows] == ["too_short", "unknown_bases", "unknown_bases", "too_short"]


def test_records_of_one_name_keep_their_own_rows(ctcf, tmp_path):
    (tmp_path / "s.fa").write_text(f">a\n{'ACGT' * 50}\n>a\nACGT\n")
    assert [row.status for row in tfscan.predict(tmp_path / "s.fa", [ctcf], flanks="none")] == ["ok", "too_short"]


def test_scoring_nothing_is_a_failure_that_still_gives_each_status():
    done = run("predict", "-", "--tf=CTCF", "--arch=kmer-cnn", input=">a\nACGT\n", status=1)
    assert done.stdout.endswith("\ttoo_short\n") and "Nothing in /dev/stdin can be scored" in done.stderr
