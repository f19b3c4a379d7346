"""--open-chromatin, in every command that takes it."""

import gzip
import hashlib
import json
import shutil

import msgspec
import numpy as np
import pytest
from helpers import (
    EXAMPLE,
    EXAMPLE_DNASE,
    SAVED_AGAIN,
    changed,
    example_sequence,
    logit,
    other_strand,
    read_sites,
    read_track,
    run,
    write_fasta,
)

import tfscan
from tfscan.chromatin.peaks import OpenChromatinFile
from tfscan.core.errors import TfscanError
from tfscan.scanning.threshold import Scale

RECORD = "chr21_excerpt"
PEAKS = [(int(row[1]), int(row[2]), int(row[6])) for row in map(str.split, EXAMPLE_DNASE.read_text().splitlines())]
TRAINING = {"valid_chrom": ["chr2"], "test_chrom": ["chr3"], "arch": "kmer-cnn", "steps": 300, "threads": 1}


def bed(peaks, record=RECORD):
    return "".join("\t".join(map(str, (record, *peak))) + "\n" for peak in peaks)


@pytest.fixture
def scanned(tmp_path, cnn):
    """The result and the track, from the text of a peak file."""

    def scan(text, models=(cnn,), genome=EXAMPLE, **options):
        peaks = None if text is None else tmp_path / "open.bed"
        if peaks:
            peaks.write_bytes(text if isinstance(text, bytes) else text.encode())
        result, *_ = tfscan.scan([genome], models, open_chromatin=peaks, out=tmp_path, force=True, **options)
        return result, read_track(result.files["bw"])

    return scan


def record_of(result):
    return json.loads(result.files["json"].read_text())["open_chromatin"]


def test_every_bundled_head_has_both_fits_and_none_is_from_the_test_data():
    for card in (model.card for model in tfscan.bundled_models()):
        assert card.chromatin.ranked.validation.positives == card.metrics.validation.chromosome_wide.positives
        assert card.chromatin.unranked.validation.auprc > 0
        assert list(card.split.validation.territory) == ["chr20"]


