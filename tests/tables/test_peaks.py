import gzip
import logging
import lzma
import re

import numpy as np
import pytest
from helpers import ORDINARY, write_fasta

from tfscan.core.errors import TfscanError
from tfscan.genome.genome import Genome
from tfscan.tables.intervals import Regions, read_intervals, read_peaks

NARROW = (
    "chr1\t100\t300\ta\t5\t.\t9.5\t-1\t3.2\t30\n"
    "chr1\t1000\t1101\tb\t7\t.\t2.5\t-1\t3\t-1\n"
    "chrM\t10\t60\tc\t1\t.\t4\t-1\t3\t50\n"
)
SUMMITS = {"chr1": [130, 1050], "chrM": [60]}
MIDPOINTS = {"chr1": [200, 1050], "chrM": [35]}


@pytest.fixture
def genome(tmp_path):
    with Genome(write_fasta(tmp_path / "g.fa", {"chr1": "A" * 2000, "chrM": "A" * 500})) as opened:
        yield opened


@pytest.fixture
def save(tmp_path):
    def write(content):
        (tmp_path / "p.bed").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "p.bed"

    return write


def summits(path, genome):
    return {record: own.summits.tolist() for record, own in read_peaks(path, genome)[0].items()}


def columns(count, extra=""):
    return "".join("\t".join(line.split("\t")[:count]) + extra + "\n" for line in NARROW.splitlines())


def with_row_names(text, first):
    return "".join(f"{number}\t{line}\n" for number, line in enumerate(text.splitlines(), first))


@pytest.mark.parametrize(
    "content",
    [
        NARROW,
        gzip.compress(NARROW.encode()),
        "".join(reversed(NARROW.splitlines(keepends=True))) * 2,
        "track name=x\nbrowser hide all\n# note\n\nchrom\tstart\tend\n" + NARROW + "\n\n",
        "\ufeff" + NARROW.replace("\n", "\r\n"),
        NARROW.replace("\t", "  "),
        NARROW.replace("\t", ","),
        NARROW.replace("\t", ";").replace(".5", ",5"),
        "chrom\tchromStart\tchromEnd\tname\tscore\tstrand\tSIGNALVALUE\tpValue\tqValue\tPeak\n" + NARROW,
        "".join(f"V{column}\t" for column in range(1, 11)) + "\n" + with_row_names(NARROW, 1),  # R
        "".join(f",{column}" for column in range(10)) + "\n" + with_row_names(NARROW, 0).replace("\t", ","),  # pandas
        "end,summit,signal,chr,start\n300,130,9.5,chr1,100\n1101,1050,2.5,chr1,1000\n60,60,4,chrM,10\n",
        NARROW.replace("1000", "1e+03").replace("300", "300.0"),
        NARROW.replace("chr1", '"chr1"').replace("\ta\t", '\t"a peak"\t'),
        NARROW.replace("\ta\t", "\t\t").replace("\n", "\t\n"),
        NARROW.replace("chrM", "MT").replace("chr1", "1"),
        NARROW.replace("\ta\t", "\tcafé\t").encode("latin-1"),
        columns(10, "\tGENE\t."),
        columns(10, "\t.\t."),
        NARROW.replace("\t30\n", "\t30\ta note\n"),
        "chrom start end peakID score strand signalValue pValue qValue peak\n" + NARROW,
        "\ta\tb\tc\n" + "".join(f"0\t{line}\n" for line in NARROW.replace("chr1", "1").splitlines()),  # pd.concat
        columns(10, "\t1.5\t2.5\t10\t20"),  # as IDR writes it
    ],
)
def test_peaks_as_users_save_them(content, save, genome):
    peaks, _ = read_peaks(save(content), genome)
    assert {record: own.summits.tolist() for record, own in peaks.items()} == SUMMITS
    assert peaks["chr1"].strengths.tolist() == [9.5, 2.5]


@pytest.mark.parametrize("spelling", [",5", ".5E-3", ""])
def test_the_spelling_of_statistics_moves_no_summit(spelling, save, genome):
    assert summits(save(NARROW.replace(".5", spelling).replace("\t-1\t", "\tNA\t")), genome) == SUMMITS


