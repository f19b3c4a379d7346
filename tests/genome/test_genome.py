import gzip
import logging
import os
from concurrent.futures import ThreadPoolExecutor

import pysam
import pytest
from helpers import fasta_text, random_dna, write_fasta

from tfscan.core.errors import TfscanError
from tfscan.genome import fasta as twobit
from tfscan.genome.genome import Genome
from tfscan.inputs import files


def contents(path):
    with Genome(path) as genome:
        return {name: genome.letters(name, 0, length).decode() for name, length in genome.lengths.items()}


@pytest.fixture
def records(random):
    return {
        "chr2": random_dna(600, random),
        "empty": "",
        "HLA-A*01:01|κ%41": random_dna(131, random).lower() + "NRY",
        "chr1": random_dna(7, random),
    }


SAVED_AS = {  # how to get there from the clean file, and whether it then needs a copy
    "clean": (lambda text: text, False),
    "crlf": (lambda text: text.replace(b"\n", b"\r\n"), False),
    "no final newline": (lambda text: text[:-1], False),
    "description": (lambda text: text.replace(b">chr2", b">chr2 a > b\tc"), False),
    "byte-order mark": (lambda text: b"\xef\xbb\xbf" + text, False),
    "blank lines between records": (lambda text: text.replace(b">", b"\n>"), False),
    "carriage returns": (lambda text: text.replace(b"\n", b"\r"), True),
    "blank lines": (lambda text: text.replace(b"\n", b"\n\n"), True),
    "trailing spaces": (lambda text: text.replace(b"\n", b" \n"), True),
    "uneven lines": (lambda text: text[:100] + b"\n" + text[100:], True),
    "gzip": (gzip.compress, True),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_genome_as_users_save_it(form, records, tmp_path, caplog):
    change, is_copied = SAVED_AS[form]
    path = tmp_path / "genome.fa"
    path.write_bytes(change(fasta_text(records).encode()))
    with caplog.at_level(logging.INFO):
        assert contents(path) == records
        assert contents(path) == records
    assert caplog.text.count("plain copy") == is_copied
    assert list(tmp_path.iterdir()) == [path]


def test_any_line_breaks_and_block_borders_give_the_right_bases(tmp_path, random, monkeypatch):
    for trial in range(400):
        monkeypatch.setattr(files, "BLOCK", int(random.integers(3, 40)))
        sequence, width, newline = random_dna(40, random), int(random.integers(1, 45)), ["\n", "\r\n"][trial % 2]
        body = list(fasta_text({"a": sequence}, width)[3:].replace("\n", newline))
        for _ in range(random.integers(3)):
            breaks = [place for place, letter in enumerate(body) if letter in "\r\n"]
            if breaks and random.random() < 0.7:
                body.pop(random.choice(breaks))
            if random.random() < 0.7:
                body.insert(random.integers(len(body)), "\n")
        path = tmp_path / f"{trial}.fa"
        path.write_bytes(f">a{newline}{''.join(body)}\n>b\nACGT".encode())
        with Genome(path) as genome:
            assert genome.lengths == {"a": 40, "b": 4}
            for start in range(40):
                end = int(random.integers(start, 41))
                assert genome.letters("a", start, end).decode() == sequence[start:end]


def test_outside_a_record_is_unknown(tmp_path):
    with Genome(write_fasta(tmp_path / "g.fa", {"a": "ACGT", "b": "GG"})) as genome:
        assert genome.letters("a", -2, 7) == b"NNACGTNNN"
        assert genome.letters("a", 9, 11) == b"NN"


def test_neither_an_old_fai_nor_our_own_old_index_is_trusted(tmp_path):
    path = write_fasta(tmp_path / "g.fa", {"a": "AAAA", "b": "CC"})
    pysam.faidx(str(path))
    assert contents(path) == {"a": "AAAA", "b": "CC"}
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        write_fasta(path, {"a": "GG", "b": "TTTT"})
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert contents(path) == {"a": "GG", "b": "TTTT"}


def test_a_plain_file_named_gz(records, tmp_path):
    assert contents(write_fasta(tmp_path / "g.fa.gz", records)) == records


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (gzip.compress(b">a\n" + b"ACGT" * 999)[:-9], "truncated"),
        (b">a\nAC\n>b\nAC\n>a x\nAC\n", "line 5: duplicate record name 'a'"),
        (b">a\nACGT\nMKVLE\n", "line 3: 'L'.*protein"),
        (b">a\nACGU\n", "line 2.*looks like RNA"),
        (b"@read\nACGT\n+\nIIII\n", "line 1.*FASTQ"),
        (b"\nchr1\t5\t9\n", "line 2.*BED"),
        (b">a\nAC>b\nAC\n", "line 2: '>' in the middle"),
        (b">\nAC\n", "line 1.*name"),
        (">a\nAC\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_what_is_not_a_genome_is_named(content, cause, tmp_path):
    (tmp_path / "bad.fa").write_bytes(content)
    with pytest.raises(TfscanError, match=f"bad.fa.*{cause}"):
        Genome(tmp_path / "bad.fa")


def test_bgzip_cut_between_blocks_is_refused(records, tmp_path):
    path = tmp_path / "g.fa.gz"
    pysam.tabix_compress(str(write_fasta(tmp_path / "g.fa", records)), str(path))
    assert contents(path) == records
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(TfscanError, match="truncated"):
        Genome(path)


@pytest.mark.parametrize("order", [1, -1])
def test_bgzip_and_gzip_joined_by_cat_are_read_whole(order, tmp_path):
    pysam.tabix_compress(str(write_fasta(tmp_path / "a.fa", {"a": "ACGT"})), str(tmp_path / "a.gz"))
    parts = [(tmp_path / "a.gz").read_bytes(), gzip.compress(b">b\nGG\n")]
    (tmp_path / "g.fa.gz").write_bytes(b"".join(parts[::order]))
    assert contents(tmp_path / "g.fa.gz") == {"a": "ACGT", "b": "GG"}


@pytest.mark.parametrize("block", [3, 1 << 20])
@pytest.mark.parametrize("kind", ["bigendian", "littleendian", "long"])
def test_2bit_has_the_letters_of_its_fasta(kind, block, data, tmp_path, monkeypatch):
    monkeypatch.setattr(twobit, "BLOCK", block)
    folder, path = data / "formats" / "twobit", tmp_path / "g.2bit"
    path.write_bytes((folder / f"sequence.{kind}.2bit").read_bytes())
    found, expected = contents(path), contents(folder / "sequence.fa")
    assert len(found) >= 5 and found.items() <= expected.items()
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(TfscanError, match="truncated"):
        Genome(path)


def test_several_runs_can_index_one_genome_at_once(tmp_path, random):
    records = {"a": random_dna(500_000, random)}
    path = tmp_path / "g.fa.gz"
    path.write_bytes(gzip.compress(fasta_text(records).encode(), 1))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(contents, [path] * 4)) == [records] * 4


def test_the_cache_drops_its_oldest_entries_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("TFSCAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TFSCAN_CACHE_GB", "2.5e-6")
    root = tmp_path / "cache" / "genomes"
    (root / "mine").mkdir(parents=True)
    (root / "mine" / "notes").write_text("x" * 9999)
    for name in "abc":
        for entry in root.iterdir():
            os.utime(entry, (0, entry.stat().st_mtime - 1000))
        (tmp_path / f"{name}.fa.gz").write_bytes(gzip.compress(f">{name}\n{'A' * 1000}".encode()))
        contents(tmp_path / f"{name}.fa.gz")
    assert sorted(index.read_text()[0] for index in root.glob("*/*.fai")) == ["b", "c"]
    assert (root / "mine" / "notes").exists()


def test_the_same_fasta_saved_six_ways(data):
    first, *others = map(contents, sorted((data / "formats" / "fasta").iterdir()))
    assert len(first["chr17"]) == 40_000
    assert others == [first] * 5


@pytest.mark.parametrize("purged", ["*.fa", "*.fai"])
def test_a_partly_purged_cache_is_rebuilt(purged, tmp_path, monkeypatch):
    monkeypatch.setenv("TFSCAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "g.fa").write_text(">a described\nAACCGGTT \n")
    contents(tmp_path / "g.fa")
    (file,) = (tmp_path / "cache").rglob(purged)
    file.unlink()
    assert contents(tmp_path / "g.fa") == {"a": "AACCGGTT"}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_named_pipe_is_read(pack, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        pool.submit((tmp_path / "pipe").write_bytes, pack(b"ACGT"))
        assert list(files.read_blocks(tmp_path / "pipe")) == [b"ACGT"]
