import shutil

import pytest
from helpers import plant_sites, run, write_fasta

import tfscan
from tfscan.errors import TfscanError
from tfscan.models.library import BUNDLED_ARCHITECTURES, FACTORS


def test_every_factor_has_a_card_for_each_architecture_that_never_saw_chr21():
    cards = [model.card for model in tfscan.bundled_models()]
    assert [(card.factor, card.architecture) for card in cards] == [
        (factor, arch) for factor in FACTORS for arch in BUNDLED_ARCHITECTURES
    ]
    for card in cards:
        assert (card.data.cell_type, card.data.assembly) == ("GM12878", "hg19")
        assert (list(card.split.validation.territory), list(card.split.test.territory)) == (["chr20"], ["chr21"])
        assert not card.split.training.territory.keys() & {"chr20", "chr21"}
        assert len(card.metrics.baselines) == 2 and 0 < card.share_seen() < 1


@pytest.mark.parametrize(("name", "factor"), [("PU.1", "SPI1"), ("pu1", "SPI1"), ("NRSF", "REST"), ("Egr-1", "EGR1")])
def test_common_names_find_their_factor(name, factor):
    assert tfscan.bundled_model(name).card.factor == factor


def test_the_list_sets_each_model_beside_its_baselines():
    rows = {line.split()[0]: line.split()[1:] for line in run("models").stdout.splitlines()}
    metrics = [tfscan.bundled_model("REST", arch).card.metrics for arch in BUNDLED_ARCHITECTURES]
    shares = [*(each.test.chromosome_wide.auprc for each in metrics), *metrics[0].baselines.values()]
    assert rows["REST"][:4] == [f"{share:.3f}" for share in shares]
    assert rows["REST"][-1] == "NRSF" and rows.keys() >= FACTORS.keys()


def test_a_rebuild_resumes_and_keeps_no_model_of_other_inputs(toy_cnn, tmp_path, random):
    records = {name: plant_sites(sites, random) for name, sites in {"1": 200, "20": 30, "21": 30}.items()}
    genome = write_fasta(tmp_path / "g.fa", {name: sequence for name, (sequence, _) in records.items()})
    rows = "".join(f"chr{name}\t{at}\t{at + 1}\n" for name, (_, centres) in records.items() for at in centres)
    (tmp_path / "PU.1.bed").write_text(rows)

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
