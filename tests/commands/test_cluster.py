"""A real scheduler and two workers, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple

import pytest
from distributed import Client
from helpers import EXAMPLE, EXAMPLE_DNASE, contents, example_sequence, is_writing, run, start, wait_until, write_fasta

import tfscan
from tfscan.core.errors import TfscanError
from tfscan.models.file import model_bytes
from tfscan.scanning import cluster as cluster_module

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Dask(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


@pytest.fixture
def dask(tmp_path_factory):
    """The workers have their own working folder and cache, as on another machine."""
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def launch(*arguments):
            env = os.environ | {"TFSCAN_CACHE": str(folder / "cache")}
            process = stack.enter_context(
                subprocess.Popen([*DASK, *arguments, *LOCAL], cwd=folder, env=env, stderr=log)
            )
            stack.callback(process.kill)
            return process

        log = stack.enter_context((folder / "log").open("w"))
        scheduler, file = launch("scheduler", "--port=0", "--scheduler-file=address"), folder / "address"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads=1", "--no-nanny", f"--local-directory={folder}"]
        workers = [launch("worker", address, f"--name={name}", *options) for name in "ab"]
        wait_until(lambda: (folder / "log").read_text().count("Registered to:") == 2, scheduler)
        yield Dask(address, scheduler, workers)


def tracks(folder):
    return {name: content for name, content in contents(folder).items() if not name.endswith(".json")}


@pytest.mark.slow
def test_open_chromatin_reaches_the_workers(dask, cnn, tmp_path):
    genomes = [EXAMPLE, write_fasta(tmp_path / "chrY.fa", {"chrY": example_sequence()[:9000]})]
    sides = {"plain": (None, None), "local": (EXAMPLE_DNASE, None), "remote": (EXAMPLE_DNASE, dask.address)}
    plain, local, remote = (
        [
            tracks(each.files["bw"].parent)
            for each in tfscan.scan(genomes, [cnn], out=tmp_path / out, open_chromatin=peaks, scheduler=at)
        ]
        for out, (peaks, at) in sides.items()
    )
    assert remote == local
    assert (local[0] == plain[0], local[1] == plain[1]) == (False, True)


@pytest.mark.slow
def test_a_cluster_writes_the_files_of_a_local_scan(dask, ctcf, tmp_path, monkeypatch):
    real = example_sequence()
    scaffolds = {f"s|{number}": real[number * 900 :][: 100 + 2 * number] for number in range(400)}
    write_fasta(tmp_path / "scaffolds.fa", scaffolds | {"gap": "N" * 900})
    (tmp_path / "own.safetensors").write_bytes(model_bytes(tfscan.bundled_model("SPI1", "kmer-cnn")))
    models = [ctcf, tfscan.load_model(tmp_path / "own.safetensors"), *tfscan.matrix_models("SOX2")]
    models += tfscan.matrix_models("SP1", "joined")
    (tmp_path / "own.safetensors").unlink()  # the workers get it from the client
    monkeypatch.chdir(tmp_path)
    local, remote = (
        tfscan.scan([EXAMPLE, "scaffolds.fa"], models, out=out, stride=7, bedgraph=True, scheduler=scheduler)
        for out, scheduler in (("local", None), ("remote", dask.address))
    )
    assert all(result.sites for result in local)
    assert [result.counts for result in remote] == [result.counts for result in local]
    assert tracks(tmp_path / "remote") == tracks(tmp_path / "local")
    record = json.loads(remote[0].files["json"].read_text())
    assert (record["engine"], record["options"]["scheduler"]) == ("numba", dask.address)

    with (
        monkeypatch.context() as patch,
        pytest.raises(TfscanError, match=r"the scheduler has tfscan .* Install 0\.0\.0"),
    ):
        patch.setattr(cluster_module, "__version__", "0.0.0")
        tfscan.scan(["scaffolds.fa"], models, scheduler=dask.address)
    monkeypatch.setattr(cluster_module, "_stamp", lambda path: (1, 1))
    with pytest.raises(TfscanError, match=r"A worker finds another file at .*scaffolds\.fa"):
        tfscan.scan(["scaffolds.fa"], models, scheduler=dask.address)


def test_the_workers_of_a_machine_keep_seats_of_their_own(dask):
    with Client(dask.address, set_as_default=False) as client:
        seats = [client.submit(cluster_module.seat, workers=[name], pure=False).result() for name in "abba"]
    assert seats == [0, 1, 1, 0]


@pytest.fixture(scope="module")
def long_scan(tmp_path_factory):
    genome = write_fasta(tmp_path_factory.mktemp("long") / "g.fa", {name: example_sequence() * 4 for name in "abc"})
    return ["scan", genome, "--tf=CTCF", "--arch=kmer-cnn", "--stride=1", "--out"]


def holds_chunks(client, worker):
    """Still to be scored, or scored and still to be fetched."""
    (tasks,), (results,) = client.processing([worker]).values(), client.has_what([worker]).values()
    return any(key.startswith("run") for key in (*tasks, *results))


@pytest.mark.slow
def test_a_worker_killed_midway_changes_nothing(dask, long_scan, tmp_path):
    with start(*long_scan, tmp_path / "remote", "--scheduler", dask.address, stderr=subprocess.PIPE, text=True) as scan:
        wait_until(lambda: is_writing(tmp_path / "remote"), scan)
        dask.workers[0].send_signal(signal.SIGSTOP)
        with Client(dask.address, set_as_default=False) as client:
            wait_until(lambda: holds_chunks(client, "a"), scan)
        dask.workers[0].kill()
        said = scan.stderr.read()
    assert scan.returncode == 0, said
    assert said.count("was lost. The scan goes on") == 1
    run(*long_scan, tmp_path / "local")
    assert tracks(tmp_path / "remote") == tracks(tmp_path / "local")


@pytest.mark.slow
def test_ctrl_c_or_a_lost_scheduler_leaves_no_file(dask, long_scan, tmp_path):
    for fault, status, message in (
        (lambda: scan.send_signal(signal.SIGINT), 130, "Threads: 2."),
        (dask.scheduler.kill, 1, "was lost. Its log may say why."),
    ):
        with start(*long_scan, tmp_path, "--scheduler", dask.address, stderr=subprocess.PIPE, text=True) as scan:
            wait_until(lambda: is_writing(tmp_path), scan)
            fault()
            said = scan.stderr.read()
        assert scan.returncode == status
        assert said.endswith(f"{message}\n") and "Traceback" not in said
        assert not list(tmp_path.iterdir())


def test_bad_input_does_not_wait_for_workers(dask, cnn, tmp_path):
    for worker in dask.workers:
        worker.kill()
    with pytest.raises(TfscanError, match="no record 'x'"):
        tfscan.scan([EXAMPLE], [cnn], out=tmp_path, region=["x"], scheduler=dask.address)


def test_an_address_where_nothing_answers_is_named(cnn, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, socket.create_server(("127.0.0.1", 0)) as silent:
        deaf.bind(("127.0.0.1", 0))
        closed, mute = (f"127.0.0.1:{each.getsockname()[1]}" for each in (deaf, silent))
        for address in (closed, mute, f"tls://{closed}", f"nonsense://{closed}", " "):
            with pytest.raises(TfscanError, match="Give the address"):
                tfscan.scan([EXAMPLE], [cnn], out=tmp_path, scheduler=address)


def test_without_dask_the_extra_is_named(cnn, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(TfscanError, match=r"\[cluster\]"):
        tfscan.scan([EXAMPLE], [cnn], out=tmp_path, scheduler="tcp://127.0.0.1:1")
