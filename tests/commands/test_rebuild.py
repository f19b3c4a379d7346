import shutil

import pytest
from helpers import plant_sites, write_fasta

import tfscan
from tfscan.errors import TfscanError


def write_inputs(tmp_path, random):
    records = {name: plant_sites(sites, random) for name, sites in {"1": 200, "20": 30, "21": 30}.items()}
    genome = write_fasta(tmp_path / "g.fa", {name: sequence for name, (sequence, _) in records.items()})
    rows = "".join(f"chr{name}\t{at}\t{at + 1}\n" for name, (_, centres) in records.items() for at in centres)
    (tmp_path / "PU.1.bed").write_text(rows)
    return genome, rows


@pytest.mark.slow
def test_a_rebuild_resumes_and_keeps_no_model_of_other_inputs(toy_cnn, tmp_path, random):
    genome, rows = write_inputs(tmp_path, random)

    def rebuild(*factors, steps=200):
        return tfscan.rebuild(
            genome, tmp_path, tmp_path / "out", tf=factors, arch="kmer-cnn", steps=steps, assembly="x"
        )

    with pytest.raises(TfscanError, match="no peaks for YY1"):
        rebuild("SPI1", "YY1")
    assert not (tmp_path / "out").exists()

    (first,) = rebuild("SPI1")
    assert (first.path.name, first.card.data.assembly) == ("SPI1.kmer-cnn.safetensors", "x")
    assert first.card.share_seen() == 200 / 260
    made = first.path.stat().st_mtime_ns
    shutil.copy(tmp_path / "PU.1.bed", tmp_path / "yy1.bed")
    assert [model.card.factor for model in rebuild("SPI1", "YY1")] == ["SPI1", "YY1"]

    with pytest.raises(TfscanError, match="in its steps"):
        rebuild("SPI1", steps=None)
    shutil.copy(toy_cnn.path, tmp_path / "out" / "YY1.kmer-cnn.safetensors")
    with pytest.raises(TfscanError, match=r"held-out chromosomes, steps, cell type"):
        rebuild("YY1")
    (tmp_path / "PU.1.bed").write_text(rows + "chr1\t500\t501\n")
    with pytest.raises(TfscanError, match="in its genome or peaks"):
        rebuild("SPI1")
    assert first.path.stat().st_mtime_ns == made


@pytest.mark.slow
def test_a_rebuild_gives_the_models_of_train(tmp_path, random):
    genome, _ = write_inputs(tmp_path, random)
    deepd2v, cnn = tfscan.rebuild(genome, tmp_path, tmp_path / "out", tf=["SPI1"], steps=200)
    options = {"genome": genome, "peaks": tmp_path / "PU.1.bed", "valid_chrom": ["20"], "test_chrom": ["21"]}
    assert tfscan.train("SPI1", tmp_path / "m", steps=200, arch="kmer-cnn", **options).card == cnn.card
    assert tfscan.train("SPI1", tmp_path / "d", steps=200, arch="deepd2v", **options).card == deepd2v.card
