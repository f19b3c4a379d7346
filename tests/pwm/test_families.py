import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import jaspar_text, other_strand

import tfscan
from tfscan.models.own_motif import families_of
from tfscan.pwm import jaspar

FAMILIES = {
    "p53": "TP53 TP63 TP73",
    "AP-1": "FOS JUN JUNB JUND FOSL1 FOSL2 BATF FOS::JUN",
    "GATA": "GATA1 GATA2 GATA3 GATA4 GATA5 GATA6",
    "TEAD": "TEAD1 TEAD2 TEAD3 TEAD4",
    "RUNX": "RUNX1 RUNX2 RUNX3",
    "NFI": "NFIA NFIB NFIC NFIX",
    "PU.1": "SPI1 SPIB",
    "ETS": "ETS1 ERG FLI1 GABPA ELF1 ELK1 ETV1 ETV6 EHF",
}


def families(matrix):
    return families_of([model.own_motif for model in tfscan.matrix_models(matrix)])


@pytest.mark.parametrize("family", FAMILIES)
def test_factors_with_like_motifs_are_one_family(family):
    assert set(families(FAMILIES[family].split())) == {family}


def test_an_older_version_of_a_matrix_has_its_family():
    assert families("MA0139.1,MA0080.5") == ["CTCF", "PU.1"]


def test_a_users_matrix_joins_the_nearest_family_or_starts_one(tmp_path):
    novel = "ACGAGTTCGTAGCTAACGTC"
    words = {"a": "AGATAAGA", "b": other_strand("ATGACTCAT"), "new": novel, "like": other_strand(novel[1:])}
    words |= {"GATA": "CTAGCGCATATCGGACTAGA", "MA0139_mutant": "AGATAAGG"}
    (tmp_path / "m").write_text("".join(jaspar_text(name, name, word) for name, word in words.items()))
    assert families(tmp_path / "m") == ["GATA", "AP-1", "new", "new", "GATA/2", "GATA"]


def test_a_nameless_copy_of_another_species_matrix_finds_that_matrixs_family(tmp_path):
    entry = jaspar.by_id("MA0265")
    np.savetxt(tmp_path / "m.pfm", entry.counts.T)
    assert families(tmp_path / "m.pfm") == [entry.family]


@pytest.mark.slow
def test_the_table_is_what_its_script_writes(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "cluster_jaspar.py"
    subprocess.run([sys.executable, script, "--out", tmp_path / "table"], check=True)
    assert (tmp_path / "table").read_bytes() == jaspar.TABLE.read_bytes()
