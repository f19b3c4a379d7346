import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, EXAMPLE_DNASE, ONE_SITE, example_sequence, read_track, write_fasta

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.engines.cpu.shared import SharedCpuEngine
from tfscan.output.tracks import rounded

BIOFRAME = ["chrom", "start", "end", "name", "score", "strand", "fc", "-log10p", "-log10q", "relSummit"]
PYRANGES = ["Chromosome", "Start", "End", "Name", "Score", "Strand", "signalValue", "pValue", "qValue", "peak"]
SEQUENCES = {"first one": ONE_SITE[900:1130], "NA": ONE_SITE[980:1040].lower(), "tiny": "ACGT"}


def test_the_manuals_example_ranks_the_broken_site_first(tmp_path, monkeypatch):
    page = Path(__file__).parents[1] / "docs" / "python.md"
    shutil.copytree(EXAMPLE.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)
    best = names["ranked"].iloc[0]
    assert best.tf == "CTCF" and best.effect < -0.5 and best.p_value < 1e-3
    assert (tmp_path / "hit.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (SEQUENCES, list(SEQUENCES)),
        (list(SEQUENCES.values()), ["0", "1", "2"]),
        (pd.DataFrame({"Name": list(SEQUENCES), "Sequence": SEQUENCES.values()}), list(SEQUENCES)),
        (pd.DataFrame({"seq": SEQUENCES.values()}, index=[7, 7, 9]), ["7", "7", "9"]),
        (pd.Series(SEQUENCES.values(), [4, 2, 2]), ["4", "2", "2"]),
        ({"sequence": list(SEQUENCES.values())}, ["0", "1", "2"]),
    ],
)
def test_sequences_score_as_from_a_file(given, names, cnn, tmp_path):
    fasta = write_fasta(tmp_path / "s.fa", dict(enumerate(SEQUENCES.values())))
    frame, expected = (tfscan.predict(each, [cnn]).to_frame() for each in (given, fasta))
    assert frame.name.tolist() == names and frame.status.tolist() == ["ok", "padded", "too_short"]
    assert frame.drop(columns="name").equals(expected.drop(columns="name"))
    assert frame.dtypes[["start", "logit"]].astype(str).tolist() == ["Int64", "float64"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("ACGU" * 60, "looks like RNA"),
        ({"p": "MEEPQSDPSVEPPLSQETF"}, "'p': 'E' is not a nucleotide"),
        ([], "is empty"),
        (pd.DataFrame({"oligo": ["ACGT"]}), "needs a column named sequence"),
    ],
)
def test_bad_sequences_name_their_fault(given, cause, cnn):
    with pytest.raises(TfscanError, match=cause):
        list(tfscan.predict(given, [cnn]))


def test_a_file_wins_over_bases_of_the_same_name_and_rows_are_read_once(cnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fasta(tmp_path / "cat", {"inside": ONE_SITE[:200]})
    rows = tfscan.predict("cat", [cnn])
    assert rows.to_frame().name.tolist() == ["inside"]
    with pytest.raises(TfscanError, match="read already"):
        rows.to_frame()


@pytest.mark.parametrize("titles", [BIOFRAME, PYRANGES])
def test_peaks_and_open_chromatin_are_the_same_from_a_frame(titles, cnn):
    frame = pd.read_table(EXAMPLE_DNASE, names=titles)
    given = frame if titles == BIOFRAME else SimpleNamespace(columns=titles, df=frame)
    found, expected = (tfscan.annotate(each, [cnn], EXAMPLE, open_chromatin=each) for each in (given, EXAMPLE_DNASE))
    assert found.to_frame().equals(expected.to_frame()) and len(found.values) == 125


def test_a_string_counts_from_1_and_a_table_from_0(cnn):
    forms = [
        "chr21_excerpt:1,001-1,050",
        ["chr21_excerpt:1001-1050"],
        {"chrom": "chr21_excerpt", "start": 1000, "end": 1050},
    ]
    expected = tfscan.track("chr21_excerpt:1001-1050", [cnn], EXAMPLE).values
    for form in forms:
        found = tfscan.annotate(form, [cnn], EXAMPLE)
        assert (found.start.tolist(), found.end.tolist(), found.values.tolist()) == ([1000], [1050], expected.tolist())


@pytest.mark.parametrize("peaks", [None, EXAMPLE_DNASE])
def test_a_track_is_the_scans_with_nan_in_its_gaps(peaks, cnn, tmp_path):
    options = {"open_chromatin": peaks, "stride": 20}
    regions = pd.DataFrame({"chrom": ["chr21_excerpt"], "start": [0], "end": [200_000]})
    (result,) = tfscan.scan([EXAMPLE], [cnn], regions=regions, out=tmp_path, **options)
    track = tfscan.track("chr21_excerpt:1-200,000", [cnn], EXAMPLE, **options)
    assert np.asarray(track).shape == (10_000, 1) and np.isnan(track.values[:5]).all()
    scored = track.to_frame().dropna().itertuples(index=False)
    assert {tuple(row[:3]): rounded(np.float32(row[3])) for row in scored} == read_track(result.files["bw"])
    sites = result.to_frame()
    assert len(sites) == result.sites > 0 and sites.summit.between(sites.start, sites.end).all()


def test_variants_are_the_same_from_strings_dicts_and_frames(cnn):
    ref = example_sequence()[999].upper()
    alt = "AC"[ref == "A"]
    forms = [
        f"chr21_excerpt:1000:{ref}:{alt}",
        [f"chr21_excerpt_1000_{ref}_{alt}"],
        {"rs1": f"chr21_excerpt:1000:{ref}:{alt}"},
        pd.Series([f"chr21_excerpt:1000:{ref}:{alt}"]),
        {"chrom": "chr21_excerpt", "pos": 1000, "ref": ref, "alt": alt},
        pd.DataFrame({"Chromosome": ["chr21_excerpt"], "Start": 999, "End": 1000, "A1": ref, "A2": alt}),
        pd.DataFrame({"chrom": ["chr21_excerpt"], "pos": 1000, "REF": ref, "ALT": alt}).set_index(["chrom", "pos"]),
    ]
    (row,) = {row[3:12] for form in forms for row in tfscan.variants(form, [cnn], EXAMPLE)}
    assert row[:2] == (ref, alt) and row[6] == "ok"
    nothing = tfscan.variants(forms[0], [cnn], EXAMPLE, max_p=1e-5).to_frame()
    assert nothing.empty and nothing.p_value.dtype == float


def test_a_model_is_laid_out_once_for_many_calls(cnn, monkeypatch):
    first = list(tfscan.predict(SEQUENCES, [cnn]))
    monkeypatch.setattr(SharedCpuEngine, "__init__", None)
    assert list(tfscan.predict(SEQUENCES, [tfscan.bundled_model("CTCF", "kmer-cnn")])) == first
