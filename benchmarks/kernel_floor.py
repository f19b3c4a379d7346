#!/usr/bin/env python3
"""Each CPU kernel on one thread at stride 50, in turns with a large float32 matrix product.

The floor is the time that the kernel's own multiply-adds would take at that product's rate. It leaves out table
look-ups, pools and the LSTM's gates.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from gpu import STRIDE, bundled, example_bases
from threadpoolctl import threadpool_limits

from tfscan.core.dna import WINDOW
from tfscan.engines.choice import open_engine
from tfscan.engines.cpu.deepd2v import RUN_LENGTHS
from tfscan.engines.cpu.deepd2v_plan import Operation, operations_per_window
from tfscan.engines.hardware import Hardware
from tfscan.networks.config import DeepD2VSizes, KmerCnnSizes

SIDE = 1500


def deepd2v_products(sizes: DeepD2VSizes) -> float:
    counts = operations_per_window(sizes, RUN_LENGTHS[0], STRIDE)
    first, second, third = sizes.filters
    convolutions = counts[Operation.SECOND] * sizes.kernels[1] * first * second
    convolutions += counts[Operation.THIRD] * sizes.kernels[2] * second * third
    return convolutions + 2 * 2 * sizes.steps * 4 * sizes.lstm * (third + sizes.lstm)


def kmer_cnn_products(sizes: KmerCnnSizes) -> float:
    first, second = sizes.filters
    return 2 * STRIDE / sizes.pool * sizes.kernels[1] * first * second + 2 * (first + second) * sizes.dense


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    matrix = np.ones((SIDE, SIDE), np.float32)
    for arch, count_products in (("deepd2v", deepd2v_products), ("kmer-cnn", kmer_cnn_products)):
        sizes, weights = bundled(arch)
        engine = open_engine(sizes, weights, Hardware("cpu", 1))
        starts = np.arange(engine.windows_per_call) * STRIDE
        score = partial(engine.scores, np.resize(example_bases(), starts[-1] + WINDOW), starts)
        pairs = [(seconds(score) / len(starts), seconds(lambda: matrix @ matrix) / SIDE**3) for _ in range(15)]
        per_window, per_product = (1e6 * statistics.median(times) for times in zip(*pairs, strict=True))
        products = count_products(sizes)
        floor = products * per_product
        print(f"{arch}: {products:,.0f} multiply-adds, floor {floor:.2f} us, kernel {per_window:.2f} us a window")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
