#!/usr/bin/env python3
"""What --open-chromatin gains over the filter, which is the plain track with the bins in open peaks ranked first."""

import argparse
import csv
import gzip
import logging
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
import pybigtools
from commands import data, in_turns, scan
from library_accuracy import FEWEST_PEAKS
from library_sheet import is_wanted, rank
from scaling import print_table
from score_track import BIN, LOWEST, auprc, label_bins, read_genome, read_summits

import tfscan
from tfscan.chromatin.peaks import OpenChromatinFile
from tfscan.datasets.dataset import HeldOut
from tfscan.datasets.held_out import STRIDE, survey
from tfscan.engines.hardware import choose_hardware
from tfscan.genome.genome import Genome
from tfscan.models.library import deepd2v_factors
from tfscan.scoring.scorer import Scorer
from tfscan.training.open_chromatin import ChromatinFitter

DNASE, ATAC = "hg19/dnase_GM12878.narrowPeak.gz", "hg19/open/GM12878.ATAC.narrowPeak.gz"
BANDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
FEWEST_IN_BAND = 50
COPIES = 8


def read_rows(path: Path) -> list[tuple]:
    """Record, start, end and signal."""
    with gzip.open(path, "rt") as lines:
        return [(cells[0], int(cells[1]), int(cells[2]), float(cells[6])) for cells in map(str.split, lines)]


def write_rows(path: Path, rows: list[tuple]) -> Path:
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def strongest(rows: list[tuple], count: int) -> list[tuple]:
    shuffled = [rows[number] for number in np.random.default_rng(0).permutation(len(rows))]
    return sorted(shuffled, key=lambda row: -row[3])[:count]