@pytest.mark.parametrize("columns", [2, 3])
def test_closed_dna_falls_and_open_dna_rises(scanned, columns):
    models = [tfscan.bundled_model("ELF1", "kmer-cnn")]
    (_, plain), (result, track) = scanned(None, models), scanned(bed(peak[:columns] for peak in PEAKS), models)
    assert track.keys() == plain.keys()
    summits = np.array([(start + end) // 2 for start, end, _ in PEAKS])
    distances = np.array([abs(summits - start).min() for _, start, _ in track])
    values, before = np.array(list(track.values())), np.array(list(plain.values()))
    assert values[distances > 3000].sum() < before[distances > 3000].sum() / 3
    assert values[distances < 100].sum() > before[distances < 100].sum()
    fit = models[0].card.chromatin_fit(is_ranked=columns == 3)
    assert (result.threshold, record_of(result)["ranked"]) == (fit.sites, columns == 3)


def test_only_the_ranks_of_the_strengths_count_however_the_file_is_saved(scanned):
    _, expected = scanned(EXAMPLE_DNASE.read_text())
    squared = bed((start, end, signal**2 / 7) for start, end, signal in PEAKS)
    texts = [squared, gzip.compress(bed(PEAKS[::-1] + PEAKS[:9]).encode()), bed(PEAKS, "21_excerpt")]
    for text in [*texts, *(save(bed(PEAKS)) for save in SAVED_AGAIN.values())]:
        assert scanned(text)[1] == expected


def test_a_value_is_the_same_for_any_strand_region_thread_count_and_company(scanned, ctcf, tmp_path):
    _, whole = scanned(bed(PEAKS), [ctcf], threads=1)
    company = [ctcf, tfscan.bundled_model("SPI1", "kmer-cnn")]
    _, part = scanned(bed(PEAKS), company, region=[f"{RECORD}:30001-170000"], threads=2)
    assert part == {key: value for key, value in whole.items() if 30_000 <= key[1] < 170_000}
    size, turned = 500_000, write_fasta(tmp_path / "turned.fa", {RECORD: other_strand(example_sequence())})
    _, mirror = scanned(bed((size - end, size - start, signal) for start, end, signal in PEAKS), [ctcf], turned)
    assert {(RECORD, size - end, size - start): value for (_, start, end), value in mirror.items()} == whole


def test_a_record_without_a_peak_is_scored_and_called_as_from_sequence_alone(scanned, tmp_path, caplog):
    genome = write_fasta(tmp_path / "two.fa", {RECORD: example_sequence(), "chrY": example_sequence()})
    for options in ({}, {"precision": 0.5}):
        sides = []
        for text in (None, bed(PEAKS)):
            result, track = scanned(text, genome=genome, **options)
            sites = [row[1:3] for row in read_sites(result.files["bed"]) if row[0] == "chrY"]
            sides.append(({key: value for key, value in track.items() if key[0] == "chrY"}, sites))
        assert sides[0] == sides[1]
        assert sides[0][1]
    assert "has no peak on chrY. That is taken as unknown" in caplog.text
    assert record_of(result)["without_peaks"]["records"] == ["chrY"]


def test_the_rest_of_the_genome_and_other_genomes_change_no_value(scanned, cnn, tmp_path, caplog):
    text = bed(PEAKS) + bed([(start, end, signal + 9) for start, end, signal in PEAKS * 2], "chr2")
    _, alone = scanned(text)
    both = write_fasta(tmp_path / "both.fa", {RECORD: example_sequence(), "chr2": example_sequence()})
    assert alone.items() <= scanned(text, genome=both)[1].items()
    other = write_fasta(tmp_path / "chrY.fa", {"chrY": example_sequence()[:5000]})
    options = {"open_chromatin": tmp_path / "open.bed", "out": tmp_path / "several"}
    assert read_track(tfscan.scan([other, EXAMPLE], [cnn], **options)[1].files["bw"]) == alone
    assert "has no peak on chrY" in caplog.text
    with pytest.raises(TfscanError, match="no record name in common"):
        scanned(text, genome=other)
    with pytest.raises(TfscanError, match="no peak on any of the genomes"):
        tfscan.scan([other, shutil.copy(other, tmp_path / "Y2.fa")], [cnn], force=True, **options)


def test_precision_goes_by_the_fits_own_curve(scanned):
    model = tfscan.bundled_model("ELF1", "kmer-cnn")
    plain, in_cells = Scale.of(model, None), Scale.of(model, OpenChromatinFile(EXAMPLE_DNASE))
    precision = (plain.most_precise().promise + in_cells.most_precise().promise) / 2
    with pytest.raises(TfscanError, match="cannot promise"):
        scanned(None, [model], precision=precision)
    result, _ = scanned(bed(PEAKS), [model], precision=precision)
    curve = model.card.chromatin.ranked.curve
    assert result.threshold == min(point.probability for point in curve if point.least_precision >= precision)
    assert record_of(result)["without_peaks"]["threshold"] == 1


def test_a_head_that_was_fitted_without_strengths_does_not_read_them(scanned, cnn):
    model = changed(cnn, chromatin=msgspec.structs.replace(cnn.card.chromatin, ranked=None))
    result, track = scanned(bed(PEAKS), [model])
    assert record_of(result)["ranked"] is False
    assert track == scanned(bed(peak[:2] for peak in PEAKS))[1]


@pytest.mark.parametrize("factor", ["CTCF", "ZNF384"])
def test_peaks_of_another_assembly_stop_the_run_whatever_the_factor(scanned, factor, tmp_path):
    models = [tfscan.bundled_model(factor, "kmer-cnn")]
    for shift in (19_000, 131_000, 260_000):
        starts = [(start + shift) % 499_000 for start, _, _ in PEAKS]
        with pytest.raises(TfscanError, match=r"do not look like open DNA.*another assembly"):
            scanned(bed((start, start + 150) for start in starts), models)
    assert not list(tmp_path.glob("*.json"))
    assert scanned(bed(PEAKS), models)[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x26\xfc\x8f\x88" + bytes(60), "bigWig.*macs3 callpeak"),
        (gzip.compress(b"BAM\x01" + bytes(60)), "BAM.*macs3 callpeak"),
        (bed((at, at + 100, at % 7) for at in range(0, 499_000, 100)), "covers 100%.*signal track"),
        (bed((at, at + 20) for at in range(0, 499_000, 200)), "rows per Mb.*reads"),
        ("", "holds no peaks"),
    ],
    ids=["bigWig", "BAM", "bedGraph", "reads", "empty"],
)
def test_what_is_not_peaks_is_refused(scanned, content, cause):
    with pytest.raises(TfscanError, match=cause):
        scanned(content)


def test_a_few_peaks_get_warnings(scanned, caplog):
    scanned(bed(PEAKS[:3]))
    assert "the rest is taken as closed" in caplog.text
    assert "It is not checked" in caplog.text


def test_a_model_without_a_fit_is_refused_with_advice(scanned, own_cascade):
    with pytest.raises(TfscanError, match=r"No fit to open chromatin for CTCF.*Train again with --open-chromatin"):
        scanned(bed(PEAKS), [own_cascade])


def test_the_command_records_the_file_and_its_checksum_even_from_a_pipe(tmp_path):
    checksum = hashlib.sha256(EXAMPLE_DNASE.read_bytes()).hexdigest()
    options = ["--tf=CTCF", "--arch=kmer-cnn", "--out", tmp_path, "--open-chromatin=-"]
    assert "Warning" not in run("scan", EXAMPLE, *options, input=EXAMPLE_DNASE.read_text()).stderr
    record = json.loads((tmp_path / "CTCF.json").read_text())["open_chromatin"]
    assert (record["path"], record["sha256"], record["peaks"]) == ("/dev/stdin", checksum, len(PEAKS))


def test_a_variants_windows_have_the_values_of_a_scan(scanned, cnn, tmp_path, caplog):
    sequence, places = example_sequence().upper(), [PEAKS[40][0] + 70, PEAKS[7][1] + 300, 3000]
    genome = write_fasta(tmp_path / "two.fa", {RECORD: sequence, "chrY": sequence})
    region = [f"{RECORD}:{at - 99}-{at + 99}" for at in places]
    result, _ = scanned(bed(PEAKS), genome=genome, stride=1, region=region, bedgraph=True)
    unrounded = {int(start): float(value) for _, start, _, value in read_sites(result.files["bedgraph"])}
    rows = [(record, at) for at in places for record in (RECORD, "chrY")]
    lines = (
        f"{record}\t{at + 1}\t.\t{sequence[at]}\t{other_strand(sequence[at])},<DEL>\t.\t.\t.\n" for record, at in rows
    )
    vcf = tmp_path / "in.vcf"
    vcf.write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines))
    plain, found = (list(tfscan.variants(vcf, [cnn], genome, open_chromatin=at)) for at in (None, EXAMPLE_DNASE))
    assert [row[:11] for row in found[2::4]] == [row[:11] for row in plain[2::4]]
    assert "has no peak on chrY" in caplog.text
    for row, before, at in zip(found[::4], plain[::4], places, strict=True):
        centres = [at + shift for shift in (-44, -31, -18, -5, 6, 19, 32, 45)]
        expected = logit([unrounded[centre] for centre in centres]).mean()
        assert logit(row.ref_probability) == pytest.approx(expected, abs=1e-4)
        assert np.sign(row.delta_logit) == np.sign(before.delta_logit)
    tfscan.annotate_variants(vcf, [cnn], genome, tmp_path / "out.vcf", open_chromatin=EXAMPLE_DNASE)
    written = (tmp_path / "out.vcf").read_text()
    assert f"TFSCAN_CTCF_REF={found[0].ref_probability:.6g},." in written
    assert hashlib.sha256(EXAMPLE_DNASE.read_bytes()).hexdigest() in written


