#!/usr/bin/env python3
"""The motif word2vec paper's experiment: is a bound region one factor's, or any other's?

Its models are thrown away, so they may see chr21. A tenth of the training regions chooses the epoch.
"""

import argparse
import gzip
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from commands import data
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn import functional

from tfscan.commands.motifs.sites import name_factors
from tfscan.datasets.positives import read_positives
from tfscan.engines.torch.folded import FoldedMotifCnn
from tfscan.genome.genome import Genome
from tfscan.motif_words.library import MotifLibrary, load_library
from tfscan.motif_words.sentences import Matcher
from tfscan.networks.config import VECTORS, MotifCnnSizes
from tfscan.networks.motif_cnn import MotifCnn
from tfscan.tables.intervals import read_peaks
from tfscan.training.vocabulary import prepare_words

PVALUE = 4.0**-8
BATCH = 128
EPOCHS = 100
PATIENCE = 10  # epochs without gain that end a large run
FEWEST_REGIONS = 100
NEAR = 100
SEEDS = 5
COLUMNS = "always no | accuracy | balanced accuracy | AUROC"


class MotifRnn(nn.Module):
    """The paper's text does not give its sizes. This one is as wide as the CNN, and reads blanks before the words."""

    def __init__(self, sizes: MotifCnnSizes) -> None:
        super().__init__()
        self.blank = sizes.blank
        self.embedding = nn.Embedding(sizes.vocabulary, sizes.embedding).requires_grad_(False)
        self.lstm = nn.LSTM(sizes.embedding, sizes.filters[0], batch_first=True)
        self.dense, self.output = nn.Linear(sizes.filters[0], sizes.dense), nn.Linear(sizes.dense, 1)
        self.dropout = nn.Dropout(sizes.dropout)

    def classify(self, frames: torch.Tensor) -> torch.Tensor:
        words = frames.gather(1, (frames != self.blank).byte().argsort(stable=True))
        _, (last, _) = self.lstm(functional.embedding(words, self.dropout(self.embedding.weight)))
        return self.output(self.dropout(self.dense(last[0]).relu()))[:, 0]


NETWORKS = {"CNN": FoldedMotifCnn, "RNN": MotifRnn}


