"""The names of transcription factors: gene symbols, their aliases, and suggestions for misspelled names."""

import re
from collections.abc import Collection
from difflib import get_close_matches

MOST_SUGGESTIONS = 6

# The other common names of gene symbols. None is another factor's symbol, or stands for a whole family.
ALSO_CALLED: dict[str, tuple[str, ...]] = {
    "ARID3A": ("BRIGHT", "DRIL1"),
    "ATF2": ("CRE-BP1",),
    "ATF7": ("ATFa",),
    "BATF": ("BATF1",),
    "BHLHE40": ("DEC1", "BHLHB2", "SHARP2"),
    "CEBPB": ("C/EBP-beta", "NF-IL6"),
    "CEBPG": ("C/EBP-gamma",),
    "CREB1": ("CREB",),
    "CTCFL": ("BORIS",),
    "CUX1": ("CDP", "CUTL1"),
    "EBF1": ("EBF", "COE1"),
    "EGR1": ("ZIF268", "KROX24", "NGFI-A"),
    "ELK4": ("SAP-1a",),
    "ETV1": ("ER81",),
    "ETV6": ("TEL",),
    "FOS": ("c-Fos",),
    "FOSL1": ("FRA1",),
    "FOXA1": ("HNF3A",),
    "FOXA2": ("HNF3B",),
    "FOXA3": ("HNF3G",),
    "GABPA": ("GABP", "E4TF1A"),
    "HNF4A": ("HNF4", "NR2A1"),
    "IKZF1": ("Ikaros",),
    "IRF4": ("MUM1",),
    "IRF9": ("ISGF3G",),
    "JUN": ("c-Jun",),
    "KLF1": ("EKLF",),
    "KLF13": ("BTEB3",),
    "KLF16": ("BTEB4",),
    "MYC": ("c-Myc",),
    "NFATC1": ("NFAT2",),
    "NFATC3": ("NFAT4",),
    "NFYA": ("CBF-B",),
    "NR2C1": ("TR2",),
    "NR2C2": ("TR4",),
    "NR2F1": ("COUP-TFI", "COUP-TF1"),
    "NR2F2": ("COUP-TFII", "COUP-TF2"),
    "NR2F6": ("EAR2",),
    "NR4A1": ("NUR77", "NGFI-B"),
    "NRF1": ("ALPHA-PAL",),
    "PAX5": ("BSAP",),
    "PKNOX1": ("PREP1",),
    "POU2F2": ("OCT2",),
    "PRDM1": ("BLIMP1",),
    "RELA": ("p65", "NFKB3"),
    "REST": ("NRSF",),
    "RUNX1": ("AML1", "CBFA2"),
    "RUNX3": ("AML2", "CBFA3"),
    "RXRA": ("NR2B1",),
    "SPI1": ("PU.1", "SFPI1"),
    "SREBF2": ("SREBP2",),
    "TAL1": ("SCL",),
    "TCF12": ("HEB",),
    "TCF3": ("E2A", "E47"),
    "TEAD1": ("TEF-1",),
    "TEAD2": ("TEF-4",),
    "TEAD4": ("TEF-3",),
    "TFAP2A": ("AP-2alpha",),
    "TFAP2C": ("AP-2gamma",),
    "TFDP1": ("DP1",),
    "ZBTB33": ("Kaiso",),
    "ZBTB7A": ("LRF", "Pokemon"),
    "ZEB1": ("TCF8", "deltaEF1"),
    "ZEB2": ("ZFHX1B",),
    "ZNF143": ("STAF",),
    "ZNF384": ("CIZ", "NMP4"),
}

UNBUNDLED = {"P53": "TP53", "TRP53": "TP53", "OCT4": "POU5F1", "GR": "NR3C1", "ERALPHA": "ESR1", "TBET": "TBX21"}

# Loose names for vertebrates' factors, which in JASPAR belong to a plant, an insect or a sea squirt.
FAMILIES = {"AP1", "AP4", "ARID3", "BRN2", "CDX", "EMX", "ERR", "FOXO", "FOXP", "GCM", "GSX", "HEY", "HMX", "HNF1"}
FAMILIES |= {"HSF", "MEIS", "MEOX", "MNX", "MSX", "NFKB", "ONECUT", "OTX", "RFX", "SCRT", "SREBP", "TLX", "USF"}


def _bare(name: str) -> str:
    return re.sub(r"[ ./_-]", "", name).upper()


_SYMBOLS = {_bare(alias): symbol for symbol, aliases in ALSO_CALLED.items() for alias in (symbol, *aliases)}


def symbol_of(name: str) -> str:
    """Return the gene symbol for a known name in any case or punctuation (Pu.1, PU1, EGR-1), or else the name."""
    return _SYMBOLS.get(_bare(name), name)


def factor_key(name: str) -> str:
    """Return a key that is the same for all names of one factor."""
    return _bare(symbol_of(name)) or name


def same_factor(name: str, other: str) -> bool:
    return factor_key(name) == factor_key(other)


def jaspar_name(name: str) -> str:
    return UNBUNDLED.get(_bare(name), symbol_of(name))


def is_family(name: str) -> bool:
    return _bare(name) in FAMILIES


def other_names(factor: str) -> list[str]:
    return list(ALSO_CALLED.get(factor, ()))


def is_found_by(search: str, factor: str) -> bool:
    return any(_bare(name).startswith(_bare(search)) for name in (factor, *other_names(factor)))


def suggestions(name: str, factors: Collection[str]) -> list[str]:
    """Suggest the factors with a name that starts with `name`, or failing that, with a similar spelling."""
    owners = {_bare(alias): factor for factor in factors for alias in (factor, *other_names(factor))}
    begun = [alias for alias in owners if alias.startswith(_bare(name))]
    close = begun or get_close_matches(_bare(name), owners, MOST_SUGGESTIONS, 0.75)
    return list(dict.fromkeys(owners[alias] for alias in close))[:MOST_SUGGESTIONS]
