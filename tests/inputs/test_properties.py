"""Seeded properties of the grid, chunks, sites and parsers, each against a plain statement of the rule."""

import gzip
import zlib
from contextlib import closing, suppress
from itertools import groupby, pairwise
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from helpers import write_fasta
from hypothesis import given
from hypothesis import strategies as some

from tfscan.core import dna
from tfscan.core.errors import TfscanError
from tfscan.genome.genome import Genome
from tfscan.inputs import files
from tfscan.pwm.formats import read_motifs
from tfscan.scanning.selection import parse_region, select_bins
from tfscan.scanning.sites import SiteCaller
from tfscan.scoring import grid
from tfscan.tables.intervals import Regions, read_intervals, read_peaks
from tfscan.variant_effects.table import open_variants

STRIDES = some.integers(1, 100)
LINE_ENDS = some.sampled_from(["\n", "\r\n"])
BLOCKS = some.integers(4, 64)
NAMES = some.text("abXY019_.:|*%é", min_size=1, max_size=6)
VCF_HEADER = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    """Each content gets a new name, so that the clock's resolution cannot matter to the cache."""
    folder, count = tmp_path_factory.mktemp("properties"), iter(range(10**9))

    def write(content):
        path = folder / str(next(count))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def fingerprints(bases, starts, _):
    """Scores that tell which windows were given."""
    return np.float32([fingerprint(dna.decode(bases[start : start + 200])) for start in starts])


def fingerprint(window):
    return zlib.crc32(window.encode()) >> 8


@some.composite
def records(draw):
    made = {}
    for number in range(draw(some.integers(1, 4))):
        length = draw(some.integers(200 if number == 0 else 0, 900))
        letters = np.random.default_rng(draw(some.integers(0, 99))).choice(list("ACGTacgt"), length)
        letters[[at for at in draw(some.lists(some.integers(0, 900), max_size=2)) if at < length]] = "N"
        made[f"r{number}"] = "".join(letters)
    return made


INTERVALS = some.lists(some.tuples(some.integers(0, 199), some.integers(1, 700)), max_size=3)


