"""The files in ordinary/, which other programs wrote. Those of motifs are in test_motifs.py."""

import logging
from collections import Counter

import numpy as np
import pytest
from helpers import ORDINARY, SAVED_AGAIN, example_sequence, read_track, write_fasta

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.datasets.positives import read_positives
from tfscan.genome.genome import Genome
from tfscan.tables.intervals import Regions, read_peaks

STARTS, ENDS, SIGNALS, OFFSETS = np.loadtxt(ORDINARY / "peaks" / "clean.narrowPeak", usecols=(1, 2, 6, 9)).T
SUMMITS, MIDPOINTS = STARTS + OFFSETS, (STARTS + ENDS) // 2
YEAST = "230 813 316 1531 576 270 1090 562 439 745 666 1078 924 784 1091 948"  # kb

PEAKS = {  # the layout, the column with the summits, where the peaks are centred, and whether they have strengths
    "clean.narrowPeak": ("narrowPeak", 10, SUMMITS, True),
    "bed12_one_odd_row.bed": ("BED12", None, SUMMITS, False),  # its rows are centred on the summits
    "macs14_peaks.xls": ("MACS 1's table (1-based)", 5, SUMMITS, True),
    "macs2_xls_hash.tsv": ("MACS's table (1-based)", 5, SUMMITS, True),
    "macs3_peaks.xls": ("MACS's table (1-based)", 5, SUMMITS, True),
    "seacr.bed": ("SEACR's peaks", 6, SUMMITS, True),
    "remap.bed": ("BED with a 1-bp thick part", 7, SUMMITS, True),
    "granges_narrowpeak.tsv": ("an R table of narrowPeak (1-based)", 11, SUMMITS, True),
    "homer_peaks.txt": ("HOMER's peaks (1-based)", None, SUMMITS, True),
    "homer_ensembl_peaks.txt": ("HOMER's peaks (1-based)", None, SUMMITS, True),
    "diffbind.csv": ("an R table (1-based)", None, MIDPOINTS, False),
    "excel.csv": ("a table with a header", None, MIDPOINTS, False),
    "peaks.gff3": ("GFF (1-based)", None, MIDPOINTS, True),
    "epic2.bed": ("a table with a header", None, MIDPOINTS, True),
    "idr_bed.txt": ("BED", None, MIDPOINTS, False),
    "tobias_ensembl.bed": ("BED", None, SUMMITS, True),
    "chipatlas_bed4.bed": ("BED4 with scores", None, MIDPOINTS, True),
}


@pytest.fixture(scope="module")
def chr21(tmp_path_factory):
    return write_fasta(tmp_path_factory.mktemp("chr21") / "g.fa", {"chr21": example_sequence()})


@pytest.fixture(scope="module")
def yeast(tmp_path_factory):
    """With the lengths of its chromosomes."""
    records = {f"chr{number}": "ACGT" * 250 * (int(kb) + 1) for number, kb in enumerate(YEAST.split(), 1)}
    return write_fasta(tmp_path_factory.mktemp("yeast") / "yeast.fa", records)


@pytest.fixture(params=SAVED_AGAIN)
def saved(request, tmp_path):
    def save(name):
        (tmp_path / "saved").write_bytes(SAVED_AGAIN[request.param]((ORDINARY / name).read_text()).encode())
        return tmp_path / "saved"

    return save


@pytest.mark.parametrize("name", PEAKS)
def test_peaks_get_their_summits_and_strengths_and_one_line_says_how(name, saved, chr21, caplog):
    layout, column, centres, has_strengths = PEAKS[name]
    with Genome(chr21) as genome, caplog.at_level(logging.INFO):
        peaks, skipped = read_peaks(saved(f"peaks/{name}"), genome)
    assert peaks["chr21"].summits.tolist() == centres.tolist() and not +skipped
    if has_strengths:
        assert np.corrcoef(peaks["chr21"].strengths, SIGNALS)[0, 1] > 0.9999
    how = f", centred on the summits in column {column}." if column else ". It has no summits"
    assert f"25 peaks, read as {layout}{how}" in caplog.messages[0]


CALLERS = {  # a header, and a row for a peak from `start` to `end` with its summit `at`, all counted from 0
    "SEACR": ("", lambda name, start, at, end: f"{name} {start} {end} 900 30 {name}:{at - 10}-{at + 11}"),
    "MACS": (
        "chr start end length abs_summit pileup -log10(pvalue) fold_enrichment -log10(qvalue) name",
        lambda name, start, at, end: f"{name} {start + 1} {end} {end - start} {at + 1} 30 9.1 5.5 7.2 p{at}",
    ),
    "HOMER": (
        "#PeakID chr start end strand score",
        lambda name, start, at, end: f"{name}-{at} {name} {max(at - 99, 1)} {at + min(at, 100)} + 30",
    ),
    "R": (
        "seqnames start end width strand name score signalValue pValue qValue peak",
        lambda name, start, at, end: f'"{name}" {start + 1} {end} {end - start} "*" "p" 9 5.5 9.1 7.2 {at - start}',
    ),
}