@pytest.mark.parametrize("count", [3, 4, 5, 6, 9])
def test_without_a_summit_the_midpoint_counts(count, save, genome):
    assert summits(save(columns(count)), genome) == MIDPOINTS


@pytest.mark.parametrize("tail", ["100\t300\t0\t1", "100\t300\t0\t1\t200,\t0,", "0\t0\t0\t1\t200\t0"])
def test_a_block_count_is_not_a_summit(tail, save, genome):
    assert summits(save(f"chr1\t100\t300\ta\t5\t+\t{tail}\n"), genome) == {"chr1": [200]}


@pytest.mark.parametrize(
    ("content", "summit", "strength"),
    [
        ("chr peak_start peak_end gene start end\nchr1 1100 1300 G 5 900", 1200, None),
        ("chr1 1101 1300 200 1131 16 32.2 7.5 24.2 p", 1130, 7.5),  # MACS's, without its header
        ("seqnames start end width score thick.start thick.end\nchr1 1101 1300 200 7.5 1131 1131", 1130, 7.5),
        ("seqnames start end width score thick.start thick.end\nchr1 1101 1300 200 7.5 1101 1300", 1200, 7.5),
        ("chr1 1100 1300 chr1 1050 1250", 1200, None),  # from bedtools intersect
    ],
)
def test_no_column_is_taken_for_what_it_is_not(content, summit, strength, save, genome):
    own = read_peaks(save(content), genome)[0]["chr1"]
    assert (own.summits.tolist(), None if np.isnan(own.strengths[0]) else own.strengths[0]) == ([summit], strength)


def test_gapped_peaks_have_a_signal_and_no_summit(save, genome):
    rows = [f"chr1 {at} {at + 200} a 5 . 0 0 0 2 50,20 0,180 {signal} 3 2\n" for at, signal in ((100, 7.5), (500, 2))]
    own = read_peaks(save("".join(rows)), genome)[0]["chr1"]
    assert (own.summits.tolist(), own.strengths.tolist()) == ([200, 600], [7.5, 2])


@pytest.mark.parametrize("name", ["#1", "track", "browser"])
def test_a_record_may_be_named_like_a_note(name, save, tmp_path):
    with Genome(write_fasta(tmp_path / "odd.fa", {name: "A" * 500, "b": "A" * 500})) as genome:
        path = save(f"# a note\n{name}\t10\t30\nb\t50\t70\n")
        assert summits(path, genome) == {name: [20], "b": [60]}
        assert Regions(path).on(genome).keys() == {name, "b"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (NARROW.replace("\t50\n", "\t51\n"), "line 3: the summit"),
        (NARROW.replace("\t30\n", "\tNA\n").replace("\t50\n", "\tNA\n"), "line 1: the summit"),
        (NARROW.replace("0\n", "0.5\n"), "line 1: the summit"),
        ("chr1 1000 1300 a 5 . 9.5 -1 3.2 1030 GENE\n", "line 1: the summit"),
        ("chr1 100 300 a 5 . 9.5 -1 3.2 2\n" * 10, "left edge of most peaks"),
        ("sample chr from to\n1 4 500 900\n", "column 2 is headed 'chr'"),
        ("gene start end chr peak_start peak_end\nG 5 9 chr1 100 300\n", "several columns are headed as starts"),
        ("chr1,1.23E+03,1.23E+03\n", "line 1.*not an interval"),
        (NARROW.removesuffix("\t3\t50\n"), "line 3: 8 columns"),
        (NARROW.replace("1000", "1000.5"), "line 2.*not an interval"),
        (NARROW.replace("1000", "1200"), "line 2.*not an interval"),
        (NARROW.encode("utf-16"), "UTF-16.*UTF-8"),
        ("chr\tstart\tend\tlength\tabs_summit\nchr1\t5\t9\t5\t16\n", "line 2: the summit"),
        ("chrom,start,end,summit\nchr1,10,300,50\n", "may be positions or offsets"),
        ("chrom,start,end,my_summit\nchr1,1000,1300,50\n", "'my_summit', may hold summits"),
        ("1 1 100 300\n2 1 1000 1101\n", "chromosomes or the numbers of the rows"),
        ('chr1\t100\t300\t"a\nchr1\t400\t500\tb"\n', "line 1: a quote is not closed"),
        ("chr1 100 300 9 2 chr1:120-140\n" * 2 + "chr1 400 500 9 2 .\n", "line 3: the summit"),
        (lzma.compress(NARROW.encode()), "packed with xz"),
        (b"\xeb\xf2\x89\x87\x04\0", "bigBed.*bigBedToBed"),
        (b"\x26\xfc\x8f\x88\x04\0", "bigWig.*Call peaks"),
        ((ORDINARY / "peaks" / "clean.zip").read_bytes(), "a zip archive"),
        ("# nothing\n", "no peaks"),
        ("scaffold7\t1\t2\n", "no record name in common.*scaffold7.*chr1, chrM"),
        (
            NARROW + NARROW.replace("chr1\t1", "chrM\t9").replace("\t300", "\t990").replace("1101", "9101") * 2,
            "assembly",
        ),
    ],
)
def test_bad_peaks_are_named(content, cause, save, genome):
    with pytest.raises(TfscanError, match=f"p.bed.*{cause}"):
        read_peaks(save(content), genome)


