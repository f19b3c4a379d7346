"""What is compared with what."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfscan.arrays import Numbers
from tfscan.commands.enrich import samples
from tfscan.commands.enrich.samples import Sample
from tfscan.errors import TfscanError
from tfscan.formats.genome import Genome
from tfscan.formats.open_chromatin import OpenChromatin

SUBSET = 0.9  # the share of the peaks that overlap the background, from which they are taken for a part of it
LEAST_OPEN = 0.1  # of each set

log = logging.getLogger(__name__)


class Side(NamedTuple):
    sample: Sample
    contents: Numbers


class _Set(NamedTuple):
    sample: Sample
    path: Path
    description: str = ""


def choose_sides(
    peaks: Path, background: Path | None, chromatin: OpenChromatin | None, genome: Genome
) -> tuple[Side, Side, str]:
    """The peaks, the background, and what that is."""
    random, own = np.random.default_rng(0), _Set(samples.read_sample(peaks, genome), peaks)
    other = _read_background(background, own, genome) if background else None
    if chromatin is not None:
        own, other = _in_open_dna(own, other, _Set(samples.open_sample(chromatin, genome), chromatin.path))
    if other:
        alike = samples.alike_in_width(_sampled(own, random), _sampled(other, random), random)
        return _known(alike[0], peaks, genome), _known(alike[1], other.path, genome), other.description
    known = _known(_sampled(own, random), peaks, genome)
    drawn = samples.draw_background(*known, own.sample, genome, random)
    if len(drawn) < samples.FEWEST:
        raise TfscanError(f"{genome.path} has too little DNA like {peaks} outside its peaks. Give a --background.")
    return known, Side(drawn, samples.contents(drawn, genome)), "genomic intervals of like GC and CpG"


def _read_background(path: Path, peaks: _Set, genome: Genome) -> _Set:
    """What two conditions share stays in both, or it would seem to set one apart."""
    sample = samples.read_sample(path, genome)
    shared = sample.overlaps(peaks.sample)
    if peaks.sample.overlaps(sample).mean() >= SUBSET and shared.mean() < 0.5:
        log.info(f"{peaks.path} is a part of {path}, so it is compared with the rest.")
        return _Set(sample[~shared], path, f"others of {path.name}")
    if shared.any():
        log.info(
            f"{shared.sum():,} of {path} overlap the peaks. They stay in both sets, which makes the effects smaller."
        )
    return _Set(sample, path, f"of {path.name}")


def _in_open_dna(peaks: _Set, background: _Set | None, open_peaks: _Set) -> tuple[_Set, _Set | None]:
    """Only those that overlap an open peak. Without a background, the other open peaks on their records are that."""
    own, every = peaks.sample[peaks.sample.overlaps(open_peaks.sample)], open_peaks.sample
    if background:
        description = f"{background.description}, all open in {open_peaks.path.name}"
        other = _Set(background.sample[background.sample.overlaps(every)], background.path, description)
    else:
        rest = every[np.isin(every.records, own.records) & ~every.overlaps(peaks.sample)]
        other = _Set(rest, open_peaks.path, f"other open peaks of {open_peaks.path.name}")
    counts = f"{len(own):,} of the {len(peaks.sample):,} peaks, and {len(other.sample):,} for the background"
    for kept, whole in ((own, peaks), (other.sample, background or peaks)):
        if len(kept) < max(samples.FEWEST, LEAST_OPEN * len(whole.sample)):
            log.warning(f"Going on without --open-chromatin, as it leaves too few to compare: {counts}.")
            return peaks, background
    log.info(f"Keeping to open chromatin, which leaves {counts}.")
    return peaks._replace(sample=own), other


def _sampled(every: _Set, random: np.random.Generator) -> Sample:
    if len(every.sample) > samples.MOST:
        log.info(f"{every.path}: comparing a random {samples.MOST:,} of {len(every.sample):,} peaks.")
    return samples.trimmed(every.sample.at_most(samples.MOST, random))


def _known(sample: Sample, path: Path, genome: Genome) -> Side:
    contents = samples.contents(sample, genome)
    is_known = ~np.isnan(contents[:, 0])
    samples.require_enough(int(is_known.sum()), path)
    if not is_known.all():
        log.warning(f"{path}: skipped {(~is_known).sum():,} on or near N, or at a record's end.")
    return Side(sample[is_known], contents[is_known])
