"""A dataset from FASTA files of bound and, optionally, unbound sequences."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from tfscan.core import dna, spans
from tfscan.core.arrays import Bases, Ints
from tfscan.core.errors import TfscanError
from tfscan.datasets.dataset import Dataset, describe_files, require_enough
from tfscan.datasets.examples import Examples, NegativePools, Windows
from tfscan.datasets.held_out import Survey
from tfscan.datasets.negatives import (
    PEAK_MARGIN,
    POOL_PER_POSITIVE,
    TRAINING_BASES,
    Background,
    read_background,
    shuffle_dinucleotides,
    strata_of,
)
from tfscan.datasets.split import HELD_OUT_SHARE
from tfscan.engines.engine import Engine
from tfscan.genome.fasta import read_records
from tfscan.genome.genome import Genome
from tfscan.inputs.files import LONGEST_EXAMPLE
from tfscan.models.card import Data, Part, SplitRecord
from tfscan.tables.intervals import Regions, describe_counts

DEFAULT_PRIOR = 0.001  # the share of windows that are bound: about 30,000 sites in a human genome
FEWEST_FOUND = 20
SHUFFLED_POOL = 100_000
SEED_LENGTH = 31  # a match of this many bases marks a positive's place in the genome
SEED_STEP = 64

log = logging.getLogger(__name__)


def dataset_from_sequences(
    positives_path: Path,
    negatives_path: Path | None,
    genome: Genome | None,
    *,
    blacklist_path: Path | None,
    negative_ratio: float | None,
    random: np.random.Generator,
) -> Dataset:
    skipped, seen = Counter[str](), set[bytes]()
    rows, strata = _read_windows(positives_path, "positives", seen, skipped)
    parts = _split_at_random(len(rows), random)
    require_enough(positives_path, "sequences", *map(len, parts))
    positives = [Windows.from_bare(rows[part]) for part in parts]

    prior, backgrounds = DEFAULT_PRIOR, None
    if genome:
        background, prior = _unbound_background(genome, rows, blacklist_path, random)
        backgrounds = [background[part] for part in _split_in_order(len(background.windows))]

    ratio = negative_ratio or 1
    if negatives_path:
        given, _ = _read_windows(negatives_path, "negatives", seen, skipped)
        if negative_ratio and len(given) > (wanted := int(negative_ratio * len(rows))):
            skipped["negatives beyond --negative-ratio"] = len(given) - wanted
            given = given[random.permutation(len(given))[:wanted]]
        negatives = [Windows.from_bare(given[part]) for part in _split_at_random(len(given), random)]
        require_enough(negatives_path, "sequences", *map(len, negatives))
        pools = NegativePools(negatives[0], negatives[0])
    elif backgrounds:
        negatives = [
            source.matched(strata[part], ratio, random) for source, part in zip(backgrounds, parts, strict=True)
        ]
        pools = backgrounds[0].pools(strata[parts[0]], random)
    else:
        log.info("The negatives are dinucleotide shuffles. For a model that scans well, give --genome too.")
        negatives = [_shuffles(rows[part], int(np.ceil(ratio * len(part))), random) for part in parts]
        pool = _shuffles(rows[parts[0]], min(SHUFFLED_POOL, POOL_PER_POSITIVE * len(parts[0])), random)
        pools = NegativePools(pool, pool)

    training, validation, test = map(Examples, positives, negatives)
    calibration = Examples(positives[1], backgrounds[1].windows) if backgrounds else validation

    def survey_sample(engine: Engine) -> Survey:
        sample = calibration.scored(engine)
        return Survey(sample, sample)

    files = describe_files(
        positives=positives_path,
        negatives=negatives_path,
        genome=genome.path if genome else None,
        blacklist=blacklist_path,
    )
    return Dataset(
        validation,
        test,
        survey_sample,
        survey_test=None,
        prior=prior,
        training=training,
        pools=pools,
        data=Data(
            files,
            "file" if negatives_path else "genome" if genome else "dinucleotide shuffles",
            dict(skipped),
        ),
        split=SplitRecord("random", *(Part(len(part), {}) for part in parts)),
    )


def _read_windows(path: Path, kind: str, seen: set[bytes], skipped: Counter[str]) -> tuple[Bases, Ints]:
    """Read each sequence's central window and GC/repeat stratum. Skip duplicates, which could leak across the split."""
    kept, faults = [], Counter[str]()
    for _, letters in read_records(path, LONGEST_EXAMPLE, "Give a record for each site. A genome goes with --peaks."):
        start = (len(letters) - dna.WINDOW) // 2
        window = letters[start : start + dna.WINDOW]
        bases = dna.encode(window)
        if start < 0:
            faults[f"{kind} shorter than {dna.WINDOW} bp"] += 1
        elif dna.UNKNOWN in bases:
            faults[f"{kind} with unknown bases (N)"] += 1
        elif (either_strand := min(bases.tobytes(), dna.reverse_complement(bases).tobytes())) in seen:
            faults[f"{kind} that repeat an earlier sequence"] += 1
        else:
            seen.add(either_strand)
            kept.append(window)
    if not kept:
        raise TfscanError(
            f"{path} has no usable sequence: {describe_counts(faults)}. "
            f"Give distinct records of {dna.WINDOW} bp or more, centred on the site."
        )
    if faults:
        log.warning(f"{path}: {len(kept):,} {kind}; skipped {describe_counts(faults)}.")
    else:
        log.info(f"{path}: {len(kept):,} {kind}.")
    skipped.update(faults)
    letters = b"".join(kept)
    return dna.encode(letters).reshape(-1, dna.WINDOW), strata_of(letters, dna.WINDOW * np.arange(len(kept)))


