#!/usr/bin/env python3
"""On chr21: what `--direct` gains, whether sites have a match of their own motif, and `--motif-sites` beside MOODS."""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pysam
from commands import data
from matrix_join import Chromosome, Factor, precisions
from MOODS import scan, tools

import tfscan
from tfscan.core.parallel import ordered_map
from tfscan.datasets.held_out import BIN
from tfscan.engines.hardware import Hardware
from tfscan.metrics.baselines import matrix_baselines
from tfscan.metrics.metrics import auprc
from tfscan.scoring.match_rules import with_match_rules
from tfscan.scoring.scorer import Scorer

FEWEST_DIRECT_PEAKS = 10
REACH = 50
# MOODS and tfscan round scores differently, so a match on the very threshold is given this much room.
LENIENT_P = 2.2e-4


def chr21() -> str:
    with pysam.FastxFile(str(data("hg19/chr21.fa.gz"))) as records:
        return next(records).sequence


def moods_hits(sequence: str, counts: np.ndarray, p_value: float) -> set[tuple[int, str]]:
    """Starts and strands. If the motif is too short for the p-value, they are those of its best word."""
    background = tools.flat_bg(4)
    odds = tools.log_odds(counts.T.tolist(), background, 1)
    threshold = min(tools.threshold_from_p(odds, background, p_value), tools.max_score(odds) - 1e-6)
    by_strand = scan.scan_dna(sequence, [odds, tools.reverse_complement(odds)], background, [threshold] * 2, 7)
    return {(hit.pos, strand) for strand, hits in zip("+-", by_strand, strict=True) for hit in hits}


def has_hit_near(hits: set[tuple[int, str]], width: int, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    centres = np.sort([start + width / 2 for start, _ in hits])
    return centres.searchsorted(lows - REACH) < centres.searchsorted(highs + REACH, "right")


def direct_figures(dna: Chromosome, sequence: str, factor: Factor) -> dict[str, float] | None:
    """A direct peak has a match within 50 bp of its summit. The bins of the other peaks are left out."""
    model, record, summits = tfscan.bundled_model(factor.card.factor), factor.labelled, factor.summits
    counts = model.own_motif.pwm.counts
    direct = summits[has_hit_near(moods_hits(sequence, counts, 2e-4), len(counts), summits, summits)]
    if len(direct) < FEWEST_DIRECT_PEAKS:
        return None
    kept = ~record.is_bin_bound | np.isin(record.bins, direct // BIN)
    bins, labels = record.bins[kept], record.is_bin_bound[kept]
    factor = replace(factor, labelled=replace(record, bins=bins, is_bin_bound=labels))
    (plain,) = matrix_baselines(dna.genome, {record.name: bins}, labels, [factor.chosen.motif])
    found = {"the matrix": auprc(plain.bins)}
    for name, is_direct in {"--tf": False, "--tf --direct": True}.items():
        scorer = Scorer([], Hardware("cpu", 1), references=with_match_rules([model], is_direct, None))
        found[name] = precisions(factor, scorer.logits(dna.bases, dna.starts)[0]).mean()
    return found


def direct(_: Path) -> None:
    dna, sequence = Chromosome("chr21"), chr21()
    found = ordered_map(lambda factor: direct_figures(dna, sequence, factor), dna.factors, dna.hardware.threads)
    rows = {factor.card.is_weak: [] for factor in dna.factors}
    for factor, row in zip(dna.factors, found, strict=True):
        rows[factor.card.is_weak] += [row] if row else []
    for label, some in {"factors": rows[False] + rows[True], "weak heads": rows[True]}.items():
        means = {name: round(float(statistics.mean(row[name] for row in some)), 4) for name in some[0]}
        print(f"{len(some)} {label}, on their direct peaks: {means}", flush=True)


def matches(out: Path) -> None:
    """MOODS judges the rows and the sites."""
    sequence = chr21()
    runs = {
        "--tf all": tfscan.bundled_models(tf="all"),
        "joined": tfscan.matrix_models("SOX2,GRHL2,GATA1,TP53,ESR1,CTCF,MAX,STAT3,ERG,REST", "joined"),
    }
    for name, models in runs.items():
        results = tfscan.scan([data("hg19/chr21.fa.gz")], models, out=out / name, tracks=False, motif_sites=True)
        totals = np.zeros(4, int)
        for model, result in zip(models, results, strict=True):
            if model.own_motif:
                hits, sites = moods_hits(sequence, model.own_motif.pwm.counts, LENIENT_P), result.to_frame()
                rows = read_matches(result.files["motifs.bed"])
                matched = has_hit_near(hits, len(model.own_motif.pwm), sites.start + 25, sites.end - 25)
                totals += len(rows & hits), len(rows), matched.sum(), len(sites)
        print("{}: {:,} of {:,} rows are matches, and {:,} of {:,} sites have one.".format(name, *totals), flush=True)


def beside_moods(out: Path) -> None:
    sequence = chr21()
    for identifier in ("MA0139.2", "MA0106.3", "MA0143.5", "MA0138.3", "MA1930.2"):
        (model,) = tfscan.matrix_models(identifier)
        options = {"out": out / identifier, "tracks": False, "motif_sites": True, "match_p": 1e-4}
        (result,) = tfscan.scan([data("hg19/chr21.fa.gz")], [model], **options)
        ours, theirs = read_matches(result.files["motifs.bed"]), moods_hits(sequence, model.own_motif.pwm.counts, 1e-4)
        common = len(ours & theirs) / len(ours | theirs)
        print(f"{identifier} ({model.card.factor}): {len(ours):,} rows, {len(theirs):,} hits, {common:.2%} in common")
        print(f"  {result.sites_without_motif:,} of its {result.sites:,} sites have no row.", flush=True)


def read_matches(path: Path) -> set[tuple[int, str]]:
    return {(int(row[1]), row[5]) for row in map(str.split, path.read_text().splitlines())}


PARTS = {"moods": beside_moods, "matches": matches, "direct": direct}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    with tempfile.TemporaryDirectory() as folder:
        for part in parser.parse_args().only or PARTS:
            PARTS[part](Path(folder))
