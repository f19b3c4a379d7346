#!/usr/bin/env python3
"""Cluster JASPAR's matrices into families, and write them with their families to tfscan/pwm/jaspar.tsv.

The core matrices of each group of species are clustered by average linkage on their similarity. Unvalidated matrices
then join the nearest family or start one, as a user's matrices do.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from tfscan.pwm import jaspar
from tfscan.pwm.families import Members, join_or_start, unused_name
from tfscan.pwm.jaspar import Entry
from tfscan.pwm.similarity import MotifStack

MEAN_SIMILARITY = 0.78  # that two clusters need to be joined

# The names are model-labelled. Each is given with typical members, by their IDs or by names that have one core matrix.
# Clusters with one name are one family, as NFI's half site and whole site are. A cluster with members of several
# names is divided among them, as that of SPI1 and ERG is. Other families are named after their most central member.
NAMES = {
    "vertebrates": {
        "AHR": "Ahr::Arnt",
        "AP-1": "FOSL1 BATF BACH1 MA0841",
        "AP-2": "MA0003 MA0810 MA0872",
        "ARID3": "Arid3a",
        "BCL6": "BCL6",
        "C/EBP": "CEBPA CEBPB",
        "C/EBP-ATF": "ATF4",
        "CDX/HOX9-13": "CDX2 HOXC10",
        "CREB/ATF": "CREB1 ATF7",
        "CTCF": "MA0139 MA1929 MA1930 CTCFL",
        "CUT": "ONECUT1",
        "DMRT": "DMRT3 Dmrt1",
        "DUX": "DUX4 DUXA",
        "E-box CACCTG": "SNAI2 ZEB1",
        "E-box CACGTG": "MYC USF1 USF2 MXI1",
        "E-box CAGATG": "NEUROD1 OLIG1",
        "E-box CAGCTG": "MYOG",
        "E2F": "E2F1 E2F6",
        "EBF": "EBF1",
        "EGR": "EGR1",
        "ER": "ESR1",
        "ETS": "ETS1 ELK1 Erg GABPA ELF1 ELF3 Elf5 EHF ETV1 SPDEF",
        "ETS-E-box": "ERF::FIGLA",
        "ETS-FOX": "FOXO1::ELK1",
        "ETS-HOX": "HOXB2::ELK1",
        "FOX": "FOXA1 FOXD3",
        "GATA": "GATA2 GATA1::TAL1",
        "GCM": "GCM1",
        "GFI1": "GFI1",
        "GLI": "Gli2",
        "GLIS": "GLIS1",
        "GR/AR": "NR3C1 MA2327",
        "GRHL": "GRHL2",
        "HNF1": "HNF1B",
        "HNF4": "HNF4G",
        "Homeobox TAATTA": "LHX2",
        "HSF": "HSF1",
        "IKZF": "IKZF1",
        "IRF": "IRF8 IRF6",
        "KLF/SP": "KLF4 SP1",
        "MAF": "MAFK MAFF",
        "MEF2": "MEF2A",
        "MEIS/TGIF": "MEIS3 TGIF1",
        "MYB": "MYB",
        "NANOG": "Nanog",
        "NF-kB": "RELA NFKB1 RELB",
        "NF-Y": "NFYA NFYB",
        "NFAT": "Nfatc2",
        "NFI": "NFIA NFIB",
        "NKX2": "NKX2-3 NKX2-5",
        "NR DR1": "PPARA::RXRA",
        "NR DR4": "Nr1h3::Rxra",
        "NR DR5": "RARA::RXRA",
        "NR half site": "ESRRA",
        "NR IR0": "MA1539",
        "NRF1": "Nrf1",
        "OCT": "POU5F1 POU2F2",
        "OCT-SOX": "Pou5f1::Sox2",
        "OTX/PITX": "OTX2",
        "p53": "TP53",
        "PAR bZIP": "DBP",
        "PAX": "PAX5 PAX6",
        "PBX": "PBX1 PBX3",
        "POU4": "POU4F1",
        "PRDM1": "PRDM1",
        "PU.1": "Spi1 SPIB SPIC",
        "RFX": "RFX1 RFX7 RFX4",
        "ROR": "RORC",
        "RUNX": "RUNX3",
        "SIX": "SIX1",
        "SMAD": "SMAD3 Smad4",
        "SOX": "SOX2 SOX10",
        "SREBP": "MA0595",
        "STAT": "STAT3 Stat6",
        "SCRT": "SCRT1",
        "T-box": "TBX21 TBXT",
        "TCF/LEF": "TCF7L2",
        "TEAD": "TEAD1",
        "XBP1/ATF6": "XBP1",
        "YY1": "Yy1 YY2",
        "VDR": "RXRA::VDR Vdr",
        "ZBTB33": "ZBTB33",
        "ZIC": "ZIC1 Zic3",
        "ZNF143": "ZNF143",
        "ZNF263": "ZNF263",
        "ZNF384": "ZNF384",
    },
    "plants": {
        "AP2/ERF": "MA0567 MA1221",
        "DOF": "MA0973",
        "DREB": "MA0971",
        "G-box": "MA0551 MA0552",
        "HD-ZIP": "MA0950",
        "MADS": "MA0554",
        "NAC": "MA0935 MA0938",
        "R2R3-MYB": "MA1036",
        "SPL": "MA0586 MA2425",
        "TCP": "MA1035 MA1062",
        "TGA": "MA0588",
        "WRKY": "MA1075",
    },
}


def cluster(core: Sequence[Entry], names: dict[str, str], used: Counter[str]) -> list[str]:
    """The family of each of one group's core matrices."""
    stack = MotifStack([entry.counts for entry in core])
    similarities = np.array([stack.similarities(entry.counts) for entry in core], float).round(4)
    typical = {find(core, member): name for name, members in names.items() for member in members.split()}
    labels = np.ones(1)
    if len(core) > 1:
        tree = linkage(squareform((1 - similarities).clip(0), checks=False), "average")
        labels = fcluster(tree, 1 - MEAN_SIMILARITY, "distance")
    families = np.empty(len(core), object)
    for label in dict.fromkeys(labels):
        members = np.flatnonzero(labels == label)
        if named := [member for member in members if member in typical]:
            nearest = similarities[np.ix_(members, named)].argmax(axis=1)
            families[members] = [typical[named[place]] for place in nearest]
        else:
            central = core[members[similarities[np.ix_(members, members)].sum(axis=1).round(4).argmax()]]
            families[members] = unused_name(central.name + "-like" * (len(members) > 1), used)
    return families.tolist()


