"""Match the record names in a user's files and options to the genome's."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from tfscan.errors import TfscanError
from tfscan.formats.genome import Genome
from tfscan.text import a_few

log = logging.getLogger(__name__)


def match_names(names: Iterable[str], genome: Genome, source: str) -> dict[str, str]:
    """The genome's name for each name that has exactly one: `1` finds `chr1`, and `MT` finds `chrM`."""
    names = list(names)
    matches = {name: name for name in names if name in genome.lengths}
    if len(matches) == len(names):
        return matches
    spellings = defaultdict(list)
    for record in genome.lengths:
        spellings[bare_name(record)].append(record)
    respelled = {
        name: spellings[bare_name(name)][0]
        for name in names
        if name not in matches and len(spellings[bare_name(name)]) == 1
    }
    if respelled:
        name, record = min(respelled.items())
        others = f", and {len(respelled) - 1} more likewise" if len(respelled) > 1 else ""
        log.info(f"{source}: reading {name} as the genome's {record}{others}.")
    return matches | respelled


def find_record(name: str, genome: Genome, option: str) -> str:
    matches = match_names([name], genome, option)
    if not matches:
        raise TfscanError(f"{option}: {genome.path} has no record {name!r}. It has {a_few(genome.lengths)}.")
    return matches[name]


def no_common_name(names: Collection[str], path: Path, genome: Genome) -> TfscanError:
    return TfscanError(
        f"{path} and {genome.path} have no record name in common: the first has {a_few(names)}; "
        f"the second has {a_few(genome.lengths)}. Use files of the same assembly."
    )


def bare_name(name: str) -> str:
    bare = name.lower().removeprefix("chr")
    return "m" if bare in ("mt", "mito") else bare
