"""A factor's own motif (its curated matrix where there is one, not what its head learned), and that motif's family."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from tfscan.models.card import Card, LearnedMotif
from tfscan.models.names import is_family, jaspar_name
from tfscan.pwm import jaspar
from tfscan.pwm.families import SAME_FAMILY, jaspar_members, join_or_start
from tfscan.pwm.matrix import Pwm
from tfscan.pwm.similarity import similarity

LEARNED = "learned"
RECOGNISED = 0.7  # the least similarity at which a learned motif, with its noisy flanks, counts as a known one
CLEARLY_CLOSER = 0.1  # the margin in similarity by which one motif is clearly closer than another


@dataclass(frozen=True, eq=False)
class OwnMotif:
    id: str
    name: str
    source: str  # a release of JASPAR, a file, or LEARNED
    pwm: Pwm
    known: jaspar.Entry | None = None  # JASPAR's matrix of this ID

    @classmethod
    @cache
    def of_entry(cls, entry: jaspar.Entry) -> Self:
        return cls(entry.id, entry.name, entry.release, Pwm(entry.counts), entry)

    @property
    def group(self) -> str | None:
        """The group of species that it is from, if JASPAR knows it."""
        return self.known.group if self.known else None

    def summary(self) -> dict[str, str]:
        return {"id": self.id, "name": self.name, "source": self.source, "consensus": self.pwm.consensus}

    def describe(self) -> str:
        if self.source == LEARNED:
            return f"{self.pwm.consensus}, as learned, since JASPAR has no matrix of this name"
        notes = [self.id] if self.id != self.name else []
        if self.known and self.known.group != jaspar.VERTEBRATES:
            notes.append(self.known.group)
        if self.known and self.known.collection == jaspar.UNVALIDATED:
            notes.append("unvalidated")
        return f"{self.pwm.consensus}: {', '.join([self.name, *notes])}, from {self.source}"


def own_motif_of(card: Card, is_bundled: bool) -> OwnMotif | None:
    """Return the factor's JASPAR matrix, or else its learned motif.

    A bundled head's learned motif is not used if it is recognised as that of another family.
    """
    learned = card.learned_motif
    if entry := _jaspar_entry(card.factor, learned, is_bundled):
        return OwnMotif.of_entry(entry)
    if learned is None or (is_bundled and _recognised_family(learned, jaspar.VERTEBRATES, None)):
        return None
    return OwnMotif(card.factor, card.factor, LEARNED, learned.pwm)


def families_of(motifs: Sequence[OwnMotif | None]) -> list[str | None]:
    """Return each motif's family. One that JASPAR lacks joins the nearest, or starts one that later motifs can join."""
    families = {motif: motif.known.family for motif in motifs if motif and motif.known and motif.known.family}
    if others := [motif for motif in dict.fromkeys(motifs) if motif and motif not in families]:
        members = jaspar_members()
        names, counts = [motif.name for motif in others], [motif.pwm.counts for motif in others]
        families.update(zip(others, join_or_start(names, counts, members, members.families.tolist()), strict=True))
    return [families[motif] if motif else None for motif in motifs]


def partner_family(card: Card, motif: OwnMotif | None) -> str | None:
    """The family whose motif a head has mostly learned, if that is not the family of its own motif."""
    if card.learned_motif is None or card.matrix or (motif and not motif.known):
        return None
    entry = motif.known if motif else None
    return _recognised_family(card.learned_motif, entry.group if entry else jaspar.VERTEBRATES, entry)


def _recognised_family(learned: LearnedMotif, group: str, own: jaspar.Entry | None) -> str | None:
    """Return the family most like a learned motif, if it is clearly closer than the matrix `own` and its family."""
    members = jaspar_members(group if group in jaspar.GROUPS else None)
    similarities, to_own = members.similarities(learned.pwm.counts), 0.0
    if own:
        to_own = similarities[members.families == own.family].max(initial=similarity(learned.pwm.counts, own.counts))
    is_recognised = similarities.max() >= max(RECOGNISED, to_own + CLEARLY_CLOSER)
    return str(members.families[similarities.argmax()]) if is_recognised else None


def _jaspar_entry(factor: str, learned: LearnedMotif | None, is_human: bool) -> jaspar.Entry | None:
    """Find a factor's JASPAR matrix: a vertebrate's, unless the learned motif points to another species' namesake."""
    by_group: dict[str, jaspar.Entry] = {}
    for entry in [] if is_family(factor) else jaspar.mentioning(jaspar_name(factor)) + jaspar.mentioning(factor):
        by_group.setdefault(entry.group, entry)
    vertebrate = by_group.get(jaspar.VERTEBRATES)
    if is_human:
        return vertebrate
    likeness = {entry: similarity(learned.pwm.counts, entry.counts) if learned else 0 for entry in by_group.values()}
    closest = max(likeness, key=likeness.__getitem__, default=None)
    least = max(SAME_FAMILY, likeness[vertebrate] + CLEARLY_CLOSER) if vertebrate else RECOGNISED
    if closest and likeness[closest] >= least:
        return closest
    named = [entry for entry in by_group.values() if _is_spelled_as(factor, entry, has_evidence=bool(learned))]
    return vertebrate or (named[0] if len(named) == 1 else None)


def _is_spelled_as(factor: str, entry: jaspar.Entry, has_evidence: bool) -> bool:
    """Whether the spelling of a factor's name is enough to show that it means this non-vertebrate matrix.

    Many names recur: YAP1 is a human protein and an unrelated yeast factor. So against the evidence of a learned motif,
    only a spelling that no human symbol has will do, such as twi. With no learned motif, so will a protein's (Abf1).
    """
    if has_evidence:
        return factor == entry.name and not factor.isupper()
    return factor == entry.name or (factor == entry.name.capitalize() and entry.group != "plants")
