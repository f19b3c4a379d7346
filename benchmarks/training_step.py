#!/usr/bin/env python3
"""Time a training step through the folded k-mer tables, in turns with the same network in plain PyTorch."""

import argparse
import statistics
import time

import torch
from torch.nn import functional

from tfscan.engines.deepd2v_folded import FoldedDeepD2V
from tfscan.models.deepd2v import DeepD2V
from tfscan.training.recipes import PRESETS

BATCHES = {"default": 128, "paper": 64}


def milliseconds(network: DeepD2V, batch: int, steps: int = 10) -> float:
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
    for preset, batch in BATCHES.items():
        sizes, _ = PRESETS[preset]
        pairs = [[milliseconds(kind(sizes), batch) for kind in (DeepD2V, FoldedDeepD2V)] for _ in range(3)]
        plain, folded = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(f"{preset}, batch {batch}: plain {plain:.1f} ms, folded {folded:.1f} ms, ratio {plain / folded:.1f}")


if __name__ == "__main__":
    main()
