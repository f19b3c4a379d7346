"""The matrices that `--matrix` stands for."""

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
    known: jaspar.Entry | None  # by its ID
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
        """All that its factor may be called, and each half of a dimer."""
        return [*self.titles, *re.findall("[A-Za-z0-9]+", " ".join(self.titles))]


def choose_matrices(given: Sequence[File], heads: Sequence[str] = ()) -> list[Chosen]:
    """Each matrix once, in order. With `heads`, a file or a group gives only the matrices of those names or IDs."""
    found = [each for one in given for each in _found(os.fspath(one))]
    distinct: dict[object, Chosen] = {}
    for each in _picked(found, heads) if heads else found:
        key = each.motif.id, each.motif.name.casefold(), each.motif.counts.tobytes()
        if key not in distinct or distinct[key].is_one_of_all:
            distinct[key] = each
    chosen = list(distinct.values())
    if len(chosen) > MOST_IN_A_RUN:
        raise TfscanError(
            f"These are {len(chosen):,} matrices. Give at most {MOST_IN_A_RUN:,} to a run, or pick some with --head."
        )
    if vague := [each.motif.id for each in chosen if each.own_motif.pwm.information < LEAST_INFORMATION]:
        fault = f"{a_few(vague)}: under {LEAST_INFORMATION} bits of information, so any DNA would match"
        if len(vague) == len(chosen):
            raise TfscanError(f"{fault}. Give counts or probabilities, of a clearer motif.")
        log.warning(f"Leaving out {fault}.")
    if wide := [each.motif.id for each in chosen if len(each.motif.counts) > WIDEST]:
        log.warning(f"Only the {WIDEST} positions in a row that hold the most information are read of {a_few(wide)}.")
    return [each for each in chosen if each.own_motif.pwm.information >= LEAST_INFORMATION]


def distinct_names(motifs: Sequence[Motif], taken: Collection[str]) -> list[str]:
    """Each motif's name, with its ID if another has that name too, and then with a number."""
    used, names = Counter(name.casefold() for name in (*taken, *(each.name for each in motifs))), []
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
    for each in found:
        labels = [*each.titles, each.motif.id, each.motif.id.partition(".")[0]]
        keys = wanted.keys() & {factor_key(jaspar_name(label)) for label in labels}
        met |= keys
        if keys and each.is_one_of_all:
            picked.append(_named(each, wanted[min(keys)]))
        elif keys or each.is_named or ALL in map(str.lower, heads):
            picked.append(each)
    if unknown := [name for key, name in wanted.items() if key not in met]:
        names = list(dict.fromkeys(each.motif.name for each in found))
        raise TfscanError(f"--head: no matrix is named {with_guesses(unknown, names)}. --matrix gave {a_few(names)}.")
    if all(each.is_named for each in found):
        raise UsageError("--head picks from a --matrix file or group. These matrices are named already: leave it out.")
    return picked


def _found(given: str) -> list[Chosen]:
    parts = [given] if _is_file(given) else [part.strip() for part in given.split(",") if part.strip()]
    if not parts:
        raise UsageError("--matrix is empty. Give a JASPAR ID, a factor's name or a file of matrices.")
    return [each for part in parts for each in (_from_file(part) if _is_file(part) else _from_jaspar(part))]


def _is_file(given: str) -> bool:
    """A folder of results may have a factor's name."""
    return os.path.lexists(given) and not Path(given).is_dir()


def _from_file(given: str) -> list[Chosen]:
    """A matrix without a name gets the file's."""
    stem = printable(Path(given.removesuffix(".gz")).stem)
    motifs = [Motif(stem, stem, each.counts) if each.name == UNNAMED else each for each in read_motifs(Path(given))]
    return [Chosen(motif, given, _known(motif)) for motif in motifs]


def _from_jaspar(name: str) -> list[Chosen]:
    if name.lower() in jaspar.GROUPS:
        return [Chosen(entry.motif, entry.release, entry, is_one_of_all=True) for entry in jaspar.core_of(name.lower())]
    entry = jaspar.by_id(name) or _by_name(name)
    return [_named(Chosen(entry.motif, entry.release, entry), name)]


def _named(chosen: Chosen, given: str) -> Chosen:
    """JASPAR writes a mouse matrix's name as Gata3, which should not rename the results of a user who wrote GATA3."""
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
        if any(each.group != first.group for each in others):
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
    """JASPAR's own files have its IDs, in whichever format. A matrix that is unlike its ID's finds its family anew."""
    identifier = re.match(jaspar.JASPAR_ID, motif.id)
    entry = jaspar.latest_version(identifier[0]) if identifier else None
    is_edited = entry and similarity(motif.counts, entry.counts) < SAME_FAMILY
    return entry._replace(family="") if entry and is_edited else entry
