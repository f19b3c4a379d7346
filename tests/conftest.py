import os
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, plant_sites, write_fasta
from hypothesis import settings

import tfscan

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """gzip's bytes hold the time, and the processes that share the tests must name them alike."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One for all the processes of a run, so that a kernel is compiled once."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFSCAN_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        yield


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("TFSCAN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TFSCAN_DATA does not point at the real data (see docs/development.md)")
    return Path(folder).resolve()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def ctcf():
    return tfscan.bundled_model("CTCF")


@pytest.fixture(scope="session")
def cnn():
    return tfscan.bundled_model("CTCF", "kmer-cnn")


@pytest.fixture(scope="session")
def deepd2v():
    return tfscan.bundled_model("CTCF", "deepd2v")


@pytest.fixture(scope="session")
def own_cascade():
    """CTCF, as `train` makes it of one factor: a kmer-cnn and a DeepD2V."""
    return tfscan.load_model(RELEASED / "CTCF.cascade.safetensors")


@pytest.fixture(scope="session", params=["deepd2v", "kmer-cnn", "shared"])
def each_network(request, own_cascade, cnn):
    networks = [*own_cascade.networks, cnn.networks[0].only([cnn.card.output, 0, 1])]
    return next(network for network in networks if network.sizes.architecture == request.param)


@pytest.fixture(scope="session", params=["cascade", "deepd2v", "kmer-cnn"])
def each_ctcf(request):
    return tfscan.bundled_model("CTCF", request.param)


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A made-up genome with a motif at each peak: its path, the peaks' path, and the summits by record."""
    folder = tmp_path_factory.mktemp("planted")
    random = np.random.default_rng(1)
    records, summits = {}, {}
    for name, sites in {"chr1": 300, "chr2": 40, "chr3": 40}.items():
        records[name], summits[name] = plant_sites(sites, random)
    rows = [f"{name}\t{at - 60}\t{at + 60}\n" for name, own in summits.items() for at in own]
    (folder / "peaks.bed").write_text("".join(rows))
    return write_fasta(folder / "genome.fa", records), folder / "peaks.bed", summits


@pytest.fixture(scope="session")
def toy_cnn(planted, tmp_path_factory):
    """Learned from the planted chr1, and tested on chr3."""
    path = tmp_path_factory.mktemp("toy") / "toy.safetensors"
    split = {"valid_chrom": ["chr2"], "test_chrom": ["chr3"]}
    return tfscan.train("TOY", path, genome=planted[0], peaks=planted[1], arch="kmer-cnn", steps=300, **split)
