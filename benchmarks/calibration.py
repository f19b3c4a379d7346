#!/usr/bin/env python3
"""What the bundled models' probabilities and --precision promise on chr20 and chr21, and what they deliver."""

import argparse
from itertools import pairwise

import numpy as np
from commands import data

import tfscan
from tfscan.core import spans
from tfscan.datasets.examples import Labelled
from tfscan.datasets.held_out import Survey, survey
from tfscan.engines.hardware import choose_hardware
from tfscan.genome.genome import Genome
from tfscan.models.card import OperatingPoint
from tfscan.models.library import deepd2v_factors
from tfscan.models.model import Model
from tfscan.scoring.scorer import Scorer, probabilities
from tfscan.tables.intervals import read_peaks
from tfscan.training.assess import BLOCKS, operating_points

BANDS = (0.05, 0.2, 0.5, 0.8, 1)
PRECISION = 0.5
FOLDS = 5
REGION = 4_000_000 // 50  # windows
STRONG = 0.5
FEWEST_STRONG = 50


def scanned(model: Model, record: str) -> Survey:
    with Genome(data(f"hg19/{record}.fa.gz")) as genome:
        peaks, _ = read_peaks(data(f"hg19/peaks/{model.card.factor}.narrowPeak.gz"), genome)
        logits = Scorer([model], choose_hardware("cpu")).alone()
        return survey(
            genome, {record: spans.single(0, genome.lengths[record])}, {record: peaks[record].summits}, logits
        )


def calls(curve: list[OperatingPoint], bins: Labelled) -> np.ndarray:
    """Whether each called bin is bound. There are none if the precision is refused."""
    thresholds = [point.probability for point in curve if point.promise >= PRECISION]
    return bins.labels[probabilities(bins.scores) >= min(thresholds, default=np.inf)]


def calls_left_out(bins: Labelled) -> np.ndarray:
    """Each block is judged at a threshold that was chosen without it."""
    folds = np.arange(len(bins.labels)) * BLOCKS // len(bins.labels) % FOLDS
    parts = (
        [Labelled(bins.scores[own], bins.labels[own]) for own in (folds != fold, folds == fold)]
        for fold in range(FOLDS)
    )
    return np.concatenate([calls(operating_points(others, None), own) for others, own in parts])


def report(record: str, models: list[Model]) -> None:
    surveys = [scanned(model, record) for model in models]
    windows = Labelled.join([each.windows for each in surveys])
    said, seen = probabilities(windows.scores), windows.labels
    print(f"{record}: the probabilities add up to {said.sum() / seen.sum():.2f} times the bound windows")
    for low, high in pairwise(BANDS):
        own = (said >= low) & (said <= high)
        print(f"  {low} to {high}: {own.sum():,} windows, said {said[own].mean():.3f}, seen {seen[own].mean():.3f}")

    regions = np.concatenate([each.records[0].windows for each in surveys])[said >= STRONG] // REGION
    counts, bound = np.bincount(regions), np.bincount(regions, seen[said >= STRONG])
    shares = bound[counts >= FEWEST_STRONG] / counts[counts >= FEWEST_STRONG]
    print(f"  from {STRONG} up, by 4 Mb: {shares.min():.2f} to {shares.max():.2f} are bound")

    by_factor = {
        model.card.factor: calls_left_out(each.bins)
        if record == "chr20"
        else calls(model.card.thresholds.curve, each.bins)
        for model, each in zip(models, surveys, strict=True)
    }
    precisions = {factor: round(float(own.mean()), 2) for factor, own in by_factor.items() if len(own)}
    print(f"  --precision {PRECISION}: median {np.median(list(precisions.values())):.3f} of {precisions}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="cascade")
    models = tfscan.bundled_models(parser.parse_args().arch, deepd2v_factors())
    for record in ("chr20", "chr21"):
        report(record, models)


if __name__ == "__main__":
    main()
