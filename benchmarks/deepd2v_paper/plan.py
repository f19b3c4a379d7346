"""The experiments: which method runs on which set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import torch

from benchmarks.deepd2v_paper.ablations import CnnOnly, FlatCnn, LstmOnly, OneStrand
from benchmarks.deepd2v_paper.folds import FOLDS, Fold
from benchmarks.deepd2v_paper.methods import Outcome, Product, deepd2v, gkm_svm, one_hot_vectors, random_vectors, rival
from benchmarks.deepd2v_paper.rivals import DanQ, DeepBind, Wscnnlstm
from tfscan.core.errors import UsageError
from tfscan.networks.config import DeepD2VSizes

SEARCH_SPACE = {  # Table 1, less batches of one window, which take 25 times as long
    "blocks": (1, 3, 5, 7),
    "filters": (8, 16, 32, 64, 128),
    "kernel": (3, 9, 16, 24),
    "pool": (2, 4, 8),
    "lstm": (8, 16, 32, 64),
    "dropout": (0.1, 0.2, 0.5),
    "optimiser": ("Adam", "Adadelta"),
    "rate": (1e-2, 1e-3, 1e-4, 1e-5),
    "batch": (32, 64, 128, 256, 512),
}
SEARCH_DRAWS = 8
MOST_MULTIPLY_ADDS = 5_000_000  # for a window, after the first block; Table 1's recommendation takes 650,000


@dataclass(frozen=True)
class Method:
    learn: Callable[[Fold, np.random.Generator], Outcome]
    ratio: int = 1  # negatives for each positive
    folds: int = FOLDS


@dataclass(frozen=True)
class Experiment:
    title: str
    sets: tuple[str, ...]
    methods: dict[str, Method]


def random_draws() -> Iterator[tuple[str, Method]]:
    random = np.random.default_rng(0)
    while True:
        drawn = {name: choices[random.integers(len(choices))] for name, choices in SEARCH_SPACE.items()}
        layers = {name: drawn[name] for name in ("pool", "lstm", "dropout")}
        layers |= {"filters": (drawn["filters"],) * drawn["blocks"], "kernels": (drawn["kernel"],) * drawn["blocks"]}
        try:
            sizes = DeepD2VSizes(**layers)
        except UsageError:  # the blocks leave nothing for the LSTM
            continue
        convolving = sum(sizes.block_positions[1:]) * sizes.pool * drawn["filters"] ** 2 * drawn["kernel"]
        if convolving + sizes.steps * 8 * sizes.lstm * (sizes.lstm + drawn["filters"]) <= MOST_MULTIPLY_ADDS:
            optimiser = getattr(torch.optim, drawn["optimiser"])
            learn = replace(deepd2v(**layers), optimiser=optimiser, learning_rate=drawn["rate"], batch=drawn["batch"])
            yield ", ".join(f"{name} {value}" for name, value in drawn.items()), Method(learn, folds=1)


OURS = {"default": Method(Product("deepd2v", "default")), "paper preset": Method(Product("deepd2v", "paper"))}
AS_WRITTEN = {"as written": Method(deepd2v())}
EXPERIMENTS = {
    "table2": Experiment(
        "Table 2", ("BATF", "SPI1", "EBF1", "EGR1", "REST", "USF1", "authors-BATF", "authors-BCL3"), OURS
    ),
    "rivals": Experiment(
        "Rivals",
        ("BATF", "SPI1", "authors-BATF"),  # on the last, every method has the same examples
        OURS
        | AS_WRITTEN
        | {
            "kmer-cnn": Method(Product("kmer-cnn", "default")),
            "DeepBind": Method(rival(DeepBind)),
            "DanQ": Method(rival(DanQ, patience=5)),
            "small DanQ": Method(rival(partial(DanQ, filters=16, width=24, pool=8, units=32, dense=32))),
            "WSCNNLSTM": Method(rival(Wscnnlstm)),
            "gkmsvm-lite": Method(gkm_svm),
        },
    ),
    "ablations": Experiment(
        "Ablations",
        ("BATF",),
        AS_WRITTEN
        | {
            "one-hot 3-mers": Method(deepd2v(vectors=one_hot_vectors, embedding=64)),
            "one-hot bases": Method(deepd2v(vectors=one_hot_vectors, k=1, embedding=4)),
            "random vectors": Method(deepd2v(vectors=random_vectors)),
            "one strand": Method(deepd2v(OneStrand)),
            "CNN only, maxima": Method(deepd2v(CnnOnly)),
            "CNN only, flattened": Method(deepd2v(FlatCnn)),
            "bi-LSTM only": Method(deepd2v(LstmOnly)),
            "first kernel 24": Method(deepd2v(kernels=(24, 3, 3))),
            **{f"one strand, k {k}": Method(deepd2v(OneStrand, k=k)) for k in (4, 5, 6)},
            **{f"one strand, stride {stride}": Method(deepd2v(OneStrand, kmer_stride=stride)) for stride in (2, 3)},
            **{f"{ratio} negatives to 1": Method(deepd2v(), ratio) for ratio in (2, 3)},
        },
    ),
    "search": Experiment("Random search", ("BATF",), AS_WRITTEN | dict(islice(random_draws(), SEARCH_DRAWS))),
}
METHODS = {name: method for experiment in EXPERIMENTS.values() for name, method in experiment.methods.items()}