@given(records(), STRIDES, INTERVALS, INTERVALS, some.integers(1, 300), some.integers(1, 3))
def test_whatever_the_chunks_a_bin_has_its_windows_score(save, sequences, stride, wanted, unwanted, size, threads):
    def overlaps(intervals, start, length):
        return any(first < start + stride and start < min(first + width, length) for first, width in intervals)

    expected, length = [], len(sequences["r0"])
    for name, sequence in sequences.items():
        for start in range(0, len(sequence), stride):
            first = start + stride // 2 - 100
            window = sequence[max(first, 0) : first + 200].upper()
            is_wanted = not wanted or (name == "r0" and overlaps(wanted, start, length))
            is_unwanted = name == "r0" and overlaps(unwanted, start, 10**9)
            if is_wanted and not is_unwanted and len(window) == 200 and "N" not in window:
                expected.append((name, start // stride, fingerprint(window)))

    regions = [f"r0:{first + 1}-{first + width}" for first, width in wanted]
    blacklist = Regions(save("".join(f"r0\t{first}\t{first + width}\n" for first, width in unwanted)))
    with Genome(write_fasta(save(""), sequences)) as genome:
        try:
            bins = select_bins(genome, stride, regions, None, blacklist).bin_spans
        except TfscanError as error:
            assert "covers all" in str(error)
            bins = {}
        scored = grid.score_bins(genome, grid.Threads(fingerprints, threads, size), bins, stride, "")
        found = [(done.chunk.record, *each) for done in scored for each in zip(done.bins, done.scores, strict=True)]
    assert found == expected


@given(
    some.lists(some.one_of(some.none(), some.floats(0, 1, width=32)), max_size=40),
    some.floats(0, 1, width=32),
    STRIDES,
    some.sampled_from([0, 40_000_000]),
    some.lists(some.integers(0, 40)),
)
def test_wherever_the_cuts_sites_are_the_runs_above_the_threshold(track, threshold, stride, first_bin, cuts):
    numbered = list(enumerate(track, first_bin))
    runs = [list(run) for high, run in groupby(numbered, lambda b: b[1] is not None and b[1] >= threshold) if high]
    caller, sites = SiteCaller(stride), []
    for start, end in pairwise([0, *sorted(cuts), 40]):
        scored = np.array([each for each in numbered[start:end] if each[1] is not None]).reshape(-1, 2)
        above = scored[scored[:, 1] >= threshold]
        sites.append(caller.add(7, above[:, 0].astype(int), above[:, 1].astype(np.float32)))
    for site, run in zip(np.concatenate([*sites, caller.finish()]).view(np.recarray), runs, strict=True):
        bins, values = np.array(run).T
        assert (site.start, site.end, site.probability) == (bins[0] * stride, (bins[-1] + 1) * stride, values.max())
        assert site.start <= site.summit < site.end
        if values.max() > 0.01:
            assert site.summit == pytest.approx(np.average((bins + 0.5) * stride, weights=values), abs=1.6, rel=0)


@given(
    some.dictionaries(NAMES, some.lists(some.text("ACGTacgtNRy", max_size=9), max_size=6), min_size=1, max_size=3),
    LINE_ENDS,
    some.sampled_from(["", " ", "\t"]),
    some.sampled_from([bytes, gzip.compress, b"\xef\xbb\xbf".__add__, bytes.rstrip]),
    BLOCKS,
)
def test_fasta_reads_back_however_it_is_laid_out(save, lines, line_end, trailing, pack, block):
    text = "".join(f"{line}{trailing}{line_end}" for name, own in lines.items() for line in (f">{name}", *own))
    with patch.object(files, "BLOCK", block), Genome(save(pack(text.encode()))) as genome:
        assert genome.lengths == {name: len("".join(own)) for name, own in lines.items()}
        for name, own in lines.items():
            sequence = "".join(own)
            for start in range(len(sequence)):
                assert genome.letters(name, start, start + 7).decode() == sequence[start : start + 7].ljust(7, "N")


@given(
    some.lists(some.tuples(NAMES, some.integers(0, 1 << 32), some.integers(0, 999), some.integers(0, 2)), max_size=6),
    some.sampled_from(["\t", " ", " \t"]),
    some.sampled_from(["{}", "{}.0", "{:.12e}", '"{}"', "00{}"]),
    LINE_ENDS,
    BLOCKS,
)
def test_bed_reads_back_with_its_line_numbers(save, rows, separator, spelling, line_end, block):
    lines, expected = [], []
    for name, start, width, others in rows:
        lines += [*["", "# note"][:others], separator.join([name, *map(spelling.format, (start, start + width))])]
        expected.append((len(lines), name, start, start + width))
    with patch.object(files, "BLOCK", block):
        found = read_intervals(save(line_end.join(lines)), SimpleNamespace(lengths={}))
    assert (
        list(zip(found.reading.table.lines, found.reading.records, found.starts, found.ends, strict=True)) == expected
    )


@given(some.lists(some.one_of(some.none(), some.integers(1, 1 << 30)), max_size=8), LINE_ENDS, BLOCKS, some.booleans())
def test_a_vcf_reads_back_up_to_its_bad_line(save, positions, line_end, block, keep_text):
    lines = [f"c\t{position}\t.\tA\tC\t.\t.\t." if position else "" for position in positions]
    path, found = save(line_end.join([*VCF_HEADER, *lines, "c\tx\t.\tA\tC\t.\t.\t."])), []
    with (
        patch.object(files, "BLOCK", block),
        closing(open_variants(path, keep_text)) as reader,
        pytest.raises(TfscanError, match=f"line {len(lines) + 3}:"),
    ):
        found.extend((variant.pos, variant.text.decode()) for variant in reader)
    assert found == [(position, line * keep_text) for position, line in zip(positions, lines, strict=True) if position]


@pytest.fixture(scope="module")
def genome(save):
    with Genome(save(">chr1\n" + "ACGT" * 250)) as opened:
        yield opened


SAMPLES = {
    "fasta": (b">a x\nACGT\nAC\n>b\nNN\n", lambda path, genome: Genome(path)),
    "peaks": (b"chr1\t100\t300\ta\t5\t.\t9.5\t-1\t3.2\t30\nchr1\t5\t9\tb\t5\t+\t2\t1\t3\t-1\n", read_peaks),
    "jaspar": (b">M1 X\nA [ 1 2 ]\nC [ 3 4 ]\nG [ 5 6 ]\nT [ 7 8 ]\n", lambda path, genome: read_motifs(path)),
    "encode": (b">X_1 y\nA 0.7 0.1 0.1 0.1\nC 0 1 0 0\n", lambda path, genome: read_motifs(path)),
    "meme": (
        b"MEME version 4\nMOTIF a b\nletter-probability matrix: w= 1 nsites= 9\n0.7 0.1 0.1 0.1\n",
        lambda path, genome: read_motifs(path),
    ),
}
DAMAGE = some.one_of(
    some.binary(max_size=3), some.sampled_from(b"\n \t > - 1e999 nan \r 99999999999999999999".split(b" "))
)


@pytest.mark.parametrize("kind", SAMPLES)
@given(edits=some.lists(some.tuples(some.integers(0, 90), some.integers(0, 9), DAMAGE), min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_refused_by_name(kind, edits, save, genome):
    content, read = SAMPLES[kind]
    for at, length, inserted in edits:
        content = content[: at % (len(content) + 1)] + inserted + content[at % (len(content) + 1) + length :]
    path = save(content)
    try:
        assert read(path, genome)
    except TfscanError as error:
        assert str(path) in str(error)


@given(some.text("chr1:-,059", max_size=12).map("chr1".__add__) | some.text())
def test_any_region_is_inside_its_record_or_refused(genome, text):
    with suppress(TfscanError):
        record, ((start, end),) = parse_region(text, genome)
        assert record == "chr1" and 0 <= start < end <= 1000
