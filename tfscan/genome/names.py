"""Match the chromosome names in a user's files and options to the genome's."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from tfscan.core.errors import TfscanError
from tfscan.core.text import a_few
from tfscan.genome.genome import Genome
from tfscan.genome.index import ACCESSION, ROMAN, chromosome_of

_PLINK_NUMBERS = {"23": "x", "24": "y"}
_OTHER_NUMERAL = ROMAN | {number: numeral for numeral, number in ROMAN.items()}

log = logging.getLogger(__name__)


class RecordNames:
    """Maps a file's chromosome names to the genome's, where the match is unique. Names may be added in batches."""

    def __init__(self, genome: Genome, source: str) -> None:
        self._genome, self._source = genome, source
        self.matches: dict[str, str] = {}
        self._seen = set[str]()
        self._has_reported = False

    def add(self, names: Iterable[str], are_all: bool) -> None:
        """Match more names. Roman and Arabic numerals are converted all or none, so only if these `are_all` of them."""
        new = [name for name in dict.fromkeys(names) if name not in self._seen]
        self._seen.update(new)
        self.matches |= {name: name for name in new if name in self._genome.lengths}
        found = {name: self._respelled(name) for name in new if name not in self.matches}
        if are_all:
            bare_names = set(map(bare_name, new))
            renumbered = {name: self._renumbered(name, bare_names) for name, record in found.items() if record is None}
            # Many genomes leave out the mitochondrion.
            if all(record or bare_name(name) == "m" for name, record in renumbered.items()):
                found |= renumbered
        respelled = {name: record for name, record in found.items() if record is not None}
        self.matches |= respelled
        if respelled and not self._has_reported:
            name, record = min(respelled.items())
            others = f", and {len(respelled) - 1} more likewise" if len(respelled) > 1 else ""
            log.info(f"{self._source}: reading {name} as the genome's {record}{others}.")
            self._has_reported = True

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for record in self._genome.lengths:
            for spelling in {bare_name(record), bare_name(self._genome.chromosomes.get(record, record))}:
                spellings[spelling].append(record)
        return dict(spellings)

    def _only(self, spelling: str) -> str | None:
        records = self._spellings.get(spelling, [])
        return records[0] if len(records) == 1 else None

    def _respelled(self, name: str) -> str | None:
        """Match a name that is spelled differently: `1` finds `chr1` and NC_000001.11, and `MT` finds `chrM`."""
        bare, spellings = bare_name(name), self._spellings
        is_human = "22" in spellings and "23" not in spellings  # then 23 and 24 can only be PLINK's X and Y
        record = self._only(_PLINK_NUMBERS.get(bare, bare) if is_human else bare)
        # Two versions of one accession are two assemblies.
        are_versions = record and re.match(r"NC_\d+\.", name) and ACCESSION.fullmatch(record)
        return None if are_versions else record

    def _renumbered(self, name: str, own: set[str]) -> str | None:
        """Match `chrIV` to `chr4`, or the reverse, if one side has only Roman numerals and the other only Arabic."""
        bare = bare_name(name)
        roman, arabic = (own, self._spellings) if bare in ROMAN else (self._spellings, own)
        if bare not in _OTHER_NUMERAL or _has_roman(arabic) or not _has_roman(roman):
            return None
        is_mixed = any(number in roman for number in ROMAN.values())
        # X is a sex chromosome, not ten, if there is also a 10, or in a worm, which has no other numeral above V.
        has_sex_chromosome = ("x" in arabic and "10" in arabic) or (bare in ("x", "10") and not _has_roman(roman, 5))
        return None if is_mixed or has_sex_chromosome else self._only(_OTHER_NUMERAL[bare])


def _has_roman(bare_names: Collection[str], above: int = 0) -> bool:
    return any(numeral in bare_names for numeral in list(ROMAN)[above:] if numeral != "x")


def match_names(names: Iterable[str], genome: Genome, source: str) -> dict[str, str]:
    records = RecordNames(genome, source)
    records.add(names, are_all=True)
    return records.matches


def find_record(name: str, genome: Genome, option: str) -> str:
    matches = match_names([name], genome, option)
    if not matches:
        raise TfscanError(f"{option}: {genome.path} has no record {name!r}. It has {a_few(genome.lengths)}.")
    return matches[name]


def no_common_name(names: Collection[str], path: Path, genome: Genome) -> TfscanError:
    return TfscanError(
        f"{path} and {genome.path} have no record name in common: the first has {a_few(names)}; "
        f"the second has {a_few(genome.lengths)}. Use files of the same assembly, or name the records alike in both."
    )


def bare_name(name: str) -> str:
    bare = (chromosome_of(name) or name).lower().removeprefix("chr")
    return "m" if bare in ("mt", "mito") else bare
