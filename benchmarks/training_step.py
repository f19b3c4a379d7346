#!/usr/bin/env python3
"""Time a training step through the folded k-mer tables, in turns with the same network in plain PyTorch."""

import argparse
import statistics
import time

import torch
from gpu import DEFINITIONS
from torch.nn import functional

from tfscan.engines.torch.folded import FOLDED
from tfscan.networks.network import Network
from tfscan.training.recipes import PRESETS

BATCHES = {("deepd2v", "default"): 128, ("deepd2v", "paper"): 64, ("kmer-cnn", "default"): 128}


def milliseconds(network: Network, batch: int, steps: int = 10) -> float:
    optimiser = torch.optim.Adam([each for each in network.parameters() if each.requires_grad], fused=True)
    windows, labels = torch.randint(4, (batch, 200), dtype=torch.uint8), torch.rand(batch).round()
    times = []
    for _ in range(steps):
        started = time.perf_counter()
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(windows), labels).backward()
        optimiser.step()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    torch.set_num_threads(parser.parse_args().threads)
    for (arch, preset), batch in BATCHES.items():
        sizes, _ = PRESETS[arch][preset]
        pairs = [[milliseconds(kind(sizes), batch) for kind in (DEFINITIONS[arch], FOLDED[arch])] for _ in range(3)]
        plain, folded = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(f"{arch}, {preset}: plain {plain:.1f} ms, folded {folded:.1f} ms, ratio {plain / folded:.1f}")


if __name__ == "__main__":
    main()
