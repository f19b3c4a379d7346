"""Real signals and real failed writes."""

import gzip
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import COMMAND, EXAMPLE, contents, example_sequence, is_writing, run, start, wait_until, write_fasta

import tfscan
from tfscan.core.folders import PARTIAL, staging_folder
from tfscan.output.files import staged

SLOW_SCAN = ["scan", EXAMPLE, "--tf=CTCF", "--stride=1", "--bedgraph", "--force", "--out"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_scan_leaves_earlier_results_and_nothing_else(number, tmp_path):
    (tmp_path / "CTCF.bed").write_text("earlier")
    with start(*SLOW_SCAN, tmp_path, stderr=subprocess.PIPE) as process:
        wait_until(lambda: is_writing(tmp_path), process)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert list(tmp_path.iterdir()) == [tmp_path / "CTCF.bed"]
    assert contents(tmp_path) == {"CTCF.bed": b"earlier"}


def test_a_rerun_clears_what_a_killed_scan_left_but_not_what_a_live_one_is_writing(cnn, tmp_path):
    (tmp_path / "CTCF.bed").write_text("earlier")
    with start(*SLOW_SCAN, tmp_path) as process:
        wait_until(lambda: is_writing(tmp_path), process)
        process.send_signal(signal.SIGSTOP)  # or it might finish first
        try:
            tfscan.scan([EXAMPLE], [tfscan.bundled_model("YY1", "kmer-cnn")], out=tmp_path)
            assert is_writing(tmp_path)
        finally:
            process.kill()
    assert [path.read_text() for path in tmp_path.glob("CTCF*")] == ["earlier"]
    assert is_writing(tmp_path)
    tfscan.scan([EXAMPLE], [cnn], out=tmp_path, force=True)
    assert {path.stem for path in tmp_path.iterdir()} == {"CTCF", "YY1"}


def test_another_machines_files_are_cleared_only_after_a_day_without_change(tmp_path):
    for name, hours in {"live": 23, "dead": 25}.items():
        folder = tmp_path / f"{PARTIAL}{name}"
        folder.mkdir()
        (folder / "0.part").write_text("")
        os.utime(folder / "0.part", (0, time.time() - 3600 * hours))
        os.utime(folder, (0, 0))
    with staging_folder(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [f"{PARTIAL}live"]


def test_a_rerun_clears_the_copy_that_a_killed_run_was_making_in_the_cache(cnn, tmp_path, monkeypatch):
    monkeypatch.setenv("TFSCAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "g.fa.gz").write_bytes(gzip.compress(b">a\n") + gzip.compress(b"ACGT" * 250_000) * 2000)
    with start("scan", tmp_path / "g.fa.gz", "--tf=CTCF", "--out", tmp_path) as process:
        wait_until(lambda: is_writing(tmp_path / "cache" / "genomes", "*/copy.fa"), process)
        process.kill()
    tfscan.scan([EXAMPLE], [cnn], out=tmp_path)
    assert not list(tmp_path.rglob(f"{PARTIAL}*"))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_training_leaves_the_earlier_model(number, planted, tmp_path):
    (tmp_path / "m").write_text("earlier")
    options = ["--genome", planted[0], "--peaks", planted[1], "--arch=kmer-cnn", "--steps=1000"]
    with start("train", "--tf=X", "--force", "--out", tmp_path / "m", *options, stderr=subprocess.PIPE) as process:
        assert any(line.startswith(b"Step") for line in process.stderr)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode in (128 + number, -signal.SIGKILL)
    assert list(tmp_path.iterdir()) == [tmp_path / "m"]
    assert contents(tmp_path) == {"m": b"earlier"}


def test_ctrl_c_during_the_imports_is_quiet(tmp_path):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with start(*SLOW_SCAN, tmp_path, stderr=subprocess.PIPE, env=env) as process:
        assert any(b"typer" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_ctrl_c_ends_a_run_that_waits_inside_a_library(tmp_path):
    """htslib retries a read that a signal has interrupted. Without the watcher, this test would never end."""
    options = ["--tf=CTCF", "--arch=kmer-cnn", "--genome", EXAMPLE, "--out", tmp_path / "out.vcf"]
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    record = f"chr21_excerpt\t500\t.\t{example_sequence()[499]}\tN\t.\t.\t{'X' * 2000}\n"
    with start("variants", "-", *options, stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write(header + record * 1100)
        process.stdin.flush()
        wait_until(lambda: is_writing(tmp_path, "*.records", at_least=0), process)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not list(tmp_path.iterdir())


def test_a_signal_between_two_renames_still_gives_a_whole_set(tmp_path, monkeypatch):
    targets, rename = [tmp_path / name for name in ("a.bw", "a.json", "b.bw", "b.json")], Path.replace

    def interrupted(draft, target):
        monkeypatch.undo()
        rename(draft, target)
        assert not list(tmp_path.glob("*.json"))  # after SIGKILL, none would vouch for a mixed set
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), staged(targets, force=True) as drafts:
        for target, draft in drafts.items():
            target.write_text("earlier")
            draft.write_text("new")
    assert contents(tmp_path) == {target.name: b"new" for target in targets}


def test_a_genome_that_is_written_over_during_a_scan_gives_no_result(tmp_path):
    genome, out = write_fasta(tmp_path / "g.fa", {"a": example_sequence()}), tmp_path / "out"
    with start(
        "scan", genome, "--tf=CTCF", "--stride=3", "--bedgraph", "--out", out, stderr=subprocess.PIPE
    ) as process:
        wait_until(lambda: is_writing(out), process)
        with genome.open("r+b") as file:
            file.seek(-10, os.SEEK_END)
            file.write(b"A")
        assert b"g.fa changed while it was being read" in process.stderr.read()
    assert process.returncode == 1 and not list(out.iterdir())


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


@pytest.fixture
def writers(planted, toy_cnn, tmp_path):
    """Each command that writes files, with the name of one."""
    genome, peaks, _ = planted
    sequence = "".join(genome.read_text().splitlines()[1:100])
    rows = "".join(f"chr1\t{at}\t.\t{sequence[at - 1]}\tA\t.\t.\t.\n" for at in range(300, 3000))
    (tmp_path / "v.vcf").write_text(f"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n{rows}")
    model, data = ["--model", toy_cnn.path], ["--genome", genome, "--peaks", peaks]
    return {
        "scan": (["scan", genome, *model, "--out=."], "TOY.bw"),
        "train": (["train", "--tf=X", *data, "--arch=kmer-cnn", "--steps=200", "--out=m"], "m"),
        "evaluate": (["evaluate", *model, *data, "--out=."], "TOY.kmer-cnn.evaluation.json"),
        "explain": (["explain", *model, *data[:2], "--region=chr1:500-900", "--out=."], "TOY.importance.tsv"),
        "variants": (["variants", tmp_path / "v.vcf", *model, *data[:2], "--out=v.vcf.gz"], "v.vcf.gz"),
        "motifs": (["motifs", peaks, *data[:2], "--out=."], "pairs.tsv"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("command", ["scan", "train", "evaluate", "explain", "variants", "motifs"])
def test_a_failed_write_leaves_the_earlier_result(command, writers, tmp_path):
    (arguments, name), out = writers[command], tmp_path / "out"
    out.mkdir()
    (out / name).write_text("earlier")
    done = run(*arguments, "--force", status=1, cwd=out, preexec_fn=limit_file_size)
    assert done.stderr.splitlines()[-1] == "Error: .: File too large."
    assert list(out.iterdir()) == [out / name]
    assert contents(out) == {name: b"earlier"}


def test_a_failed_copy_to_the_cache_is_named_and_not_kept(tmp_path):
    env = {"TFSCAN_CACHE": str(tmp_path)}
    done = run("scan", EXAMPLE, "--tf=CTCF", status=1, env=env, cwd=tmp_path, preexec_fn=limit_file_size)
    assert "Cannot write to the cache folder" in done.stderr
    assert contents(tmp_path) == {}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize("line", ["predict {} --tf=CTCF --arch=kmer-cnn", "models --tf=CTCF --json"])
def test_a_table_on_a_full_disk_is_a_failure(line, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [*COMMAND, *(word.format(write_fasta(tmp_path / "s.fa", {"a": "AC"})) for word in line.split())]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "Error: No space left on device.\n")
