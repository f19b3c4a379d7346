"""One training run, and the file that keeps its figures."""

import time
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from sklearn import metrics
from threadpoolctl import threadpool_limits

from benchmarks.deepd2v_paper.folds import Source, read_fold
from benchmarks.deepd2v_paper.plan import METHODS
from tfscan.core.text import printable
from tfscan.metrics.metrics import auprc, auroc
from tfscan.output.files import file_stem, json_bytes, staged


@dataclass(frozen=True)
class Result:
    roc_auc: float
    pr_auc: float
    f1: float  # at the threshold with the best F1 on the validation examples
    validation_roc_auc: float
    curve: list[float]
    positives: int  # in all three parts
    seconds: float


@dataclass(frozen=True)
class Run:
    source: Source
    method: str
    fold: int
    out: Path

    @property
    def path(self) -> Path:
        return self.out / "runs" / self.source.label / f"{file_stem(self.method)}.{self.fold}.json"

    def result(self) -> Result:
        return msgspec.json.decode(self.path.read_bytes(), type=Result)

    def describe(self) -> str:
        result, name = self.result(), printable(self.source.name)
        return f"{name}, {self.method}, fold {self.fold + 1}: ROC AUC {result.roc_auc:.3f} in {result.seconds:.0f} s."


def perform(run: Run) -> Run:
    method = METHODS[run.method]
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # vanishing gradients would slow some networks by half
    with threadpool_limits(1):
        fold, started = read_fold(run.source, run.fold, method.ratio), time.perf_counter()
        validation, test, curve = method.learn(fold, np.random.default_rng(run.fold))
    precision, recall, thresholds = metrics.precision_recall_curve(validation.labels, validation.scores)
    threshold = thresholds[(precision * recall / (precision + recall + 1e-12))[:-1].argmax()]
    result = Result(
        auroc(test),
        auprc(test),
        float(metrics.f1_score(test.labels, test.scores >= threshold)),
        auroc(validation),
        curve,
        sum(len(part.positives) for part in (fold.training, fold.validation, fold.test)),
        time.perf_counter() - started,
    )
    with staged([run.path], force=True) as drafts:
        drafts[run.path].write_bytes(json_bytes(result))
    return run
