#!/usr/bin/env python3
"""`--matrix` beside the plain matrix: bundled factors on chr21, each left out of the fit that scores it, and yeast."""

import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from commands import HERE, data, run_python, scan
from matrix_join import Chromosome, Factor, Fitter, precisions

from tfscan.core.parallel import ordered_map
from tfscan.datasets.held_out import Survey
from tfscan.engines.hardware import Hardware
from tfscan.matrix_heads.calibration import MatrixFit
from tfscan.matrix_heads.heads import models_of
from tfscan.metrics.baselines import matrix_baselines, open_baselines
from tfscan.metrics.metrics import auprc
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.scoring.scorer import Scorer

FOLDS = 3
YEAST = {"Abf1": "MA0265.1", "Reb1": "MA0363.1"}


def figures(dna: Chromosome, factor: Factor, fit: MatrixFit) -> dict[str, float]:
    record, motifs = factor.labelled, [factor.chosen.motif]
    (plain,) = matrix_baselines(dna.genome, {record.name: record.bins}, record.is_bin_bound, motifs)
    *_, in_peaks = open_baselines(dna.genome, Survey.of([record]), motifs, factor.cells)
    found = {"the matrix": auprc(plain.bins), "the matrix in open peaks": auprc(in_peaks.bins)}
    older = matrix_baselines(
        dna.genome, {record.name: record.bins}, record.is_bin_bound, jaspar_motifs(factor.card.factor)
    )
    found["JASPAR 2020's, if it has one"] = auprc((older or [plain])[0].bins)
    for score in ("alone", "joined"):
        scorer = Scorer([], Hardware("cpu", 1), references=models_of([factor.chosen], score, fit))
        for name, cells in {score: None, f"{score}, with open chromatin": factor.cells}.items():
            (logits,) = scorer.with_chromatin(cells).logits(dna.bases, dna.starts, dna.places)
            found[name] = precisions(factor, logits).mean()
    return found


def human() -> None:
    fitter = Fitter()
    folds = {factor.card.factor: number % FOLDS for number, factor in enumerate(fitter.factors)}
    fits = [fitter.fit([each for each in fitter.factors if folds[each.card.factor] != fold]) for fold in range(FOLDS)]
    del fitter
    dna = Chromosome("chr21")
    its_fit = {each: fits[folds.get(each.card.factor, 0)] for each in dna.factors}
    rows = list(ordered_map(lambda each: figures(dna, each, its_fit[each]), dna.factors, dna.hardware.threads))
    by_factor = {each.card.factor: row for each, row in zip(dna.factors, rows, strict=True)}
    print(f"| {len(rows)} factors | mean | CTCF | REST | SPI1 | ahead of its baseline |")
    for name in rows[0]:
        baseline = "the matrix in open peaks" if "open" in name else "the matrix"
        shares = [statistics.mean(row[name] for row in rows), *(by_factor[tf][name] for tf in ("CTCF", "REST", "SPI1"))]
        ahead = sum(row[name] > row[baseline] for row in rows)
        print(f"| {name} | {' | '.join(f'{share:.4f}' for share in shares)} | {ahead} |", flush=True)


def yeast(out: Path) -> None:
    """Each matrix comes in a file without a name, which says nothing of its species."""
    genome = data("yeast/sacCer3.fa.gz")
    for factor, matrix in YEAST.items():
        np.savetxt(out / f"{factor}.pfm", jaspar_motifs(matrix)[0].counts.T, "%g")
        for score in ([], ["--matrix-score=joined"]):
            scan(genome, out, "--matrix", out / f"{factor}.pfm", *score)
            options = ["--track", out / f"{factor}.bw", "--motif", matrix]
            found = run_python(HERE / "score_track.py", genome, data(f"yeast/{factor}.bed"), *options)
            print(factor, *score, json.loads(found.output), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        yeast(Path(folder))
    human()
