import gzip
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import EXAMPLE_DNASE, example_sequence, read_sites, read_track, run, write_fasta

import tfscan
from tfscan.core.errors import TfscanError, UsageError
from tfscan.genome.genome import Genome
from tfscan.output.tracks import rounded

RECORD = "chr21_excerpt"
ODD_ROWS = [
    (RECORD, 60_000, 60_000, "a point"),
    ("chrUn", 5, 500, "elsewhere"),
    ("chrY", 9_900, 10_400, "half on N"),
    ("chrY", 10_000, 10_050, "on N"),
    ("chrY", 0, 20, "at the start"),
    ("chrY", 29_000, 90_000, "over the end"),
    (RECORD, 1000, 480_000, "around all"),
]


@pytest.fixture(scope="module")
def models(ctcf):
    return [ctcf, tfscan.bundled_model("ELF1", "kmer-cnn")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A genome, a peak file in no order and with duplicates, and its rows."""
    folder, random, sequence = tmp_path_factory.mktemp("annotate"), np.random.default_rng(0), example_sequence()
    genome = write_fasta(folder / "g.fa", {RECORD: sequence, "chrY": sequence[:10_000] + "N" * 50 + sequence[:20_000]})
    opened = [(RECORD, int(row[1]), int(row[2]), ".") for row in read_sites(EXAMPLE_DNASE)]
    drawn = [(RECORD, at, at + int(random.integers(1, 900)), f"p{at}") for at in random.integers(499_000, size=200)]
    rows = [*ODD_ROWS, *drawn, *opened[::-1], *drawn[:5]]
    (folder / "peaks.bed").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return genome, folder / "peaks.bed", rows


@pytest.mark.parametrize("cells", [None, EXAMPLE_DNASE], ids=["plain", "in cells"])
def test_values_are_the_tracks_and_calls_are_the_sites(files, models, cells, tmp_path, caplog):
    genome, peaks, rows = files
    found = tfscan.annotate(peaks, models, genome, open_chromatin=cells)
    calls = tfscan.annotate(peaks, models, genome, open_chromatin=cells, calls=True)
    assert list(zip(found.chrom, found.start, found.end, strict=True)) == [row[:3] for row in rows]
    assert found.name == [None if row[3] == "." else row[3] for row in rows]
    assert "1 on records that the genome lacks" in caplog.text and "2 on or near N" in caplog.text
    for column, result in enumerate(tfscan.scan([genome], models, open_chromatin=cells, out=tmp_path)):
        track, sites = read_track(result.files["bw"]), read_sites(result.files["bed"])
        for (record, start, end, _), value, call in zip(
            rows, found.values[:, column], calls.values[:, column], strict=True
        ):
            end = max(end, start + 1)
            bins = [track.get((record, at, at + 50)) for at in range(start // 50 * 50, end, 50)]
            np.testing.assert_equal(rounded(value), np.float32(max(filter(None, bins), default=np.nan)))
            has_site = any(site[0] == record and int(site[1]) < end and int(site[2]) > start for site in sites)
            np.testing.assert_equal(call, np.nan if np.isnan(value) else has_site)
        assert 0 < np.nansum(calls.values[:, column]) < len(rows) / 2


def test_only_the_peaks_dna_is_read(files, cnn, tmp_path, monkeypatch):
    (tmp_path / "far.bed").write_text("".join(f"{RECORD}\t{at}\t{at + 100}\n" for at in range(1000, 400_000, 50_000)))
    read, bases = [], Genome.bases
    monkeypatch.setattr(Genome, "bases", lambda *where: read.extend(where[3] - where[2]) or bases(*where))
    tfscan.annotate(tmp_path / "far.bed", [cnn], files[0])
    assert read == [250] * 8


@pytest.mark.parametrize("calls", [False, True])
def test_each_format_reads_back_with_its_usual_library(files, models, calls, tmp_path):
    genome, peaks, rows = files
    for name in ("a.tsv", "a.TSV.gz", "a.mtx", "b.mtx.gz", "a.h5ad"):
        found = tfscan.annotate(peaks, models, genome, calls=calls, out=tmp_path / name)
    assert gzip.decompress((tmp_path / "a.TSV.gz").read_bytes()) == (tmp_path / "a.tsv").read_bytes()
    table, expected = pd.read_csv(tmp_path / "a.tsv", sep="\t"), found.to_frame()
    assert list(table) == list(expected) == ["chrom", "start", "end", "name", "CTCF", "ELF1"]
    assert table.iloc[:, :4].fillna(".").to_numpy().tolist() == list(map(list, rows))
    assert read_sites(tmp_path / "a.tsv")[2][4:] == ["NA", "NA"]
    assert not calls or {row[4] for row in read_sites(tmp_path / "a.tsv")[1:]} == {"0", "1", "NA"}
    with pytest.warns(UserWarning, match="not unique"):
        cells = anndata.read_h5ad(tmp_path / "a.h5ad")
    markets = (scipy.io.mmread(tmp_path / name).toarray() for name in ("a.mtx", "b.mtx.gz"))
    for values in (table[found.factors], cells.X, *markets):
        np.testing.assert_allclose(values, found.values, rtol=6e-6)
    labels = [f"{record}:{start}-{end}" for record, start, end, _ in rows]
    assert (tmp_path / "b.rows.tsv").read_text().split() == list(cells.obs_names) == labels
    assert (tmp_path / "b.columns.tsv").read_text().split() == list(cells.var_names) == found.factors
    assert (cells.obs["name"].iloc[0], cells.var["threshold"].tolist()) == ("a point", found.thresholds.tolist())


def test_the_command_takes_a_pipe_and_gives_beds_coordinates_and_the_genomes_names(files):
    table = "seqnames\tstart\tend\twidth\n21_excerpt\t60001\t60100\t100\n"
    done = run("annotate", "-", "--genome", files[0], "--tf=CTCF", "--arch=kmer-cnn", input=table)
    header, row = map(str.split, done.stdout.splitlines())
    assert (header, row[:4]) == (["chrom", "start", "end", "name", "CTCF"], [RECORD, "60000", "60100", "NA"])


def test_faults_are_refused_before_the_work(files, cnn, tmp_path, monkeypatch):
    genome, peaks, _ = files
    (tmp_path / "a.rows.tsv").touch()
    (tmp_path / "n.bed").write_text("chrY\t10000\t10050\n")
    monkeypatch.setitem(sys.modules, "anndata", None)
    for options, kind, cause in [
        ({"out": tmp_path / "a.csv"}, UsageError, "must end in .tsv"),
        ({"out": tmp_path / "a.mtx"}, TfscanError, "a.rows.tsv already exists"),
        ({"out": tmp_path / "a.h5ad"}, TfscanError, "needs anndata"),
        ({"precision": 0.5}, UsageError, "threshold for --calls"),
    ]:
        with pytest.raises(kind, match=cause):
            tfscan.annotate(peaks, [cnn], genome, **options)
    with pytest.raises(TfscanError, match=r"No row of .* can be scored: 1 on or near N"):
        tfscan.annotate(tmp_path / "n.bed", [cnn], genome)
