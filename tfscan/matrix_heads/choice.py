"""Resolve `--matrix` arguments (files, JASPAR IDs, factor names or groups of species) to matrices."""

import logging
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few, printable
from tfscan.inputs.in_memory import File
from tfscan.matrix_heads.network import WIDEST
from tfscan.models.library import ALL, with_guesses
from tfscan.models.names import factor_key, is_family, jaspar_name, same_factor
from tfscan.models.own_motif import OwnMotif
from tfscan.pwm import jaspar
from tfscan.pwm.families import SAME_FAMILY
from tfscan.pwm.formats import UNNAMED, read_motifs
from tfscan.pwm.matrix import Motif, Pwm
from tfscan.pwm.similarity import similarity

LEAST_INFORMATION = 2  # bits, which one fixed base has
MOST_IN_A_RUN = 5000

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Chosen:
    motif: Motif  # with the name that its results get
    source: str  # a release of JASPAR, or a file
    known: jaspar.Entry | None  # the JASPAR matrix with the same ID
    is_named: bool = False  # the user gave its ID or name, and not just its file or its group of species
    is_one_of_all: bool = False  # it came with a whole group of JASPAR

    @cached_property
    def own_motif(self) -> OwnMotif:
        pwm = Pwm(self.motif.counts).trimmed(WIDEST)
        return OwnMotif(self.motif.id, self.motif.name, self.source, pwm, self.known)

    @property
    def titles(self) -> list[str]:
        return [self.motif.pattern, self.motif.name, *([self.known.name] if self.known else [])]

    @property
    def names(self) -> list[str]:
        """Every name that the matrix's factor may have, including each half of a dimer."""
        return [*self.titles, *re.findall("[A-Za-z0-9]+", " ".join(self.titles))]


def choose_matrices(given: Sequence[File], heads: Sequence[str] = ()) -> list[Chosen]:
    """Return each given matrix once, in order. `heads` picks matrices from a file or a group by name or ID."""
    found = [choice for argument in given for choice in _found(os.fspath(argument))]
    distinct: dict[object, Chosen] = {}
    for choice in _picked(found, heads) if heads else found:
        key = choice.motif.id, choice.motif.name.casefold(), choice.motif.counts.tobytes()
        if key not in distinct or distinct[key].is_one_of_all:
            distinct[key] = choice
    chosen = list(distinct.values())
    if len(chosen) > MOST_IN_A_RUN:
        raise TfscanError(
            f"These are {len(chosen):,} matrices. Give at most {MOST_IN_A_RUN:,} to a run, or pick some with --head."
        )
    if vague := [choice.motif.id for choice in chosen if choice.own_motif.pwm.information < LEAST_INFORMATION]:
        fault = f"{a_few(vague)}: under {LEAST_INFORMATION} bits of information, so any DNA would match"
        if len(vague) == len(chosen):
            raise TfscanError(f"{fault}. Give counts or probabilities, of a clearer motif.")
        log.warning(f"Leaving out {fault}.")
    if wide := [choice.motif.id for choice in chosen if len(choice.motif.counts) > WIDEST]:
        log.warning(f"Only the {WIDEST} positions in a row that hold the most information are read of {a_few(wide)}.")
    return [choice for choice in chosen if choice.own_motif.pwm.information >= LEAST_INFORMATION]


def distinct_names(motifs: Sequence[Motif], taken: Collection[str]) -> list[str]:
    """Give each motif a unique name: its own, with its ID added if that is shared, and then a number if needed."""
    used, names = Counter(name.casefold() for name in (*taken, *(motif.name for motif in motifs))), []
    seen = {name.casefold() for name in taken}
    for motif in motifs:
        is_plain = used[motif.name.casefold()] == 1 or motif.id == motif.name
        name = stem = motif.name if is_plain else f"{motif.name}_{motif.id}"
        copies = 1
        while name.casefold() in seen:
            name = f"{stem}_{(copies := copies + 1)}"
        seen.add(name.casefold())
        names.append(name)
    return names


def _picked(found: Sequence[Chosen], heads: Sequence[str]) -> list[Chosen]:
    wanted = {factor_key(jaspar_name(name)): name for name in heads if name.lower() != ALL}
    picked, met = [], set[str]()
    for choice in found:
        labels = [*choice.titles, choice.motif.id, choice.motif.id.partition(".")[0]]
        keys = wanted.keys() & {factor_key(jaspar_name(label)) for label in labels}
        met |= keys
        if keys and choice.is_one_of_all:
            picked.append(_named(choice, wanted[min(keys)]))
        elif keys or choice.is_named or ALL in map(str.lower, heads):
            picked.append(choice)
    if unknown := [name for key, name in wanted.items() if key not in met]:
        names = list(dict.fromkeys(choice.motif.name for choice in found))
        raise TfscanError(f"--head: no matrix is named {with_guesses(unknown, names)}. --matrix gave {a_few(names)}.")
    if all(choice.is_named for choice in found):
        raise UsageError("--head picks from a --matrix file or group. These matrices are named already: leave it out.")
    return picked