@dataclass(frozen=True)
class Regions:
    factors: np.ndarray
    summits: np.ndarray
    windows: np.ndarray

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, chosen: np.ndarray) -> "Regions":
        return Regions(self.factors[chosen], self.summits[chosen], self.windows[chosen])

    def split(self, random: np.random.Generator) -> tuple["Regions", "Regions"]:
        """90% and 10%."""
        order = random.permutation(len(self))
        return self[order[len(self) // 10 :]], self[order[: len(self) // 10]]

    def even(self, factor: str, random: np.random.Generator) -> "Regions":
        own, others = np.flatnonzero(self.factors == factor), np.flatnonzero(self.factors != factor)
        return self[np.r_[own, random.choice(others, len(own), replace=False)]]


def read_regions(record: str, matcher: Matcher) -> Regions:
    """The 200 bp around each summit. As in the paper, those with no match are dropped."""
    parts = []
    with Genome(data(f"hg19/{record}.fa.gz")) as genome:
        for factor, path in name_factors(list(data("hg19/peaks").glob("*.narrowPeak.gz"))).items():
            if f"{record}\t".encode() in gzip.decompress(path.read_bytes()):
                sites = read_positives(genome, read_peaks(path, genome)[0], {}, Counter())
                parts.append((np.repeat(factor, len(sites)), sites.summits, sites.windows.rows()))
    regions = Regions(*map(np.concatenate, zip(*parts, strict=True)))
    lengths = matcher.of_rows(regions.windows).lengths
    print(
        f"{record}: {len(regions):,} regions of {len(parts)} factors, {np.mean(regions.factors == 'CTCF'):.1%} of them "
        f"CTCF's, with {lengths.mean():.1f} words on average. Dropped {np.sum(lengths == 0)} with none."
    )
    return regions[lengths > 0]


@dataclass(frozen=True)
class Reader:
    """Vectors from the sentences of one chromosome, which the paper also learns before it splits them."""

    matcher: Matcher
    sizes: MotifCnnSizes
    vectors: np.ndarray

    @classmethod
    def learn(cls, regions: Regions, library: MotifLibrary) -> "Reader":
        sizes, fixed = prepare_words(regions.windows, MotifCnnSizes(), library, np.random.default_rng(0))
        return cls(Matcher(library.matrices), sizes, fixed[VECTORS])

    def examples(self, regions: Regions, factor: str) -> tuple[torch.Tensor, torch.Tensor]:
        frames = self.matcher.of_rows(regions.windows).frames(self.sizes.slots, self.sizes.blank)
        return torch.from_numpy(frames).int(), torch.from_numpy(regions.factors == factor).float()

    def epochs(self, kind: type, frames: torch.Tensor, labels: torch.Tensor) -> Iterator[nn.Module]:
        """The network after each epoch of Adam."""
        network = kind(self.sizes)
        network.embedding.weight.copy_(torch.from_numpy(self.vectors))
        optimiser = torch.optim.Adam([each for each in network.parameters() if each.requires_grad], fused=True)
        for _ in range(EPOCHS):
            network.train()
            for batch in torch.randperm(len(labels)).split(BATCH):
                optimiser.zero_grad()
                functional.binary_cross_entropy_with_logits(network.classify(frames[batch]), labels[batch]).backward()
                optimiser.step()
            yield network.eval()


def run(reader: Reader, kind: type, factor: str, training: Regions, test: Regions, seed: int, patience: int) -> list:
    """COLUMNS at the epoch with the least validation loss, and then the best test accuracy of any epoch."""
    torch.manual_seed(seed)
    parts = (*training.split(np.random.default_rng(seed)), test)
    fitted, (validation_frames, validation_labels), (frames, labels) = (reader.examples(part, factor) for part in parts)
    losses, logits, truth = [], [], labels.numpy() == 1
    for network in reader.epochs(kind, *fitted):
        with torch.no_grad():
            loss = functional.binary_cross_entropy_with_logits(network.classify(validation_frames), validation_labels)
            logits.append(torch.cat([network.classify(batch) for batch in frames.split(512)]).numpy())
        losses.append(loss.item())
        if len(losses) - np.argmin(losses) > patience:
            break
    accuracies, kept = ((np.array(logits) > 0) == truth).mean(axis=1), np.argmin(losses)
    balanced, auroc = balanced_accuracy_score(truth, logits[kept] > 0), roc_auc_score(truth, logits[kept])
    return [1 - truth.mean(), accuracies[kept], balanced, auroc, accuracies.max()]


def print_row(*cells: object) -> None:
    print("", *(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells), "", sep=" | ", flush=True)


def ctcf(chr21: Regions, library: MotifLibrary) -> None:
    chr20 = read_regions("chr20", Matcher(library.matrices))
    within, across = Reader.learn(chr21, library), Reader.learn(chr20, library)
    training, test = chr21.split(np.random.default_rng(0))
    near = np.abs(test.summits[:, None] - training.summits).min(axis=1) <= NEAR
    print(f"{near.mean():.0%} of a random split's test regions have a training summit within {NEAR} bp.")
    splits = {
        "Random split": (within, lambda random: chr21.split(random), PATIENCE),
        "Even classes": (within, lambda random: chr21.even("CTCF", random).split(random), EPOCHS),
        "chr20 to chr21": (across, lambda random: (chr20, chr21), PATIENCE),
        "chr20 to chr21, even": (
            across,
            lambda random: (chr20.even("CTCF", random), chr21.even("CTCF", random)),
            EPOCHS,
        ),
    }
    print_row(f"CTCF, mean and standard deviation of {SEEDS} seeds", "", COLUMNS, "best epoch on the test")
    for label, (reader, split, patience) in splits.items():
        for name, kind in NETWORKS.items():
            runs = [
                run(reader, kind, "CTCF", *split(np.random.default_rng(seed)), seed, patience) for seed in range(SEEDS)
            ]
            print_row(
                label, name, *(f"{np.mean(each):.3f} ± {np.std(each, ddof=1):.3f}" for each in zip(*runs, strict=True))
            )


def factors(chr21: Regions, library: MotifLibrary) -> None:
    reader = Reader.learn(chr21, library)
    counts = {factor: count for factor, count in Counter(chr21.factors).most_common() if count >= FEWEST_REGIONS}
    for label, is_even in (("Random split", False), ("Even classes", True)):
        print_row(label, "regions", COLUMNS)
        rows = []
        for factor, count in counts.items():
            random = np.random.default_rng(0)
            regions = chr21.even(factor, random) if is_even else chr21
            rows.append(
                run(reader, FoldedMotifCnn, factor, *regions.split(random), 0, EPOCHS if is_even else PATIENCE)[:-1]
            )
            print_row(factor, count, *rows[-1])
        print_row(f"{len(counts)} factors, weighted", sum(counts.values()), *np.average(rows, 0, list(counts.values())))


def times(chr21: Regions, library: MotifLibrary) -> None:
    reader = Reader.learn(chr21, library)
    examples = reader.examples(chr21.split(np.random.default_rng(0))[0], "CTCF")
    kinds = {"RNN": MotifRnn, "CNN in plain PyTorch": MotifCnn, "CNN with folded tables": FoldedMotifCnn}
    runs, seconds = {name: reader.epochs(kind, *examples) for name, kind in kinds.items()}, {name: [] for name in kinds}
    for _ in range(9):
        for name, epochs in runs.items():
            started = time.perf_counter()
            next(epochs)
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    print_row(f"Sentences of {reader.sizes.slots} words", "seconds for an epoch", "times as fast as the RNN")
    for name, median in medians.items():
        print_row(name, median, medians["RNN"] / median)


def main() -> None:
    parts = {part.__name__: part for part in (ctcf, factors, times)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        library = load_library(data("motifs/encode_motifs.txt.gz"), PVALUE)
        print(f"{len(library.patterns)} patterns; {library.skipped} matrices cannot reach the p-value.")
        chr21 = read_regions("chr21", Matcher(library.matrices))
        for name in options.only or parts:
            parts[name](chr21, library)


if __name__ == "__main__":
    main()
