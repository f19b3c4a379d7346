"""Learn where a transcription factor binds from ChIP-seq peaks, and scan whole genomes for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfscan.commands.annotate import annotate, track
    from tfscan.commands.bench import bench
    from tfscan.commands.enrich.enrich import enrich
    from tfscan.commands.evaluate.evaluate import evaluate
    from tfscan.commands.explain.explain import explain
    from tfscan.commands.motifs.motifs import motifs
    from tfscan.commands.predict import predict
    from tfscan.commands.scan import scan
    from tfscan.commands.train import train, train_experiments
    from tfscan.commands.variants import annotate_variants, variants
    from tfscan.core.errors import TfscanError
    from tfscan.matrix_heads.heads import matrix_models
    from tfscan.models.file import load_model, load_models
    from tfscan.models.library import bundled_model, bundled_models

__version__ = "0.9.0"
__all__ = [
    "TfscanError",
    "annotate",
    "annotate_variants",
    "bench",
    "bundled_model",
    "bundled_models",
    "enrich",
    "evaluate",
    "explain",
    "load_model",
    "load_models",
    "matrix_models",
    "motifs",
    "predict",
    "scan",
    "track",
    "train",
    "train_experiments",
    "variants",
]

_HOMES = {
    "TfscanError": "core.errors",
    "annotate": "commands.annotate",
    "annotate_variants": "commands.variants",
    "bench": "commands.bench",
    "bundled_model": "models.library",
    "bundled_models": "models.library",
    "enrich": "commands.enrich.enrich",
    "evaluate": "commands.evaluate.evaluate",
    "explain": "commands.explain.explain",
    "load_model": "models.file",
    "load_models": "models.file",
    "matrix_models": "matrix_heads.heads",
    "motifs": "commands.motifs.motifs",
    "predict": "commands.predict",
    "scan": "commands.scan",
    "track": "commands.annotate",
    "train": "commands.train",
    "train_experiments": "commands.train",
    "variants": "commands.variants",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that scanning does not wait for what training needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'tfscan' has no attribute {name!r}")
    return getattr(import_module(f"tfscan.{_HOMES[name]}"), name)
