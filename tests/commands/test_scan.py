import json
import resource
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import numpy as np
import pybigtools
import pyBigWig
import pytest
from helpers import (
    EXAMPLE,
    changed,
    contents,
    defined_logits,
    example_sequence,
    logit,
    other_strand,
    read_sites,
    read_track,
    run,
    write_fasta,
)

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.engines.cpu.deepd2v import DeepD2VCpuEngine
from tfscan.models.card import OperatingPoint
from tfscan.scoring import grid


def renamed(model, factor, **changes):
    return changed(model, factor=factor, **changes)


@pytest.fixture
def records():
    real = example_sequence()
    return {"chr2": real[:3000] + "N" + real[3001:5020] + "R" + real[5021:6013], "chr10": real[9000:11000]}


@pytest.fixture
def genome(records, tmp_path):
    return write_fasta(tmp_path / "genome.fa", records)


@pytest.fixture
def scan(ctcf, tmp_path_factory):
    def scan_one(genome, model=ctcf, **options):
        return tfscan.scan([genome], [model], out=tmp_path_factory.mktemp("out"), **{"device": "cpu"} | options)[0]

    return scan_one


@pytest.mark.parametrize("stride", [7, 50, 100])
def test_each_bin_holds_its_windows_probability(stride, records, genome, scan, each_ctcf, device):
    windows = {}
    for name, sequence in records.items():
        for start in range(0, len(sequence), stride):
            first = start + stride // 2 - 100
            window = sequence[first : first + 200].upper()
            if first >= 0 and len(window) == 200 and set(window) <= set("ACGT"):
                windows[name, start, start + stride] = window
    result = scan(genome, each_ctcf, stride=stride, device=device)
    track = read_track(result.files["bw"])
    assert track.keys() == windows.keys()
    found = logit([track[place] for place in windows])
    np.testing.assert_allclose(found, defined_logits(each_ctcf, windows.values()), atol=1e-3, rtol=0)
    assert result.counts.windows_scored == len(windows)
    assert result.counts.windows_skipped == sum(-(-len(each) // stride) for each in records.values()) - len(windows)


@pytest.mark.parametrize(("threads", "chunk"), [(1, 4096), (1, 3), (3, 33)])
def test_threads_and_chunks_change_nothing(threads, chunk, genome, scan, monkeypatch):
    expected = scan(genome, stride=10, min_probability=1e-4, threads=2)
    monkeypatch.setattr(DeepD2VCpuEngine, "windows_per_call", chunk)
    found = scan(genome, stride=10, min_probability=1e-4, threads=threads)
    assert expected.sites > 0
    assert read_track(found.files["bw"]) == read_track(expected.files["bw"])
    assert found.files["bed"].read_text() == expected.files["bed"].read_text()


def test_case_and_strand_change_nothing(scan, each_ctcf, tmp_path):
    sequence = example_sequence()[:5000]
    forms = {"given": sequence, "lower": sequence.lower(), "upper": sequence.upper(), "other": other_strand(sequence)}
    track = read_track(scan(write_fasta(tmp_path / "g.fa", forms), each_ctcf).files["bw"])
    values = {form: [value for (name, _, _), value in track.items() if name == form] for form in forms}
    assert len(values["given"]) == 96 and len(set(values["given"])) > 90
    assert values["given"] == values["lower"] == values["upper"] == values["other"][::-1]


def test_regions_select_bins_and_a_blacklist_removes_them(genome, scan, tmp_path):
    whole = read_track(scan(genome).files["bw"])
    (tmp_path / "regions.bed").write_text("10\t549\t551\nchr2\t1000\t1050\n")
    (tmp_path / "blacklist.bed").write_text("chr2\t1099\t1101\n")
    result = scan(
        genome,
        region=["chr2:1,001-1,201", "2:250-250"],
        regions=tmp_path / "regions.bed",
        blacklist=tmp_path / "blacklist.bed",
    )
    starts = [("chr10", 500), ("chr10", 550), ("chr2", 200), ("chr2", 1000), ("chr2", 1150), ("chr2", 1200)]
    assert read_track(result.files["bw"]) == {(name, at, at + 50): whole[name, at, at + 50] for name, at in starts}
    assert result.counts.bins_blacklisted == 2


def test_a_record_name_may_look_like_a_region(scan, tmp_path):
    genome = write_fasta(tmp_path / "g.fa", {"HLA:01": "ACGT" * 100, "HLA:01:02": "AACG" * 100})
    assert {name for name, *_ in read_track(scan(genome, region=["HLA:01:02"]).files["bw"])} == {"HLA:01:02"}
    assert list(read_track(scan(genome, region=["HLA:01:101-150"]).files["bw"])) == [("HLA:01", 100, 150)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"region": ["chr7"]}, "no record 'chr7'. It has chr2, chr10"),
        ({"region": ["chr2:0-5"]}, "count from 1"),
        ({"region": ["chr2:9-5"]}, "after the end"),
        ({"region": ["chr2:a-b"]}, "START-END"),
        ({"region": ["chr2:7000-8000"]}, "only 6,013 bases"),
        ({"stride": 101}, "from 1 to 100"),
        ({"min_probability": float("nan")}, "from 0 to 1"),
    ],
)
def test_bad_options_are_named(options, cause, genome, scan):
    with pytest.raises(TfscanError, match=cause):
        scan(genome, **options)