def write_as(caller, sites, path):
    """With lopsided peaks, so that a midpoint is no summit."""
    header, row = CALLERS[caller]
    points = [(name, int(at)) for name, at, *_ in map(str.split, sites.read_text().splitlines())]
    rows = [row(name, max(at - 30 - at % 300, 0), at, at + 30 + at % 311) for name, at in points]
    path.write_text("\n".join([header, *rows, ""]).replace(" ", "\t"))
    return path


@pytest.mark.parametrize("caller", CALLERS)
def test_yeast_sites_in_a_callers_format_give_the_positives_of_the_clean_file(caller, data, tmp_path):
    clean = data / "yeast" / "Abf1.bed"
    with Genome(data / "yeast" / "sacCer3.fa.gz") as genome:
        expected, found = (
            read_positives(genome, read_peaks(path, genome)[0], {}, Counter())
            for path in (clean, write_as(caller, clean, tmp_path / "peaks"))
        )
    assert len(expected) > 700
    assert (found.records.tolist(), found.summits.tolist()) == (expected.records.tolist(), expected.summits.tolist())


def test_a_scans_own_sites_keep_their_summits(cnn, chr21, tmp_path):
    (result,) = tfscan.scan([chr21], [cnn], out=tmp_path, min_probability=0.01)
    starts, ends, marked = np.loadtxt(result.files["bed"], usecols=(1, 2, 6)).T
    with Genome(chr21) as genome:
        assert read_peaks(result.files["bed"], genome)[0]["chr21"].summits.tolist() == marked.tolist()
    assert (marked != (starts + ends) // 2).any()


@pytest.mark.parametrize("name", ["regions12.bed", "r_rownames.tsv", "roman.bed"])
def test_regions_are_the_same_104_windows(name, saved, cnn, yeast, tmp_path):
    (result,) = tfscan.scan([yeast], [cnn], regions=saved(f"regions/{name}"), out=tmp_path)
    rows = np.loadtxt(ORDINARY / "regions" / "regions12.bed", int)
    bins = {(f"chr{name}", at, at + 50) for name, start, end in rows for at in range(start // 50 * 50, end, 50)}
    assert read_track(result.files["bw"]).keys() == bins and len(bins) == 104


def test_losing_most_rows_and_most_of_the_genome_is_an_error(saved, yeast):
    with Genome(yeast) as genome, pytest.raises(TfscanError, match=r"200 of 201 rows.*chrX, chrVII.*chr2, chr3"):
        Regions(saved("regions/mostly_unknown.bed")).on(genome)


def test_peaks_of_a_whole_genome_suit_one_chromosome(chr21, tmp_path):
    (tmp_path / "p.bed").write_text("".join(f"chr{number}\t500\t600\n" for number in range(1, 23)))
    with Genome(chr21) as genome:
        assert +read_peaks(tmp_path / "p.bed", genome)[1] == {"on records that the genome lacks": 21}


def test_an_accession_is_its_chromosome(saved):
    with Genome(ORDINARY / "genomes" / "refseq.fna") as genome:
        regions = Regions(saved("genomes/refseq_regions.bed")).on(genome)
    assert list(regions) == ["NC_000021.8"] and regions["NC_000021.8"][:, 0].tolist() == [33900, 58000, 67000]


@pytest.mark.parametrize("name", ["dbsnp.vcf", "plink19.vcf", "pvar5.pvar", "pvar5_ff.pvar", "noheader5.vcf"])
def test_variants_score_as_in_a_clean_vcf(name, saved, cnn, chr21, tmp_path):
    rows = (ORDINARY / "variants" / "noheader5.vcf").read_text().replace("\n", "\t.\t.\t.\n")
    (tmp_path / "clean.vcf").write_text(f"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n{rows}")
    expected = list(tfscan.variants(tmp_path / "clean.vcf", [cnn], chr21))
    assert [row.status for row in expected] == ["ok"] * 12
    assert [row._replace(chrom="chr21") for row in tfscan.variants(saved(f"variants/{name}"), [cnn], chr21)] == expected


def test_a_gwas_table_scores_as_the_pvar_does(saved, cnn, chr21):
    rows, expected = (
        list(tfscan.variants(saved(f"variants/{name}"), [cnn], chr21)) for name in ("gwas.tsv", "pvar5.pvar")
    )
    assert [row._replace(effect_allele=None) for row in rows] == expected
    assert [row.effect_allele == row.ref for row in rows] == [False, True] * 6


def test_one_swapped_allele_in_three_is_a_status(saved, cnn, chr21):
    rows = tfscan.variants(saved("variants/plink19_three.vcf"), [cnn], chr21)
    assert sorted(row.status for row in rows) == ["ok", "ok", "ref_mismatch"]
