"""Check and time every CUDA path, training included. From a clone: python -m benchmarks.gpu

Needs only torch, triton, numpy, numba, platformdirs and safetensors. Exits with 1 if a check fails.
Times leave out reading and writing files; `tfscan bench` has those too.
"""

import argparse
import gzip
import json
import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import load_file

from tfscan.core import dna
from tfscan.core.arrays import Bases, Floats
from tfscan.core.errors import TfscanError
from tfscan.datasets.examples import Examples, NegativePools, Windows
from tfscan.engines.choice import open_engine, open_torch_engine
from tfscan.engines.engine import Engine, score_all
from tfscan.engines.hardware import Hardware, choose_hardware
from tfscan.engines.torch.folded import FOLDED
from tfscan.engines.torch.settings import full_precision
from tfscan.networks.config import ARCHITECTURES, CASCADE, NETWORKS, Gate, Sizes
from tfscan.networks.deepd2v import DeepD2V
from tfscan.networks.kmer_cnn import KmerCnn
from tfscan.networks.network import Cascade
from tfscan.networks.shared import SharedNetwork
from tfscan.scoring.gated import GatedEngine, Stage
from tfscan.training.recipes import PRESETS
from tfscan.training.steps import repeatable, take_steps

ROOT = Path(__file__).parents[1]
CTCF = ROOT / "tests" / "released" / "CTCF.cascade.safetensors"
LIBRARY = ROOT / "pretrained" / "library.safetensors"
DEFINITIONS = {"deepd2v": DeepD2V, "kmer-cnn": KmerCnn, "shared": SharedNetwork}
FEWEST_STEPS = 40
STRIDE = 50
HUMAN_WINDOWS = 3.1e9 / STRIDE
TOLERANCE = 1e-3
ROUNDING = 1e-5  # cuBLAS and cuDNN may sum the rows of one batch in different orders

Weights = dict[str, Floats]
Check = tuple[str, bool]


def listed_contents(path: Path) -> dict:
    """Without tfscan's own reader, which needs msgspec."""
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["tfscan"])


def bundled(arch: str) -> tuple[Sizes, Weights]:
    path, number = (LIBRARY, 0) if arch == "shared" else (CTCF, NETWORKS[CASCADE].index(arch))
    listed = listed_contents(path)["networks"][number]["sizes"]
    sizes = ARCHITECTURES[arch](
        **{name: tuple(size) if isinstance(size, list) else size for name, size in listed.items()}
    )
    tensors = load_file(path)
    return sizes, {name: tensors[f"{number}/{name}"] for name in sizes.weight_shapes()}


def example_bases() -> Bases:
    lines = gzip.decompress((ROOT / "examples" / "hg19_chr21_excerpt.fa.gz").read_bytes()).splitlines()
    return dna.encode(b"".join(lines[1:]))


def windows_per_second(engine: Engine, bases: Bases, seconds: float) -> float:
    starts = np.arange(4 * engine.workers * engine.windows_per_call) * STRIDE
    genome = np.resize(bases, starts[-1] + dna.WINDOW)
    done, started = 0, time.perf_counter()
    while not done or time.perf_counter() - started < seconds:
        done += score_all(engine, genome, starts).shape[-1]
    return done / (time.perf_counter() - started)


def scoring(arch: str, hardware: Hardware, seconds: float) -> Iterator[Check]:
    networks, bases = list(map(bundled, NETWORKS.get(arch, [arch]))), example_bases()
    gate = Gate(**listed_contents(CTCF)["heads"][0]["gate"])

    def opened(opener) -> Engine:
        first, *later = (opener(*network, hardware) for network in networks)
        return GatedEngine(first, {0: Stage(later[0], gate)} if later else {})

    chosen, plain = opened(open_engine), opened(open_torch_engine)
    definitions = [DEFINITIONS[sizes.architecture].from_weights(sizes, weights) for sizes, weights in networks]
    definition = Cascade(*definitions, gate) if arch == CASCADE else definitions[0]
    if hardware.device == "cuda":
        yield "the Triton kernels pass their probe, and are not slower", chosen.name == "triton"

    every = np.arange(0, len(bases) - dna.WINDOW, STRIDE)
    ranked = every[np.atleast_2d(score_all(chosen, bases, every))[0].argsort()]
    starts = np.r_[ranked[::200], ranked[-400::8], ranked[-1]]
    with torch.inference_mode():
        expected = definition.score(torch.tensor(dna.windows(bases, starts)))
    rates = {}
    for engine in [chosen] if chosen.name == "torch" else [chosen, plain]:
        found = engine.scores(bases, starts)
        mirrored = engine.scores(dna.reverse_complement(bases), len(bases) - dna.WINDOW - starts)
        for other, difference, allowed in (
            ("the definition on the CPU", found - expected.numpy(), TOLERANCE),
            ("the other strand", found - mirrored, ROUNDING),
            ("the same windows in other batches", found[..., 7:] - score_all(engine, bases, starts[7:]), ROUNDING),
        ):
            yield f"{engine.name}: within {abs(difference).max():.1e} of {other}", abs(difference).max() <= allowed
        rate = rates[engine.name] = windows_per_second(engine, bases, seconds)
        print(f"      {engine.name}: {rate:,.0f} windows/s, or {HUMAN_WINDOWS / rate:,.1f} s for a human genome")
    if len(rates) > 1:
        print(f"      {chosen.name} against torch: {rates[chosen.name] / rates['torch']:.1f} times")