def find(core: Sequence[Entry], member: str) -> int:
    found = [number for number, entry in enumerate(core) if member in (entry.name, entry.id.partition(".")[0])]
    if len(found) != 1:
        raise SystemExit(f"{member} has {len(found)} core matrices. Name the family by one matrix's ID.")
    return found[0]


def with_families(entries: Sequence[Entry], families: Sequence[str]) -> list[Entry]:
    return [entry._replace(family=family) for entry, family in zip(entries, families, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=jaspar.TABLE)
    out = parser.parse_args().out

    collections = [jaspar.CORE, jaspar.UNVALIDATED]
    fetched = jaspar.fetch(jaspar.NEWEST_RELEASE, lambda database: database.fetch_motifs(collection=collections))
    every = sorted(fetched, key=lambda entry: entry.id)
    used = Counter(name for names in NAMES.values() for name in names)
    table: list[Entry] = []
    for group in dict.fromkeys([*jaspar.GROUPS, *(entry.group for entry in every)]):
        core, unvalidated = (
            [entry for entry in every if (entry.collection, entry.group) == (collection, group)]
            for collection in collections
        )
        if core:
            core = with_families(core, cluster(core, NAMES.get(group, {}), used))
        names, motifs = [entry.name for entry in unvalidated], [entry.counts for entry in unvalidated]
        families = join_or_start(names, motifs, Members(core or table), used)
        used.update(set(families) - used.keys())
        table += [*core, *with_families(unvalidated, families)]

    columns = Entry._fields.index("release")
    out.write_text("".join("\t".join(row[:columns]) + "\n" for row in [Entry._fields, *table]), "utf-8")
    print(f"{len(table):,} matrices in {len({entry.family for entry in table}):,} families.")


if __name__ == "__main__":
    main()
