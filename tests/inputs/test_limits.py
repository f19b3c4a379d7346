"""Files past each limit are refused, in a process that has far less memory than they would take."""

import gzip
import resource
import sys

import pytest
import torch
from helpers import EXAMPLE, run, with_contents

from tfscan.core.errors import TfscanError
from tfscan.genome import fasta
from tfscan.inputs import files

MEGABYTE = 1 << 20
VCF = b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
SCAN = ["scan", "--tf=CTCF", "--arch=kmer-cnn", "--threads=1"]


def endless(start, piece):
    """Small on disk, and a gigabyte unpacked."""
    return gzip.compress(start) + gzip.compress(piece * (MEGABYTE // len(piece))) * 1024


def many_records():
    return gzip.compress(b"".join(b">%d\nA\n" % number for number in range(100_000)), 1) * 100


def refusal(*arguments, folder, megabytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MEGABYTE,) * 2)

    return run(*arguments, status=1, cwd=folder, preexec_fn=cap, env={"OPENBLAS_NUM_THREADS": "1"}).stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (lambda: endless(b">", b"x"), [*SCAN, "big"], "a header of over 1,048,576 bytes"),
        (lambda: b">" + b"x" * 4097 + b"\nA\n", [*SCAN, "big"], "line 1: a name of over 4,096 bytes"),
        (many_records, [*SCAN, "big"], "over 5,000,000 records"),
        (lambda: endless(b"\n", b"x"), [*SCAN, EXAMPLE, "--regions=big"], "line 2: over 1,048,576 bytes"),
        (lambda: endless(b"", b"chr1\t500\t9000\n"), [*SCAN, EXAMPLE, "--regions=big"], "over 10,000,000 lines"),
        (lambda: endless(VCF, b"x"), ["variants", "big", "--tf=CTCF", "--genome", EXAMPLE], "line 3: over 67,108,864"),
        (lambda: endless(b">a\n", b"A"), ["explain", "--tf=CTCF", "--sequences=big"], "a has over 10,000 bases"),
        pytest.param(
            lambda: endless(b">a\n", b"A"),
            ["train", "--tf=X", "--out=m", "--positives=big"],
            "over 1,000,000 bases",
            marks=pytest.mark.skipif(bool(torch.version.cuda), reason="a CUDA build of torch alone fills the cap"),
        ),
        (
            lambda: endless(b"", b"A" * 60 + b"\n"),
            ["motifs", EXAMPLE, "--genome", EXAMPLE, "--motifs=big"],
            "limit for",
        ),
    ],
)
def test_a_file_past_a_limit_is_refused(content, arguments, cause, tmp_path):
    (tmp_path / "big").write_bytes(content())
    assert cause in refusal(*arguments, folder=tmp_path, megabytes=800)


@pytest.mark.parametrize(
    "sizes",
    [{"filters": [10**9] * 3}, {"k": 31}, {"embedding": 10**12}, {"filters": [8] * 1025, "kernels": [1] * 1025}],
)
def test_a_card_that_claims_too_much_is_refused(sizes, ctcf, tmp_path):
    (tmp_path / "m").write_bytes(with_contents(ctcf, lambda listed: listed["networks"][1].update(sizes=sizes)))
    assert "its card is invalid" in refusal("models", "--model=m", folder=tmp_path, megabytes=300)


def test_a_file_at_a_limit_is_read(tmp_path, monkeypatch):
    path = tmp_path / "file"
    monkeypatch.setattr(fasta, "MOST_RECORDS", 200)
    path.write_text(">a\nAC\n" * 200)
    assert len(list(fasta.read_records(path, 2, ""))) == 200
    assert "".join(files.read_lines(path, files.TextLimit("", 400, 1200))) == path.read_text()
    path.write_text(">a\nAC\n" * 201)
    with pytest.raises(TfscanError, match="over 200 records"):
        list(fasta.read_records(path, 2, ""))
    for limit in (files.TextLimit("", 400, 9999), files.TextLimit("", 9999, 1200)):
        with pytest.raises(TfscanError, match="the limit"):
            list(files.read_lines(path, limit))