def test_the_files_agree_with_each_other(scan, ctcf):
    result = scan(EXAMPLE, bedgraph=True)
    track = read_track(result.files["bw"])
    text = {
        (name, int(start), int(end)): float(value) for name, start, end, value in read_sites(result.files["bedgraph"])
    }
    assert text == pytest.approx(track, rel=5e-4)  # three significant digits
    other_reader = pybigtools.open(str(result.files["bw"]))
    assert [value for *_, value in other_reader.records("chr21_excerpt")] == list(track.values())
    with pyBigWig.open(str(result.files["bw"])) as file:
        assert file.header()["nLevels"] > 0

    sites, covered = read_sites(result.files["bed"]), set()
    assert 10 < len(sites) == result.sites < 50  # the excerpt has 25 peaks
    assert {"+", "-"} <= {site[5] for site in sites}
    for number, (name, start, end, label, score, strand, summit, summit_end) in enumerate(sites, 1):
        starts = np.arange(int(start), int(end), 50)
        values = [text[name, at, at + 50] for at in starts]
        covered |= set(starts)
        assert (label, int(score)) == (f"CTCF_{number}", round(1000 * max(values))) and strand in ("+", "-", ".")
        assert int(summit) == int(summit_end) - 1 == pytest.approx(np.average(starts + 25, weights=values), abs=1)
    assert covered == {start for (_, start, _), value in text.items() if value >= ctcf.card.thresholds.sites}

    record = json.loads(result.files["json"].read_text())
    assert record["model"]["weights_sha256"] == ctcf.card.weights_sha256
    assert (record["genome"]["path"], record["options"]["stride"]) == (str(EXAMPLE), 50)
    assert (record["counts"]["windows_scored"], record["counts"]["sites"]) == (9996, len(sites))


@pytest.mark.skipif(not shutil.which("bedtools"), reason="bedtools is not installed")
def test_bedtools_takes_the_sites_as_sorted(genome, scan):
    bed = scan(genome, min_probability=1e-4).files["bed"]
    assert {site[0] for site in read_sites(bed)} == {"chr10", "chr2"}
    for command in (["sort", "-i", bed], ["intersect", "-sorted", "-u", "-a", bed, "-b", bed]):
        assert subprocess.run(["bedtools", *command], capture_output=True, check=True).stdout == bed.read_bytes()


def test_several_models_and_genomes(genome, ctcf, scan, tmp_path):
    halved = msgspec.structs.replace(ctcf.card.calibration, ceiling=ctcf.card.calibration.ceiling / 2)
    second = write_fasta(tmp_path / "v1.2.fasta", {"x": example_sequence()[:900]})
    out = tmp_path / "out"
    tfscan.scan([genome, second], [ctcf, renamed(ctcf, "../<b>\tκ", calibration=halved)], out=out, device="cpu")
    assert {str(path.relative_to(out)) for path in out.rglob("*.*") if path.is_file()} == {
        f"{folder}/{name}.{kind}"
        for folder in ("genome", "v1.2")
        for name in ("CTCF", "_.__b__κ")
        for kind in ("bw", "bed", "json")
    }
    first, other = (read_track(out / "genome" / f"{name}.bw") for name in ("CTCF", "_.__b__κ"))
    assert first == read_track(scan(genome).files["bw"])
    np.testing.assert_allclose(list(other.values()), np.array(list(first.values())) / 2, rtol=1e-3)


def test_both_architectures_share_a_pass(ctcf, scan, tmp_path):
    models = [ctcf, renamed(tfscan.bundled_model("CTCF", "kmer-cnn"), "other")]
    for model, result in zip(models, tfscan.scan([EXAMPLE], models, out=tmp_path, device="cpu"), strict=True):
        assert read_track(result.files["bw"]) == read_track(scan(EXAMPLE, model).files["bw"])


def test_a_tab_in_the_factor_stays_in_its_column(genome, ctcf, tmp_path):
    (result,) = tfscan.scan([genome], [renamed(ctcf, "a\tb")], out=tmp_path, min_probability=0)
    assert read_sites(result.files["bed"])[0][3] == r"a\tb_1"