def gradients(arch: str, hardware: Hardware) -> Iterator[Check]:
    sizes, weights = bundled(arch)
    windows = torch.tensor(dna.windows(example_bases(), np.arange(16) * 1000))
    found = []
    for kind, device in ((DEFINITIONS[arch], "cpu"), (FOLDED[arch], hardware.device)):
        network = kind.from_weights(sizes, weights).to(device).train()  # cuDNN has no backward pass otherwise
        network.dropout.eval()
        with full_precision(device):
            network(windows.to(device)).sum().backward()
        found.append(torch.cat([each.grad.cpu().ravel() for each in network.parameters() if each.requires_grad]))
    error = ((found[1] - found[0]).norm() / found[0].norm()).item()
    yield f"gradients within {error:.1e} of the definition's", error <= TOLERANCE


def train_on_planted_motif(arch: str, hardware: Hardware, steps: int) -> tuple[Floats, Weights, float]:
    """The losses, the weights, and the seconds of a step."""
    random = np.random.default_rng(0)
    bound, unbound = random.integers(4, size=(2, 2000, dna.WINDOW), dtype=np.uint8)
    bound[:, 60:140] = np.tile(dna.encode(b"TGACGCATTCGGATCA"), 5)
    positives, negatives = Windows.from_bare(bound), Windows.from_bare(unbound)
    sizes, make_recipe = PRESETS[arch]["default"]
    recipe = make_recipe(Examples(positives, negatives), NegativePools(negatives, negatives), steps, 1, random)
    with repeatable(hardware, 0):
        network = FOLDED[arch](sizes)
        recipe.start(network, bundled(arch)[1]["embedding.weight"])
        schedule = recipe.schedule(network.to(hardware.device))
        started = time.perf_counter()
        losses = torch.stack(list(take_steps(network, recipe, schedule, steps))).cpu().numpy()
        return losses, network.weights(), (time.perf_counter() - started) / steps


def training(arch: str, hardware: Hardware, steps: int) -> Iterator[Check]:
    _, first, _ = train_on_planted_motif(arch, hardware, steps)
    losses, second, seconds = train_on_planted_motif(arch, hardware, steps)
    yield f"training halves the loss: from {losses[0]:.2f} to {losses[-1]:.2f}", losses[-1] < losses[0] / 2
    yield "a second run gives the same weights", all(np.array_equal(first[name], second[name]) for name in first)
    print(f"      a training step: {1000 * seconds:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cpu gives the figures to compare with")
    parser.add_argument("--seconds", type=float, default=1, help="the least time for each engine")
    parser.add_argument("--steps", type=int, default=200, help="of training (default: 200)")
    options = parser.parse_args()
    if options.steps < FEWEST_STEPS:
        parser.error(f"--steps must be {FEWEST_STEPS} or more, for the loss to fall.")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    hardware = choose_hardware(options.device)
    print(torch.cuda.get_device_name() if hardware.device == "cuda" else "CPU", f"with torch {torch.__version__}")
    failures = 0
    for arch in (*DEFINITIONS, CASCADE):
        print(arch)
        # Training goes first: it sets up cuBLAS for repeatable sums.
        learning = [training(arch, hardware, options.steps)] if arch in PRESETS else []
        learning += [gradients(arch, hardware)] if arch in DEFINITIONS else []
        for checks in (*learning, scoring(arch, hardware, options.seconds)):
            for claim, holds in checks:
                print(f"{'ok' if holds else 'FAIL':<6}{claim}", flush=True)
                failures += not holds
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    try:
        main()
    except TfscanError as error:
        sys.exit(str(error))
