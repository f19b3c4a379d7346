#!/usr/bin/env python3
"""Fit what `--matrix` needs, on chr20, and write pretrained/matrix_join.json. Run it after the library changes.

Each bundled factor that JASPAR has a matrix for stands in for an unknown one: its general score leaves out its own head
and its close relatives'.
"""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
from commands import data
from library_sheet import is_wanted
from scipy.optimize import minimize

import tfscan
from tfscan.chromatin.features import openness
from tfscan.chromatin.peaks import OpenChromatin, OpenChromatinFile
from tfscan.core import spans
from tfscan.core.parallel import ordered_map
from tfscan.datasets.held_out import STRIDE, SurveyedRecord, known_bins
from tfscan.engines.choice import open_engine
from tfscan.engines.engine import score_all
from tfscan.engines.hardware import choose_hardware
from tfscan.genome.genome import Genome
from tfscan.matrix_heads.calibration import FILE, PRIOR, Curves, Join, MatrixFit, Traits, log_information, lone_traits
from tfscan.matrix_heads.choice import Chosen
from tfscan.matrix_heads.general_score import general_network, general_score
from tfscan.matrix_heads.network import network_alone, taps_for
from tfscan.models.card import Calibration, Card
from tfscan.models.library import library_network
from tfscan.pwm import jaspar
from tfscan.pwm.matching import MatchFinder
from tfscan.pwm.matrix import MATCH_PVALUE, Pwm
from tfscan.scoring.grid import Chunk, read_chunks
from tfscan.scoring.match_rules import NO_MATCH
from tfscan.scoring.scorer import probabilities
from tfscan.tables.intervals import read_peaks
from tfscan.training.open_chromatin import most_likely, versions

FEWEST_PEAKS = 50
WEIGHTS = list(product((0.5, 0.75, 1, 1.5), (0, 1, 2)))  # of -log10 p, and the power of the information
LOSS_COST = 10  # what a factor loses against its matrix alone counts so many times more
LEVELS = 120
SAMPLED = 1500  # of each factor's unbound windows, for the fits to open chromatin
THRESHOLDS = np.geomspace(0.02, 0.6, 30)


@dataclass(eq=False)
class Factor:
    card: Card
    chosen: Chosen
    cells: OpenChromatin
    labelled: SurveyedRecord
    summits: np.ndarray

    @property
    def pwm(self) -> Pwm:
        return self.chosen.own_motif.pwm