def test_two_results_with_one_name_are_refused(genome, ctcf, tmp_path):
    for genomes, models in (([genome], [ctcf, renamed(ctcf, "ctcf")]), ([genome, tmp_path / "genome.fa.gz"], [ctcf])):
        with pytest.raises(TfscanError, match="would both be named"):
            tfscan.scan(genomes, models, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_nothing_is_replaced_without_force(genome, ctcf, tmp_path):
    (tmp_path / "CTCF.bed").write_text("mine")
    with pytest.raises(TfscanError, match=r"CTCF\.bed already exists"):
        tfscan.scan([genome], [ctcf], out=tmp_path)
    assert (tmp_path / "CTCF.bed").read_text() == "mine"
    with pytest.raises(TfscanError, match="Cannot write"):
        tfscan.scan([genome], [ctcf], out=tmp_path / "CTCF.bed" / "below")
    tfscan.scan([genome], [ctcf], out=tmp_path, force=True)
    assert (tmp_path / "CTCF.bed").read_text() != "mine"


def test_records_that_cannot_be_scored_are_counted(scan, tmp_path):
    records = {"short": "ACGT" * 49, "empty": "", "unknown": "N" * 999, "good": "ACGT" * 99}
    counts = scan(write_fasta(tmp_path / "g.fa", records)).counts
    assert (counts.records, counts.records_too_short, counts.records_unscored, counts.windows_scored) == (4, 2, 1, 4)


@pytest.mark.parametrize("sequence", ["ACGT" * 49, "N" * 999])
def test_nothing_to_score_points_to_predict(sequence, ctcf, tmp_path):
    with pytest.raises(TfscanError, match="tfscan predict"):
        tfscan.scan([write_fasta(tmp_path / "g.fa", {"a": sequence})], [ctcf], out=tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_force_never_replaces_an_input(genome, ctcf, tmp_path):
    (tmp_path / "CTCF.bed").write_text("chr2\t0\t900\n")
    with pytest.raises(TfscanError, match="one of the inputs"):
        tfscan.scan([genome], [ctcf], regions=tmp_path / "CTCF.bed", out=tmp_path, force=True)
    assert (tmp_path / "CTCF.bed").read_text() == "chr2\t0\t900\n"


def test_a_precision_takes_the_lowest_validation_threshold_whose_lower_bound_reached_it(ctcf, tmp_path):
    rows = [(0.9, 0.9, 0.1, 0.8), (0.6, 0.6, 0.2, 0.45), (0.3, 0.55, 0.4, 0.5), (0.1, 0.5, 0.7, 0.48)]
    curve = [OperatingPoint(*each) for each in rows]
    card = msgspec.structs.replace(ctcf.card, thresholds=msgspec.structs.replace(ctcf.card.thresholds, curve=curve))
    models = [replace(ctcf, card=card)]
    (result,) = tfscan.scan([EXAMPLE], models, precision=0.5, out=tmp_path / "a")
    (same,) = tfscan.scan([EXAMPLE], models, min_probability=0.3, out=tmp_path / "b")
    assert result.threshold == 0.3
    assert read_sites(result.files["bed"]) == read_sites(same.files["bed"]) != []
    for options, message in [
        ({"precision": 0.9}, "Ask for 0.8 or less"),
        ({"min_probability": 0.995}, r"above the ceiling of the CTCF model, 0\.9"),
        ({"precision": 50}, "at most 1"),
        ({"precision": 0.5, "min_probability": 0.5}, "not both"),
    ]:
        with pytest.raises(TfscanError, match=message):
            tfscan.scan([EXAMPLE], models, out=tmp_path / "c", **options)
    assert not (tmp_path / "c").exists()


def test_force_removes_an_earlier_runs_bedgraph_but_no_file_of_the_users(genome, cnn, tmp_path):
    out = tmp_path / "out"
    tfscan.scan([genome], [cnn], out=out, bedgraph=True)
    tfscan.scan([genome], [cnn], out=out, force=True)
    assert sorted(contents(out)) == ["CTCF.bed", "CTCF.bw", "CTCF.json"]
    (out / "CTCF.bedgraph").write_text("mine")
    tfscan.scan([genome], [cnn], out=out, force=True)
    assert (out / "CTCF.bedgraph").read_text() == "mine"


def test_a_genome_that_is_written_over_while_it_waits_gets_no_track(genome, cnn, tmp_path, monkeypatch):
    second, read_chunks = write_fasta(tmp_path / "second.fa", {"x": example_sequence()[:900]}), grid.read_chunks

    def write_over(*arguments):
        write_fasta(second, {"x": example_sequence()[:5000]})
        return read_chunks(*arguments)

    monkeypatch.setattr(grid, "read_chunks", write_over)
    with pytest.raises(TfscanError, match=r"second\.fa changed"):
        tfscan.scan([genome, second], [cnn], out=tmp_path / "out")
    assert {name.partition("/")[0] for name in contents(tmp_path / "out")} == {"genome"}


def test_a_hundred_models_need_few_open_files_and_each_gets_its_own_results(genome, cnn, scan, tmp_path, request):
    kinds = [cnn, *(tfscan.bundled_model(factor, "kmer-cnn") for factor in ("SPI1", "YY1", "REST", "USF1"))]
    options = {"bedgraph": True, "min_probability": 1e-3}
    expected = [scan(genome, renamed(model, "F"), **options) for model in kinds]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))  # macOS's
    models = [renamed(kinds[number % 5], f"F{number}") for number in range(100)]
    for number, result in enumerate(tfscan.scan([genome], models, out=tmp_path, device="cpu", **options)):
        alone = expected[number % 5]
        assert (result.counts, result.sites) == (alone.counts, alone.sites)
        assert all(result.files[kind].read_bytes() == alone.files[kind].read_bytes() for kind in ("bw", "bedgraph"))