def _split_in_order(count: int) -> list[Ints]:
    held_out = round(HELD_OUT_SHARE * count)
    return np.split(np.arange(count), [count - 2 * held_out, count - held_out])


def _split_at_random(count: int, random: np.random.Generator) -> list[Ints]:
    order = random.permutation(count)
    return [order[part] for part in _split_in_order(count)]


def _shuffles(rows: Bases, count: int, random: np.random.Generator) -> Windows:
    return Windows.from_bare(np.stack([shuffle_dinucleotides(rows[n % len(rows)], random) for n in range(count)]))


def _unbound_background(
    genome: Genome, positives: Bases, blacklist_path: Path | None, random: np.random.Generator
) -> tuple[Background, float]:
    """Return background from the genome without the positives, and the share of its windows that are bound."""
    blacklist = Regions(blacklist_path).on(genome) if blacklist_path else {}
    territory = {
        record: spans.subtract(spans.single(0, length), blacklist.get(record, spans.NONE))
        for record, length in genome.lengths.items()
    }
    finder = _Finder(positives)
    background = read_background(genome, territory, TRAINING_BASES, random, finder.find)
    found = int(finder.found.sum())
    log.info(f"{found:,} of the positives lie in the {background.known_bases / 1e6:,.1f} Mb read from {genome.path}.")
    if found < FEWEST_FOUND:
        log.warning(
            f"That is too few to show the rate of binding, so the prior is {DEFAULT_PRIOR}. If the positives are from "
            "another species, the model will learn to tell the two apart, and its figures will flatter it."
        )
        return background, DEFAULT_PRIOR
    return background, min(0.5, found * 2 * dna.SUMMIT_REACH / background.known_bases)


class _Finder:
    """Find the positives in the genome, so that hard-negative mining does not take them for negatives.

    It indexes SEED_STEP overlapping seeds from the middle of each positive, so it tries only every SEED_STEP-th base.
    """

    FIRST_SEED = (dna.WINDOW - SEED_STEP - SEED_LENGTH) // 2

    def __init__(self, positives: Bases) -> None:
        middles = dna.both_strands(positives)[:, self.FIRST_SEED :][:, : SEED_STEP + SEED_LENGTH - 1]
        self._seeds, firsts = np.unique(dna.kmer_numbers(middles, SEED_LENGTH), return_index=True)
        self._owners = firsts // SEED_STEP % len(positives)
        self.found = np.zeros(len(positives), bool)

    def find(self, bases: Bases) -> Ints:
        """Return the spans to keep negatives out of, and mark the positives that were found."""
        probes = bases[: len(bases) // SEED_STEP * SEED_STEP].reshape(-1, SEED_STEP)[:, :SEED_LENGTH]
        numbers = dna.kmer_numbers(probes, SEED_LENGTH)[:, 0]
        nearest = np.searchsorted(self._seeds, numbers).clip(max=len(self._seeds) - 1)
        hits = np.flatnonzero((self._seeds[nearest] == numbers) & (probes.max(axis=1) < dna.UNKNOWN))
        self.found[self._owners[nearest[hits]]] = True
        reach = dna.WINDOW - self.FIRST_SEED + PEAK_MARGIN
        return spans.merge(SEED_STEP * hits[:, None] + np.array([SEED_LENGTH - reach - 1, reach]))