def _found(given: str) -> list[Chosen]:
    parts = [given] if _is_file(given) else [part.strip() for part in given.split(",") if part.strip()]
    if not parts:
        raise UsageError("--matrix is empty. Give a JASPAR ID, a factor's name or a file of matrices.")
    return [choice for part in parts for choice in (_from_file(part) if _is_file(part) else _from_jaspar(part))]


def _is_file(given: str) -> bool:
    """Whether the argument is a file. A folder does not count, since a results folder may have a factor's name."""
    return os.path.lexists(given) and not Path(given).is_dir()


def _from_file(given: str) -> list[Chosen]:
    """Read a file's matrices. One without a name is named after the file."""
    stem = printable(Path(given.removesuffix(".gz")).stem)
    motifs = [Motif(stem, stem, motif.counts) if motif.name == UNNAMED else motif for motif in read_motifs(Path(given))]
    return [Chosen(motif, given, _known(motif)) for motif in motifs]


def _from_jaspar(name: str) -> list[Chosen]:
    if name.lower() in jaspar.GROUPS:
        return [Chosen(entry.motif, entry.release, entry, is_one_of_all=True) for entry in jaspar.core_of(name.lower())]
    entry = jaspar.by_id(name) or _by_name(name)
    return [_named(Chosen(entry.motif, entry.release, entry), name)]


def _named(chosen: Chosen, given: str) -> Chosen:
    """Mark a matrix as named by the user, and keep the user's case: GATA3 should not become JASPAR's mouse Gata3."""
    name = given if given.casefold() == chosen.motif.name.casefold() else chosen.motif.name
    return replace(chosen, motif=replace(chosen.motif, name=name), is_named=True, is_one_of_all=False)


def _by_name(name: str) -> jaspar.Entry:
    if is_family(name):
        raise TfscanError(
            f"--matrix {name!r} may mean several factors. Give a gene symbol (as NFKB1 for NF-kB, or FOS::JUN for "
            "AP-1), or a JASPAR ID."
        )
    if not (found := jaspar.core_named(jaspar_name(name)) or jaspar.core_named(name)):
        raise _not_in_core(name)
    first, *others = found
    if first.group != jaspar.VERTEBRATES:
        if any(entry.group != first.group for entry in others):
            raise TfscanError(f"JASPAR has factors named {name} in several groups. Give one's ID: {_listed(found)}.")
        log.warning(f"JASPAR has no vertebrate factor named {name}. {first.id} is one of {first.group}.")
    if others:
        log.info(f"For {name}, {_listed([first])} is taken. JASPAR also has {_listed(others)}.")
    return first


def _not_in_core(name: str) -> TfscanError:
    if others := jaspar.mentioning(jaspar_name(name)):
        labels = [
            f"{entry.id} ({entry.name}{', unvalidated' * (entry.collection == jaspar.UNVALIDATED)})" for entry in others
        ]
        return TfscanError(
            f"JASPAR's core has no matrix of {name} by itself. To use an unvalidated one or a dimer's, give its ID as "
            f"--matrix: {', '.join(labels)}."
        )
    if members := [entry.name for entry in jaspar.core_of(jaspar.VERTEBRATES) if same_factor(entry.family, name)]:
        return TfscanError(f"--matrix {name!r} is a family. Give one of its factors, such as {a_few(members)}.")
    return TfscanError(
        f"--matrix {name!r} is neither a file, nor an ID (as MA0106.3), a gene symbol (as TP53 or FOS::JUN) or a group "
        f"({', '.join(jaspar.GROUPS)}) in JASPAR. Give a file of its matrix, or learn the factor from its peaks with "
        "`tfscan train`."
    )


def _listed(entries: Sequence[jaspar.Entry]) -> str:
    return a_few([f"{entry.id} ({entry.group})" for entry in entries])


def _known(motif: Motif) -> jaspar.Entry | None:
    """Find the JASPAR entry for a motif's ID. If the two matrices are not alike, clear the family to find it anew."""
    identifier = re.match(jaspar.JASPAR_ID, motif.id)
    entry = jaspar.latest_version(identifier[0]) if identifier else None
    is_edited = entry and similarity(motif.counts, entry.counts) < SAME_FAMILY
    return entry._replace(family="") if entry and is_edited else entry