def test_what_is_left_out_is_counted(save, genome):
    _, skipped = read_peaks(save(columns(3) * 2 + "chr9\t1\t5\nchrM\t500\t600\n"), genome)
    assert skipped == {
        "with the same summit as another": 3,
        "on records that the genome lacks": 1,
        "past the end of a record": 1,
    }


def test_respelled_names_get_one_line(save, genome, caplog):
    with caplog.at_level(logging.INFO):
        regions = Regions(save("1\t5\t9\n1\t8\t20\nMT\t7\t7\n")).on(genome)
    assert {record: own.tolist() for record, own in regions.items()} == {"chr1": [[5, 20]], "chrM": [[7, 8]]}
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        "3 rows, read as BED.",
        "reading 1 as the genome's chr1, and 1 more likewise.",
    ]


def test_an_ambiguous_name_is_not_guessed(save, tmp_path):
    path = write_fasta(tmp_path / "two.fa", {"chrM": "ACGT", "MT": "ACGT"})
    with Genome(path) as genome, pytest.raises(TfscanError, match="in common"):
        Regions(save("M\t0\t2\n")).on(genome)


def test_valid_bed_from_a_conformance_suite_is_read(data, genome):
    for path in (data / "formats" / "bed" / "good").iterdir():
        assert len(read_intervals(path, genome)) == sum(
            line.startswith("chr") for line in path.read_text().splitlines()
        )


PLAIN_MEANING = {  # what is left out of each, and counted
    "01-missing_chrom.bed": {"on records that the genome lacks": 1},
    "01-quote_chrom.bed": {},
    "01-special_char_chrom.bed": {"on records that the genome lacks": 1},
    "03-chromEnd_too_large.bed": {"past the end of a record": 1},
}


def test_invalid_bed_from_the_suite_is_refused_at_its_line_unless_its_meaning_is_plain(data, tmp_path):
    names = [*(f"chr{number}" for number in range(1, 23)), "chrX", "chrY"]
    with Genome(write_fasta(tmp_path / "g.fa", dict.fromkeys(names, "A" * 300_000))) as genome:
        for path in (data / "formats" / "bed" / "bad").iterdir():
            if path.name in PLAIN_MEANING:
                assert +read_peaks(path, genome)[1] == PLAIN_MEANING[path.name]
                continue
            rows = [re.fullmatch(r"chr\w+\t(\d+)\t(\d+)", line) for line in path.read_text().splitlines()]
            line = next(number for number, row in enumerate(rows, 1) if not row or int(row[1]) > int(row[2]))
            with pytest.raises(TfscanError, match=f"{path.name}, line {line}:"):
                read_peaks(path, genome)
