import json
import subprocess

import pytest
from helpers import (
    COMMAND,
    EXAMPLE,
    changed,
    defined_logits,
    example_sequence,
    read_sites,
    read_track,
    run,
    write_fasta,
)

import tfscan
from tfscan.models.file import model_bytes


def imported_by(*arguments):
    lines = run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    return {line.split("|")[-1].strip() for line in lines if line.startswith("import time")}


def test_help_and_scanning_import_neither_torch_nor_gensim(tmp_path):
    for arguments in (["--help"], ["train", "--help"], ["models"]):
        assert imported_by(*arguments) & {"typer", "torch", "gensim", "numba"} == {"typer"}
    for arch in ("cascade", "deepd2v"):
        options = ["--arch", arch, "--out", tmp_path / arch, "--device", "cpu"]
        modules = imported_by("scan", EXAMPLE, "--tf", "CTCF", *options)
        assert modules & {"torch", "gensim", "numba", "sklearn"} == {"numba"}


def test_a_scan_ends_with_its_summary(tmp_path):
    done = run("scan", EXAMPLE, "--tf", "ctcf", cwd=tmp_path)
    assert done.stdout == ""
    counts, sites, files, cost = done.stderr.splitlines()[-4:]
    assert "9,996 windows scored, 4 skipped" in counts
    assert sites.startswith(f"CTCF (cascade): {len(read_sites(tmp_path / 'tfscan-out/CTCF.bed'))} sites")
    assert files == "Wrote tfscan-out/CTCF.bw, tfscan-out/CTCF.bed, tfscan-out/CTCF.json"
    assert "peak memory" in cost


def test_predict_reads_a_pipe_and_prints_a_table(ctcf):
    window = example_sequence()[:200]
    done = run("predict", "-", "--tf", "CTCF", "--flanks", "none", input=f">a\n{window}\n>b\nAC\n")
    header, first, second = (line.split("\t") for line in done.stdout.splitlines())
    assert header == ["name", "tf", "start", "probability", "logit", "status"]
    assert first[:3] + first[5:] == ["a", "CTCF", "0", "ok"]
    assert float(first[4]) == pytest.approx(defined_logits(ctcf, [window])[0], abs=1e-3)
    assert second == ["b", "CTCF", "NA", "NA", "NA", "too_short"]


def test_models_shows_the_cards(ctcf):
    assert f"{ctcf.card.metrics.test.chromosome_wide.auprc:.3f}" in run("models").stdout
    assert json.loads(run("models", "--tf", "CTCF", "--json").stdout)[0]["weights_sha256"] == ctcf.card.weights_sha256
    cards = json.loads(run("models", "--arch", "kmer-cnn", "--json").stdout)
    assert {card["architecture"] for card in cards} == {"kmer-cnn"}


def test_users_text_stays_text_in_the_terminal(ctcf, tmp_path):
    model = changed(ctcf, factor="[bold]:smile:\x1b[2J")
    (tmp_path / "m").write_bytes(model_bytes(model))
    shown = run("models", "--model", tmp_path / "m").stdout
    said = run("scan", EXAMPLE, "--model", tmp_path / "m", "--out", tmp_path).stderr
    for text in (shown, said):
        assert r"[bold]:smile:\x1b[2J" in text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["scan", EXAMPLE], 2, "--tf NAME"),
        (["scan", EXAMPLE, "--tf", "CTCF", "--threads", "0"], 2, "--threads"),
        (["scan", EXAMPLE, "--tf", "CTCF", "--arch", "x"], 2, "deepd2v"),
        (["scan", EXAMPLE, "--tf", "CTFC"], 1, "CTCF"),
        (["scan", "missing.fa", "--tf", "CTCF"], 1, "missing.fa: No such file"),
        (["predict", "missing.fa", "--tf", "CTCF"], 1, "missing.fa: No such file"),
        (["predict", EXAMPLE, "--model", "missing"], 1, "missing: No such file"),
        (["scan", EXAMPLE, "--tf", "CTCF", "--regions", "a", "--regions=b"], 2, "--regions can be given only once"),
        (["scan", EXAMPLE, "--tf", "CTCF", "--out", "-"], 2, "--out - means stdout"),
        (["explain", "--sequences", EXAMPLE, "--tf", "CTCF", "--out", "-"], 2, "--out - means stdout"),
        (["evaluate", "--genome", EXAMPLE, "--peaks", EXAMPLE, "--tf", "CTCF", "--out", "-"], 2, "means stdout"),
        (["motifs", EXAMPLE, "--genome", EXAMPLE, "--out", "-"], 2, "--out - means stdout"),
        (["motifs", EXAMPLE, "--genome", EXAMPLE, "--device", "cuda"], 2, "CPU alone"),
        (["scan", EXAMPLE, "--tf", "CTCF", "--regions", "-", "--blacklist", "-"], 2, "Only one input"),
        (["bench", "--stride", "0"], 2, "--stride"),
        (["train", "--tf", "X", "--out", "m", "--peaks", "p.bed"], 2, "--genome"),
    ],
)
def test_errors_are_one_line(arguments, status, message, tmp_path):
    done = run(*arguments, status=status, cwd=tmp_path)
    assert done.stdout == ""
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_is_quiet(tmp_path):
    path = write_fasta(tmp_path / "s.fa", {f"record{number}": "AC" for number in range(20_000)})
    with subprocess.Popen([*COMMAND, "predict", path, "--tf", "CTCF"], stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_piped_blacklist_serves_every_genome(tmp_path):
    genomes = [write_fasta(tmp_path / name, {"chr1": "ACGT" * 200}) for name in ("a.fa", "b.fa")]
    done = run("scan", *genomes, "--tf", "CTCF", "--blacklist", "/dev/stdin", input="chr1\t200\t350\n", cwd=tmp_path)
    assert done.stderr.count("3 blacklisted") == 2


def test_regions_come_from_stdin_and_quiet_says_nothing(tmp_path):
    done = run(
        "scan",
        EXAMPLE,
        "--tf=CTCF",
        "--min-probability=0",
        "--regions",
        "-",
        "-q",
        input="chr21_excerpt\t500\t600\n",
        cwd=tmp_path,
    )
    assert done.stderr == done.stdout == ""
    assert [start for _, start, _ in read_track(tmp_path / "tfscan-out" / "CTCF.bw")] == [500, 550]
    assert "already exists" in run("scan", EXAMPLE, "--tf=CTCF", "--quiet", cwd=tmp_path, status=1).stderr


def test_one_file_goes_to_stdout(planted, tmp_path):
    vcf = f"chr21_excerpt\t501\t.\t{example_sequence()[500]}\tAA\n"
    done = run("variants", "-", "--genome", EXAMPLE, "--tf=CTCF", "--out", "-", input=vcf, cwd=tmp_path)
    assert done.stdout.startswith("##fileformat=VCF") and "=ok" in done.stdout.splitlines()[-1]
    options = ["--genome", planted[0], "--peaks", planted[1], "--arch=kmer-cnn", "--steps=150", "--quiet"]
    done = subprocess.run([*COMMAND, "train", "--tf=T", *options, "--out", "-"], capture_output=True, cwd=tmp_path)
    assert done.stderr == b"" and not list(tmp_path.iterdir())
    (tmp_path / "m").write_bytes(done.stdout)
    assert tfscan.load_model(tmp_path / "m").card.factor == "T"