def test_a_scan_without_sites_says_how_high_it_got(scan, caplog):
    result = scan(EXAMPLE, region=["chr21_excerpt:1-2000"], min_probability=0.5)
    assert f"highest probability there is {max(read_track(result.files['bw']).values()):.3g}" in caplog.text


@pytest.mark.slow
def test_all_factors_get_sites_and_only_on_request_tracks(tmp_path):
    every, region = tfscan.bundled_models(tf="all"), "chr21_excerpt:1-150000"
    said = run("scan", EXAMPLE, "--tf=all", "--region", region, "--out", tmp_path / "all").stderr
    assert f"{len(every)} factors" in said and len(said.splitlines()) < 10
    assert {path.suffix for path in (tmp_path / "all").iterdir()} == {".bed", ".json"}
    with_tracks = tfscan.scan([EXAMPLE], every, region=[region], tracks=True, out=tmp_path / "tracks")
    for number in (0, 12, 13, len(every) - 1):
        model = tfscan.bundled_model(every[number].card.factor)
        (alone,) = tfscan.scan([EXAMPLE], [model], region=[region], out=tmp_path / "alone")
        assert read_track(alone.files["bw"]) == read_track(with_tracks[number].files["bw"])
        assert alone.files["bed"].read_text() == (tmp_path / "all" / alone.files["bed"].name).read_text()


def test_a_scan_without_tracks_leaves_no_earlier_one(cnn, tmp_path):
    tfscan.scan([EXAMPLE], [cnn], out=tmp_path)
    (tmp_path / "mine.bw").touch()
    run("scan", EXAMPLE, "--tf=CTCF", "--no-tracks", "--force", "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["CTCF.bed", "CTCF.json", "mine.bw"]


def test_all_factors_that_cannot_reach_a_precision_are_named_or_left_out(tmp_path, caplog):
    every = tfscan.bundled_models(tf="all")
    short = [each.card.factor for each in every if max(point.promise for point in each.card.thresholds.curve) < 0.6]
    with pytest.raises(TfscanError, match=f"2 models cannot promise.*{short[0]} 0.*{short[-1]} 0"):
        tfscan.scan([EXAMPLE], tfscan.bundled_models(tf=[short[0], "all", short[-1]]), precision=0.6, out=tmp_path)
    assert not list(tmp_path.iterdir())
    tfscan.scan([EXAMPLE], [tfscan.bundled_model(short[0])], out=tmp_path)  # which would pass for the next run's
    kept = [each.factor for each in tfscan.scan([EXAMPLE], every, precision=0.6, out=tmp_path, force=True)]
    assert sorted({path.stem for path in tmp_path.iterdir()}) == kept
    assert "CTCF" in kept and sorted(kept + short) == [each.card.factor for each in every]
    assert f"cannot reach --precision 0.6: {', '.join(short)}." in caplog.text


def test_tracks_that_would_not_fit_are_refused_before_the_scan(cnn, tmp_path, monkeypatch):
    genome = write_fasta(tmp_path / "g.fa", {"a": example_sequence()[:50_000] + "N" * 500_000})
    (result,) = tfscan.scan([genome], [cnn], bedgraph=True, out=tmp_path / "first")
    size = sum(result.files[kind].stat().st_size for kind in ("bw", "bedgraph"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size // 2))
    with pytest.raises(TfscanError, match=r"GB free.*--no-tracks"):
        tfscan.scan([genome], [cnn], bedgraph=True, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert tfscan.scan([genome], [cnn], tracks=False, out=tmp_path / "sites")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2 * size))  # the Ns take none
    assert tfscan.scan([genome], [cnn], bedgraph=True, out=tmp_path / "out")
