"""Check that each head is specific to its factor, by comparing it with the factor's matrix and the other heads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from tfscan.core import spans
from tfscan.core.arrays import Flags, Floats, Ints
from tfscan.core.parallel import ordered_map
from tfscan.datasets.examples import Labelled
from tfscan.datasets.from_experiments import Source, Study
from tfscan.datasets.held_out import BIN, STRIDE, known_bins, label_bins
from tfscan.datasets.split import Territory
from tfscan.engines.hardware import Hardware
from tfscan.metrics import metrics
from tfscan.metrics.baselines import matrix_baselines
from tfscan.metrics.metrics import auprc
from tfscan.models.card import OTHERS_BASELINE, Specificity
from tfscan.models.model import Model
from tfscan.models.names import symbol_of
from tfscan.pwm.jaspar import jaspar_motifs
from tfscan.scoring import grid
from tfscan.scoring.scorer import Scorer, probabilities

RELATIVE_SHARE = 0.75  # related heads reach this share of each other's AUPRC on the other's peaks (geometric mean)


@dataclass(frozen=True)
class _Tracks:
    """Every model's highest probability in each bin of some held-out DNA."""

    known: Mapping[str, Ints]  # bin indices, by chromosome
    values: Floats  # (models, bins)

    def labelled(self, source: Source) -> tuple[dict[str, Ints], Ints, Flags]:
        """Return the bins that count for an experiment: indices by chromosome, columns in `values`, and labels."""
        by_record, columns, labels, first = {}, [], [], 0
        for record, known in self.known.items():
            if record not in source.silent:
                by_record[record], is_bound = label_bins(known, source.summits.get(record, known[:0]))
                columns.append(first + np.searchsorted(known, by_record[record]))
                labels.append(is_bound)
            first += len(known)
        return by_record, np.concatenate(columns), np.concatenate(labels)


def with_specificity(models: Sequence[Model], study: Study, hardware: Hardware) -> list[Model]:
    """Add to each model its comparison with its matrix and with the other heads, meaning those with no last stage."""
    scorer, split = Scorer(models, hardware), study.split
    validation, test = (_tracks(study, study.split.surveyed(part), scorer) for part in (split.validation, split.test))
    plain = [number for number, model in enumerate(models) if not model.card.gate]
    sources = [study.sources[study.factors[model.card.output or 0].sources[0]] for model in models]
    relatives = _relatives([models[row] for row in plain], [sources[row] for row in plain], validation, plain)
    totals = [tracks.values[plain].sum(axis=0, dtype=float) for tracks in (validation, test)]

    def compare(number: int) -> Model:
        card, source = models[number].card, sources[number]
        assert card.metrics
        own_row = next(row for row in plain if models[row].card.factor == card.factor)

        def others(tracks: _Tracks, total: Floats) -> dict[str, Labelled]:
            _, columns, labels = tracks.labelled(source)
            rest = (total - tracks.values[own_row])[columns].astype(np.float32)
            return {OTHERS_BASELINE: Labelled(rest, labels)} if len(plain) > 1 else {}

        bins, columns, labels = validation.labelled(source)
        matrices = matrix_baselines(study.genome, bins, labels, jaspar_motifs(symbol_of(card.factor)))
        rivals = {matrix.name: matrix.bins for matrix in matrices} | others(validation, totals[0])
        not_ahead_of = list(_rivals_not_beaten(Labelled(validation.values[number, columns], labels), rivals))
        tested = others(test, totals[1]) if card.metrics.test else {}
        metrics = structs.replace(card.metrics, baselines=card.metrics.baselines | _auprcs(tested))
        specificity = Specificity(_auprcs(rivals), not_ahead_of, relatives[card.factor])
        return replace(models[number], card=structs.replace(card, metrics=metrics, specificity=specificity))

    return list(ordered_map(compare, range(len(models)), hardware.threads))


def _tracks(study: Study, territory: Territory, scorer: Scorer) -> _Tracks:
    known = {record: known_bins(study.genome, record, part) for record, part in territory.items()}
    firsts = dict(zip(known, np.cumsum([0, *map(len, known.values())]).tolist(), strict=False))
    values = np.zeros((len(scorer.heads), sum(map(len, known.values()))), np.float32)
    bin_spans = {record: spans.coarsen(part, STRIDE) for record, part in territory.items()}
    threads = scorer.threads()
    for done in grid.score_bins(study.genome, threads, bin_spans, STRIDE, "Comparing the heads"):
        numbers, starts = np.unique(done.bins * STRIDE // BIN, return_index=True)
        record_bins = known[done.chunk.record]
        if (counts := np.isin(numbers, record_bins)).any():
            columns = firsts[done.chunk.record] + np.searchsorted(record_bins, numbers[counts])
            best = probabilities(np.maximum.reduceat(done.scores, starts, axis=1)[:, counts])
            values[:, columns] = np.maximum(values[:, columns], best)
    return _Tracks(known, values)


def _auprcs(samples: Mapping[str, Labelled]) -> dict[str, float]:
    return {name: round(auprc(sample), 4) for name, sample in samples.items()}


def _rivals_not_beaten(own: Labelled, rivals: Mapping[str, Labelled]) -> Iterator[str]:
    """Yield the baselines that the head does not beat. As in `evaluate`, use the 95% interval of its AUPRC lead."""
    resample = partial(metrics.resampled_auprc, draws=metrics.draw_blocks(np.random.default_rng(0)))
    own_resamples = resample(own)
    return (name for name, rival in rivals.items() if metrics.interval(own_resamples - resample(rival))[0] <= 0)


def _relatives(
    models: Sequence[Model], sources: Sequence[Source], tracks: _Tracks, rows: Sequence[int]
) -> dict[str, list[str]]:
    """List each factor's relatives, closest first: pairs whose heads find each other's peaks nearly equally well."""
    bound = [columns[labels] for _, columns, labels in map(tracks.labelled, sources)]
    found = np.empty((len(rows), len(rows)))  # (head, experiment)
    for head, row in enumerate(rows):
        ranks = np.argsort(np.argsort(-tracks.values[row], kind="stable")) + 1
        found[head] = [(np.arange(1, len(peak_bins) + 1) / np.sort(ranks[peak_bins])).sum() for peak_bins in bound]
    shares = (found / found.diagonal().clip(1e-9)).clip(max=1)  # or any head would be close to a useless one
    closeness, names = np.sqrt(shares * shares.T), [model.card.factor for model in models]
    return {
        name: [
            names[other]
            for other in np.argsort(-similarity)
            if similarity[other] >= RELATIVE_SHARE and names[other] != name
        ]
        for name, similarity in zip(names, closeness, strict=True)
    }