class Chromosome:
    """With the bundled factors that have a matrix, and enough peaks there in their own experiment."""

    def __init__(self, record: str) -> None:
        self.genome, self.hardware = Genome(data(f"hg19/{record}.fa.gz")), choose_hardware("cpu")
        whole = spans.single(0, length := self.genome.lengths[record])
        listing = data("hg19/experiments.tsv")
        rows = list(filter(is_wanted, csv.DictReader(listing.read_text().splitlines(), delimiter="\t")))
        cells = cache(lambda name: OpenChromatinFile(listing.parent / name).on(self.genome))
        windows = read_chunks(self.genome, [Chunk(record, STRIDE, spans.single(0, length // STRIDE))])
        self.bases, self.starts, self.places = windows.bases, windows.starts, windows.places()
        unlabelled = windows.bins, np.zeros(len(windows.bins), np.float32), known_bins(self.genome, record, whole)
        self.factors = []
        for card in (model.card for model in tfscan.bundled_models("kmer-cnn")):
            own = (card.factor, card.data.cell_type, card.data.files["peaks"].name)
            (row,) = [row for row in rows if (row["tf"], row["cell_type"], Path(row["peaks"]).name) == own]
            entry = next(iter(jaspar.core_named(card.factor)), None)
            if entry and entry.group == jaspar.VERTEBRATES and int(row[f"on_{record}"]) >= FEWEST_PEAKS:
                summits = read_peaks(listing.parent / row["peaks"], self.genome)[0][record].summits
                labelled = SurveyedRecord.of(record, summits, *unlabelled)
                chosen = Chosen(entry.motif, entry.release, entry)
                self.factors.append(Factor(card, chosen, cells(row["open_chromatin"]), labelled, summits))

    def outputs(self, sizes, weights) -> np.ndarray:
        return score_all(open_engine(sizes, weights, self.hardware), self.bases, self.starts)


def precisions(factor: Factor, scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
    """Of the bins, at each bound one's score, whose mean is the AUPRC. Or else the F1 at each threshold."""
    bins = replace(factor.labelled, scores=scores).best_in_bins()
    bound, every = np.sort(bins[factor.labelled.is_bin_bound]), np.sort(bins)
    levels = bound if thresholds is None else thresholds
    hits, calls = (len(own) - np.searchsorted(own, levels) for own in (bound, every))
    return hits / calls if thresholds is None else 2 * hits / (calls + len(bound))


class Fitter:
    def __init__(self) -> None:
        self.dna = Chromosome("chr20")
        self.factors = factors = self.dna.factors
        generals = {each: general_score(each.pwm, each.chosen.names) for each in factors}
        self.similarities = {factor: general.similarity for factor, general in generals.items()}
        general = general_network(list(generals.values()))
        finder = MatchFinder([each.pwm for each in factors], [MATCH_PVALUE] * len(factors))
        self.bits = {}
        for taps in {taps_for(each.pwm) for each in factors}:
            alike = [each for each in factors if taps_for(each.pwm) == taps]
            alone = network_alone([each.pwm for each in alike])
            self.bits.update(zip(alike, self.dna.outputs(alone.sizes, alone.weights), strict=True))
        self.general = dict(zip(factors, self.dna.outputs(general.sizes, general.weights), strict=True))
        self.strengths = dict(zip(factors, finder.strengths(self.dna.bases, self.dna.starts), strict=True))
        self.merits = dict(zip(factors, ordered_map(self._merits, factors, self.dna.hardware.threads), strict=True))

    def _merits(self, factor: Factor) -> np.ndarray:
        """Of each of the WEIGHTS. By the mean AUPRC alone, every matrix would give little but promoters."""
        joins = [None, *(Join(*each) for each in WEIGHTS)]
        alone, *joined = (precisions(factor, self.scores(factor, join)).mean() for join in joins)
        return np.array(joined) - LOSS_COST * (alone - np.array(joined)).clip(0)

    def scores(self, factor: Factor, join: Join | None) -> np.ndarray:
        """As the head's network gives them."""
        if join is None:
            return self.bits[factor]
        strengths, weight = self.strengths[factor], np.float32(join.weight(factor.pwm.information))
        return np.where(strengths > 0, self.general[factor] + weight * strengths, NO_MATCH)

    def fit(self, factors: Sequence[Factor]) -> MatrixFit:
        join = Join(*WEIGHTS[np.mean([self.merits[each] for each in factors], axis=0).argmax()])
        return MatrixFit(library_network().sha256, join, self.curves(factors, join), self.curves(factors, None))

    def curves(self, factors: Sequence[Factor], join: Join | None) -> Curves:
        scores = {factor: self.scores(factor, join) for factor in factors}
        traits = {
            each: join.traits(each.pwm, self.similarities[each]) if join else lone_traits(each.pwm) for each in factors
        }
        plain = plain_curves(scores, traits)
        lines = {}
        for factor, own in scores.items():
            calibration = plain.calibration(traits[factor])
            lines[factor] = np.float32(calibration.slope) * own + np.float32(calibration.intercept)
        ranked, unranked = (self.with_chromatin(lines, is_ranked) for is_ranked in (True, False))
        f1 = []
        for factor, line in lines.items():
            logits = ranked.logits(np.nan_to_num(line, neginf=-1e3), self.around(factor.cells).logit_offset(ranked))
            f1.append(precisions(factor, probabilities(logits), THRESHOLDS))
        sites = float(THRESHOLDS[np.mean(f1, axis=0).argmax()])
        return msgspec.structs.replace(plain, ranked=ranked, unranked=unranked, open_sites=sites)

    @cache  # noqa: B019 (one lives as long as the script)
    def around(self, cells: OpenChromatin):
        return openness(cells, self.dna.bases, self.dna.starts, self.dna.places)

    def with_chromatin(self, lines: dict[Factor, np.ndarray], is_ranked: bool):
        """The factors take turns with the versions of their cells' peaks, as a trained head's windows do."""
        random, parts, ((record, places),) = np.random.default_rng(0), [], self.dna.places
        for number, (factor, line) in enumerate(lines.items()):
            every, labels, around = _versions(factor.cells), factor.labelled.is_window_bound, self.around(factor.cells)
            doubt = np.exp(0.6 * line.clip(None, 0))
            doubt[around.near] *= 1 + 20 * around.features[:, 0]
            chances = (doubt * SAMPLED / doubt.sum()).clip(2e-4, 1)
            chances[labels] = min(SAMPLED / 3 / labels.sum(), 1)
            chances[line == NO_MATCH] = 0
            drawn, cells = np.flatnonzero(random.random(len(line)) < chances), every[number % len(every)]
            cells, own = cells if is_ranked else cells.unranked, [(record, places[drawn])]
            features = openness(cells, self.dna.bases, self.dna.starts[drawn], own).matrix()
            weights = np.where(labels[drawn], PRIOR / labels.mean(), 1) / chances[drawn]
            parts.append((line[drawn].astype(float), features.astype(float), labels[drawn], weights))
        return most_likely(*map(np.concatenate, zip(*parts, strict=True)))


_versions = cache(versions)


def plain_curves(scores: dict[Factor, np.ndarray], traits: dict[Factor, Traits]) -> Curves:
    """Each factor's bound windows are weighted to the prior. Windows that lack a match are left out."""
    tops = [np.quantile(own.clip(own[own > NO_MATCH].min()), 1 - PRIOR) for own in scores.values()]
    top_weights = np.linalg.lstsq([own.top_terms for own in traits.values()], tops)[0]
    rows = []
    for factor, own in scores.items():
        rate = factor.labelled.is_window_bound.mean()
        own, labels = own[own > NO_MATCH], factor.labelled.is_window_bound[own > NO_MATCH]
        every, edges = np.histogram(own, LEVELS)
        bound, totals = np.histogram(own[labels], edges)[0], np.histogram(own, edges, weights=own)[0]
        distance = np.full(LEVELS, log_information(factor.pwm.information))
        from_top = totals / every.clip(1) - top_weights @ traits[factor].top_terms
        rows.append([from_top, distance, bound * PRIOR / rate, every - bound])
    levels, distances, bound, unbound = np.concatenate(rows, axis=1)

    def loss(values: np.ndarray) -> float:
        slope, intercept, ceiling, knee, flattening, power, shift = values
        line = slope * np.exp(power * distances) * levels + intercept + shift * distances
        logs = np.log(ceiling) - np.logaddexp(0, flattening * np.logaddexp(0, line - knee) - line)
        return float(-(bound @ logs + unbound @ np.log(-np.expm1(logs))) / bound.sum())

    limits = [(0.01, 5), (None, None), (0.05, 0.9), (-5, 5), (0, 0.85), (-3, 3), (None, None)]
    found = minimize(loss, [0.5, -3, 0.8, -2, 0.5, 0, 0], jac="3-point", bounds=limits, options={"ftol": 1e-13})
    slope, intercept, *shape, power, shift = found.x.tolist()
    return Curves(top_weights.tolist(), Calibration(slope, intercept, PRIOR, *shape), power, shift, None, None, 0)


if __name__ == "__main__":
    fitter = Fitter()
    FILE.write_bytes(msgspec.json.format(msgspec.json.encode(fitter.fit(fitter.factors))) + b"\n")