@pytest.fixture(scope="module")
def cells(planted, tmp_path_factory):
    """Of the planted motifs, every other one is open, and only those are bound."""
    folder, (genome, _, summits) = tmp_path_factory.mktemp("cells"), planted
    bound = "".join(bed([(at - 60, at + 60) for at in own[::2]], name) for name, own in summits.items())
    (folder / "bound.bed").write_text(bound)
    open_peaks = [bed([(at - 75, at + 75, at % 9) for at in own[::2]], name) for name, own in summits.items()]
    for name, parts in {"open": open_peaks, "no_chr2": open_peaks[::2], "no_chr3": open_peaks[:2]}.items():
        (folder / f"{name}.bed").write_text("".join(parts))
    (folder / "moved.bed").write_text(bed([(at + 700, at + 850) for at in summits["chr1"]], "chr1"))
    return folder, {"genome": genome, "peaks": folder / "bound.bed", **TRAINING}


@pytest.mark.slow
def test_train_fits_a_model_that_evaluate_sets_beside_the_filters(cells, tmp_path):
    folder, options = cells
    tfscan.train("TOY", tmp_path / "toy.safetensors", open_chromatin=folder / "open.bed", **options)
    model, inputs = tfscan.load_model(tmp_path / "toy.safetensors"), (options["genome"], options["peaks"])
    found = tfscan.evaluate(model, *inputs, open_chromatin=folder / "open.bed", motif="MA0139.1", out=tmp_path)
    auprcs = {each.name: each.auprc for each in found.baselines}
    assert found.model.auprc == model.card.chromatin.ranked.test.auprc == found.card_auprc > 0.9
    assert auprcs["sequence alone"] == model.card.metrics.test.chromosome_wide.auprc < 0.8
    assert min(auprcs[name] for name in ("sequence in open peaks", "open peaks' strength")) > 0.9
    assert auprcs["matrix MA0139.1 in open peaks"] > 0.9 > auprcs["matrix MA0139.1 (CTCF)"]
    assert found.calibration.expected_bound == pytest.approx(found.calibration.bound, rel=0.3)
    assert "with open.bed" in found.files["html"].read_text()
    with pytest.raises(TfscanError, match="no peak on chr3, where the model is judged"):
        tfscan.evaluate(model, *inputs, open_chromatin=folder / "no_chr3.bed", out=tmp_path, force=True)


@pytest.mark.parametrize(("name", "cause"), [("moved", "another assembly"), ("no_chr2", "another --valid-chrom")])
def test_train_refuses_what_it_could_not_fit_before_it_starts(cells, name, cause, tmp_path, monkeypatch):
    monkeypatch.delattr("tfscan.training.trainer.Trainer.fit")
    with pytest.raises(TfscanError, match=cause):
        tfscan.train("TOY", tmp_path / "toy.safetensors", open_chromatin=cells[0] / f"{name}.bed", **cells[1])
