import json

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE

import tfscan
from tfscan.core.errors import UsageError


def test_numpys_values_are_taken_as_pythons(cnn, planted, tmp_path):
    options = {"stride": np.int64(100), "min_probability": np.float32(0.5), "bedgraph": np.True_}
    (result,) = tfscan.scan(np.array([str(EXAMPLE)]), (cnn,), out=tmp_path, **options)
    assert json.loads(result.files["json"].read_text())["options"].items() >= options.items()
    numbers = {"steps": np.int32(150), "seed": np.uint8(3), "sizes": {"filters": np.array([32, 16])}}
    peaks = pd.read_table(planted[1], names=["Chromosome", "Start", "End"])
    model = tfscan.train("T", tmp_path / "m", genome=planted[0], peaks=peaks, arch="kmer-cnn", **numbers)
    assert model.card.sizes.filters == (32, 16)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: tfscan.scan("g.fa", [model]), r"scan\(\): genomes must be a list, each item text or a path"),
        (lambda model: tfscan.scan(["g.fa"], ["CTCF"]), "models must be a list, each item a loaded model"),
        (lambda model: tfscan.scan(["g.fa"], [model], stride=50.5), "stride must be a whole number, not 50.5"),
        (lambda model: tfscan.scan(["g.fa"], [model], force="no"), "force must be True or False"),
        (lambda model: tfscan.train("T", "m", genome="g.fa", peaks="p", steps="9"), "steps must be a whole number"),
        (lambda model: tfscan.predict("s.fa", model), "models must be a list"),
        (lambda model: tfscan.variants(None, [model], "g.fa"), "vcf must be text or a path"),
        (lambda model: tfscan.evaluate([model], "g.fa", "p"), "model must be a loaded model"),
        (lambda model: tfscan.explain(model, genome="g.fa", region="chr1:1-9"), "region must be a list"),
        (lambda model: tfscan.bundled_model(["CTCF"]), "must be text"),
    ],
)
def test_a_wrong_type_is_named_before_any_file_is_opened(call, cause, cnn):
    with pytest.raises(UsageError, match=cause):
        call(cnn)