def of_width(rows: list[tuple], width: int) -> list[tuple]:
    return [(at, max((a + b - width) // 2, 0), (a + b + width) // 2, signal) for at, a, b, signal in rows]


def merged(rows: list[tuple]) -> list[tuple]:
    found = []
    for record, start, end, signal in sorted(rows):
        if found and found[-1][0] == record and start <= found[-1][2]:
            _, start, last_end, last_signal = found.pop()
            end, signal = max(end, last_end), max(signal, last_signal)
        found.append((record, start, end, signal))
    return found


class Judge:
    def __init__(self, record: str, work: Path) -> None:
        self.record, self.work, self.genome = record, work, data(f"hg19/{record}.fa.gz")
        self.bases = read_genome(self.genome)[record]

    def tracks(self, models: list, peaks: Path | None = None) -> list[np.ndarray]:
        found = []
        for result in tfscan.scan([self.genome], models, open_chromatin=peaks, out=self.work, tracks=True, force=True):
            starts, _, values = np.array(list(pybigtools.open(str(result.files["bw"])).records(self.record))).T
            found.append(np.full(len(self.bases) // STRIDE + 1, LOWEST))
            found[-1][starts.astype(int) // STRIDE] = values
        return found

    def in_peaks(self, rows: list[tuple]) -> np.ndarray:
        inside = np.zeros(len(self.bases) // STRIDE + 1)
        for record, start, end, *_ in rows:
            if record == self.record:
                inside[start // STRIDE : -(-end // STRIDE)] = 1
        return inside

    def auprc(self, track: np.ndarray, peaks: Path) -> float:
        labels = label_bins(self.bases, read_summits(peaks)[self.record])
        return auprc(labels, [track[: len(labels) * BIN // STRIDE].reshape(len(labels), -1).max(axis=1)])

    def worst_band(self, tracks: list[np.ndarray], peaks: list[Path]) -> float:
        """The mean probability less the share of windows that are bound."""
        centres, bound = np.arange(len(tracks[0])) * STRIDE + STRIDE // 2, []
        for summits in (np.sort(read_summits(file)[self.record]) for file in peaks):
            bound.append(np.searchsorted(summits, centres - 50) < np.searchsorted(summits, centres + 50))
        values, bound = np.concatenate(tracks), np.concatenate(bound)
        bands, errors = np.searchsorted(BANDS, values[values >= 0]), (values - bound)[values >= 0]
        sizes = np.bincount(bands)
        return max((np.bincount(bands, errors) / sizes.clip(1))[sizes >= FEWEST_IN_BAND], key=abs)


def files(judge: Judge) -> None:
    """The twelve in GM12878, with each kind of peak file."""
    dnase, atac, models = read_rows(data(DNASE)), read_rows(data(ATAC)), tfscan.bundled_models(tf=deepd2v_factors())
    kinds = {
        "DNase": dnase,
        "ATAC": atac,
        "DNase, the stronger half": strongest(dnase, len(dnase) // 2),
        "DNase, every other peak": dnase[::2],
        "DNase, the strongest 20,000": strongest(dnase, 20_000),
        "DNase, 500 bp wide": of_width(dnase, 500),
        "DNase, 2 kb wide and merged": merged(of_width(dnase, 2000)),
        "DNase, BED3": [row[:3] for row in dnase],
        "ATAC, BED3": [row[:3] for row in atac],
    }
    peaks, plain = [data(f"hg19/peaks/{model.card.factor}.narrowPeak.gz") for model in models], judge.tracks(models)
    print(f"Sequence alone: {np.mean(list(map(judge.auprc, plain, peaks))):.3f}")
    print(f"{'':<30}filter   fit  worst band")
    for name, rows in kinds.items():
        tracks, inside = judge.tracks(models, write_rows(judge.work / "open.bed", rows)), judge.in_peaks(rows)
        filtered, found = (list(map(judge.auprc, own, peaks)) for own in ([each + inside for each in plain], tracks))
        print(f"{name:<30}{np.mean(filtered):.3f}  {np.mean(found):.3f}  {judge.worst_band(tracks, peaks):+.3f}")
        if name == "DNase":
            print(
                "  " + ", ".join(f"{m.card.factor} {a} to {b}" for m, a, b in zip(models, filtered, found, strict=True))
            )


def lines(judge: Judge) -> None:
    """Each experiment of another line, with its factor fitted anew to the first experiment that is not of that line."""
    listing, hardware = data("hg19/experiments.tsv"), choose_hardware("cpu")
    rows = sorted(filter(is_wanted, csv.DictReader(listing.read_text().splitlines(), delimiter="\t")), key=rank)
    by_line = defaultdict(list)
    with Genome(data("hg19/chr20.fa.gz")) as chr20:
        open_files = {row["cell_type"]: listing.parent / row["open_chromatin"] for row in rows}
        fitters = {line: ChromatinFitter(chr20, OpenChromatinFile(at).on(chr20)) for line, at in open_files.items()}
        for factor, group in groupby(rows, lambda row: row["tf"]):
            model, own = tfscan.bundled_model(factor), list(group)
            for row in own:
                other = next((each for each in own if each["cell_type"] != row["cell_type"]), None)
                if other and row["cell_type"] != "GM12878" and int(row["on_chr21"]) >= FEWEST_PEAKS:
                    summits = {"chr20": np.unique(read_summits(listing.parent / other["peaks"])["chr20"])}
                    whole = partial(survey, chr20, {"chr20": np.array([[0, chr20.lengths["chr20"]]])}, summits)
                    engine, held_out = Scorer([model], hardware).uncalibrated(), HeldOut(None, None, whole, None, None)
                    fitter, card = fitters[other["cell_type"]], model.card
                    fit = fitter.fit(held_out, engine, card.calibration, model.networks[0], hardware)
                    refitted = replace(model, card=msgspec.structs.replace(card, chromatin=fit))
                    by_line[row["cell_type"]].append((refitted, listing.parent / row["peaks"]))
    print(f"{'':<10}factors  sequence  filter   fit  ratio")
    for line, experiments in by_line.items():
        models, peaks = map(list, zip(*experiments, strict=True))
        plain, inside = judge.tracks(models), judge.in_peaks(read_rows(open_files[line]))
        sides = (plain, [each + inside for each in plain], judge.tracks(models, open_files[line]))
        alone, filtered, found = (np.mean(list(map(judge.auprc, tracks, peaks))) for tracks in sides)
        print(f"{line:<10}{len(models):>7}{alone:>10.3f}{filtered:>8.3f}{found:>7.3f}{found / filtered:>6.2f}")


def speed(judge: Judge) -> None:
    """Copies of chr20, each with its DNase peaks. The whole file has those of the other chromosomes besides."""
    genome, rows = judge.work / "copies.fa", read_rows(data(DNASE))
    letters = gzip.decompress(data("hg19/chr20.fa.gz").read_bytes()).partition(b"\n")[2]
    genome.write_bytes(b"".join(b">copy%d\n" % number + letters for number in range(COPIES)))
    copies = [(f"copy{number}", *row[1:]) for number in range(COPIES) for row in rows if row[0] == "chr20"]
    options = {"without": []}
    for own in (copies, copies + [row for row in rows if row[0] != "chr20"]):
        wide = [(*row[:3], ".", 0, ".", row[3], -1, -1, -1) for row in own]
        options[f"{len(own):,} peaks"] = ["--open-chromatin", write_rows(judge.work / f"{len(own)}.narrowPeak", wide)]
    for chosen in ("--tf=CTCF --threads=1", "--tf=CTCF --threads=2"):
        sides = {
            name: partial(scan, genome, judge.work / "out", *chosen.split(), *own) for name, own in options.items()
        }
        print_table(chosen, in_turns(sides, 3))


def main() -> None:
    tables = {table.__name__: table for table in (files, lines, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", nargs="?", default="chr21", choices=["chr20", "chr21"])
    parser.add_argument("--only", action="append", choices=tables, help="repeatable")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.only or tables:
        with tempfile.TemporaryDirectory() as work:
            tables[name](Judge(options.record, Path(work)))


if __name__ == "__main__":
    main()
