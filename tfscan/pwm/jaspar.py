"""JASPAR's matrices.

The newest release is in `jaspar.tsv`, with each matrix's family, since its database takes seconds to read.
`scripts/cluster_jaspar.py` writes that table. Older matrices come from pyjaspar, as do those of the one fixed release
that baselines and motif words use.
"""

import re
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfscan.core.arrays import Numbers
from tfscan.pwm.matrix import Motif

TABLE = Path(__file__).with_name("jaspar.tsv")
NEWEST_RELEASE = "JASPAR2026"
FIXED_RELEASE = "JASPAR2020"  # so that metrics stay comparable
CORE, UNVALIDATED = "CORE", "UNVALIDATED"
VERTEBRATES = "vertebrates"
GROUPS = (VERTEBRATES, "insects", "plants", "fungi", "nematodes", "urochordates")
HUMAN = "9606"
JASPAR_ID = re.compile(r"(?i)[A-Z]{2,3}\d{3,4}(\.\d+)?")
PLAIN_NAME = re.compile(r"[\w.:()-]+")  # pyjaspar pastes a name into its SQL
# JUN's oldest matrix is the CRE site that it shares with ATF factors. Most of its peaks have the AP-1 site.
PREFERRED_MATRICES = {"MA0489"}


class Entry(NamedTuple):
    """A row of `jaspar.tsv`. Every field stays text, so that reading the table adds little to start-up time."""

    id: str
    name: str
    collection: str
    group: str  # the group of species, such as vertebrates, plants or fungi
    species: str  # NCBI taxonomy IDs, separated by commas
    family: str  # empty if the newest release has no version of the matrix
    counts_text: str  # of A, C, G and T, position after position
    release: str = NEWEST_RELEASE

    @property
    def counts(self) -> Numbers:
        return np.fromstring(self.counts_text, sep=",").reshape(-1, 4)

    @property
    def motif(self) -> Motif:
        return Motif(self.id, self.name, self.counts)


@cache
def entries() -> list[Entry]:
    """The latest version of each matrix of the newest release, unvalidated ones too."""
    return [Entry(*line.split("\t")) for line in TABLE.read_text("utf-8").splitlines()[1:]]


def core_of(group: str) -> list[Entry]:
    return [entry for entry in entries() if (entry.collection, entry.group) == (CORE, group)]


def latest_version(identifier: str) -> Entry | None:
    return _by_base_id().get(_base_id(identifier))


def by_id(identifier: str) -> Entry | None:
    """Find the matrix with this ID in the newest release that has it. An ID without a version means the latest."""
    if not JASPAR_ID.fullmatch(identifier):
        return None
    latest = latest_version(identifier)
    if latest and identifier.upper() in (latest.id, _base_id(latest.id)):
        return latest
    found = _in_newest_release(partial(_with_id, identifier))
    return found[0]._replace(family=latest.family if latest else "") if found else None


def mentioning(name: str) -> list[Entry]:
    """A factor's matrices in the newest release, best first: the core, then unvalidated ones, then dimers."""

    def rank(entry: Entry) -> tuple[object, ...]:
        return entry.name.casefold() != name.casefold(), entry.collection != CORE, *_usual_first(entry)

    return sorted(_by_name().get(name.casefold(), []), key=rank)


def core_named(name: str) -> list[Entry]:
    """The core matrices with this very name in the newest release that has any, the usual one first."""
    found = [
        entry for entry in mentioning(name) if entry.collection == CORE and entry.name.casefold() == name.casefold()
    ]
    if not found and PLAIN_NAME.fullmatch(name):
        older = _in_newest_release(lambda database: database.fetch_motifs(collection=CORE, tf_name=name))
        found = [by_id(entry.id) or entry for entry in older]
    return sorted(found, key=lambda entry: (entry.group != VERTEBRATES, *_usual_first(entry)))


def jaspar_motifs(name_or_id: str) -> list[Motif]:
    """The matrices with this ID or name in the fixed release. A name may have one in several species."""
    if not PLAIN_NAME.fullmatch(name_or_id):
        return []
    found = fetch(FIXED_RELEASE, partial(_with_id, name_or_id))
    found = found or fetch(FIXED_RELEASE, lambda database: database.fetch_motifs_by_name(name_or_id))
    return [entry.motif for entry in found]


def jaspar_core(group: str | None = None) -> list[Motif]:
    """The core of the fixed release: of all species, or of a group such as vertebrates."""
    found = fetch(FIXED_RELEASE, lambda database: database.fetch_motifs(collection=CORE, tax_group=group))
    return [entry.motif for entry in found]


def fetch(release: str, query: Callable[[Any], list[Any]]) -> list[Entry]:
    """Query a release's database. The entries that it returns have no family."""
    from Bio import BiopythonWarning
    from pyjaspar import jaspardb

    from tfscan.pwm.formats import from_biopython

    database = jaspardb(release=release)
    with closing(database.conn), warnings.catch_warnings(category=BiopythonWarning, action="ignore"):  # for no match
        records = [record for record in query(database) if record is not None]
    found = []
    for record in records:
        identifier, name, counts = from_biopython(record)
        species = ",".join(map(str, record.species or []))
        text = ",".join(str(count).removesuffix(".0") for count in counts.ravel().tolist())
        found.append(Entry(identifier, name, record.collection, record.tax_group or "", species, "", text, release))
    return found


def _usual_first(entry: Entry) -> tuple[bool, bool, str]:
    """Sort key: PREFERRED_MATRICES first, then human matrices, then the oldest, which most people use."""
    return _base_id(entry.id) not in PREFERRED_MATRICES, HUMAN not in entry.species.split(","), entry.id


def _base_id(identifier: str) -> str:
    return identifier.upper().partition(".")[0]


@cache
def _by_base_id() -> dict[str, Entry]:
    return {_base_id(entry.id): entry for entry in entries()}


@cache
def _by_name() -> dict[str, list[Entry]]:
    """Index the matrices by name. A dimer is also listed under each of its factors."""
    index: dict[str, list[Entry]] = {}
    for entry in entries():
        name = entry.name.casefold()
        for key in {name, *name.split("::")}:
            index.setdefault(key, []).append(entry)
    return index


def _with_id(identifier: str, database: Any) -> list[Any]:
    return [database.fetch_motif_by_id(identifier.upper())] if JASPAR_ID.fullmatch(identifier) else []


def _in_newest_release(query: Callable[[Any], list[Any]]) -> list[Entry]:
    from pyjaspar import jaspar_releases

    releases = sorted((release for release in jaspar_releases if release <= NEWEST_RELEASE), reverse=True)
    return next(filter(None, (fetch(release, query) for release in releases)), [])
