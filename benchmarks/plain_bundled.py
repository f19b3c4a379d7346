#!/usr/bin/env python3
"""Windows a second for a bundled network in PyTorch, at the best of three batch sizes. No file is scanned.

DeepD2V runs as defined. The shared network would rebuild its tables for every batch, so here they are built once.
"""

import argparse
import time

import torch

import tfscan
from tfscan.engines.torch.folded import FoldedShared
from tfscan.networks.deepd2v import DeepD2V
from tfscan.networks.network import Network

NETWORKS = {"deepd2v": DeepD2V, "kmer-cnn": FoldedShared}


@torch.inference_mode()
def windows_per_second(network: Network, batch: int, seconds: float = 1.0) -> float:
    windows = torch.randint(4, (batch, 200), dtype=torch.uint8)
    network.score(windows)
    done, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        done += network.score(windows).shape[-1]
    return done / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch", choices=NETWORKS)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    model = tfscan.bundled_model("CTCF", options.arch)
    own = model.networks[0].only([model.card.output])
    network = NETWORKS[options.arch].from_weights(own.sizes, own.weights)
    if isinstance(network, FoldedShared):
        network.fixed_tables = network.fold().detach()
    print(round(max(windows_per_second(network, batch) for batch in (16, 64, 256))))
