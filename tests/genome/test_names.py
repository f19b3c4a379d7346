from types import SimpleNamespace

import pytest

from tfscan.genome.index import chromosome_of
from tfscan.genome.names import match_names

HUMAN = " ".join(f"chr{name}" for name in [*range(1, 23), "X", "Y", "M"])
ARABIC = " ".join(f"chr{number}" for number in range(1, 17))
ROMAN = "I II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI Mito"


@pytest.mark.parametrize(
    ("names", "records", "expected"),
    [
        ("chrXI chrX chrM", ARABIC, {"chrXI": "chr11", "chrX": "chr10"}),
        ("4 10 MT", ROMAN, {"4": "IV", "10": "X", "MT": "Mito"}),
        ("chrIV chrXX", ARABIC, {}),  # one is left over
        ("chrX", ARABIC, {}),
        ("chr1 chrX", ARABIC, {"chr1": "chr1"}),
        ("chrIV chrX", HUMAN, {"chrX": "chrX"}),
        ("chr10", "chrX chrY", {}),
        ("1 10", "I II III IV V X", {}),  # a worm's X is no tenth
        ("I II III IV V X", ARABIC, {}),
        ("NC_000023.10 NC_012920.1", HUMAN, {"NC_000023.10": "chrX", "NC_012920.1": "chrM"}),
        ("chr21", "NC_000021.8 NC_000022.10", {"chr21": "NC_000021.8"}),
        ("NC_000021.9", "NC_000021.8", {}),  # another assembly's
        ("NC_001136.10", ROMAN, {"NC_001136.10": "IV"}),
    ],
)
def test_names_are_matched_only_where_that_is_sure(names, records, expected):
    genome = SimpleNamespace(lengths=dict.fromkeys(records.split(), 1), chromosomes={})
    assert match_names(names.split(), genome, "test") == expected


@pytest.mark.parametrize(
    ("description", "chromosome"),
    [
        ("Drosophila melanogaster chromosome 2L", "2L"),
        ("Danio rerio strain Tuebingen chromosome 4, GRCz11 Primary Assembly", "4"),
        ("Danio rerio chromosome 4 unlocalized genomic scaffold, GRCz11", None),
        ("Homo sapiens chromosome 6 genomic contig, alternate locus group", None),
        ("", None),
    ],
)
def test_a_description_names_only_a_whole_chromosome(description, chromosome):
    assert chromosome_of("NT_033779.5", description) == chromosome
