"""Learn where a transcription factor binds from ChIP-seq peaks, and scan whole genomes for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfscan.effects.variants import annotate_variants, variants
    from tfscan.errors import TfscanError
    from tfscan.evaluation.evaluate import evaluate
    from tfscan.explaining.explain import explain
    from tfscan.exploring.motifs import motifs
    from tfscan.models.file import load_model
    from tfscan.models.library import bundled_model, bundled_models
    from tfscan.scanning.bench import bench
    from tfscan.scanning.predict import predict
    from tfscan.scanning.scan import scan
    from tfscan.training.rebuild import rebuild
    from tfscan.training.train import train

__version__ = "0.1.0"
__all__ = [
    "TfscanError",
    "annotate_variants",
    "bench",
    "bundled_model",
    "bundled_models",
    "evaluate",
    "explain",
    "load_model",
    "motifs",
    "predict",
    "rebuild",
    "scan",
    "train",
    "variants",
]

_HOMES = {
    "TfscanError": "errors",
    "annotate_variants": "effects.variants",
    "bench": "scanning.bench",
    "bundled_model": "models.library",
    "bundled_models": "models.library",
    "evaluate": "evaluation.evaluate",
    "explain": "explaining.explain",
    "load_model": "models.file",
    "motifs": "exploring.motifs",
    "predict": "scanning.predict",
    "rebuild": "training.rebuild",
    "scan": "scanning.scan",
    "train": "training.train",
    "variants": "effects.variants",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that scanning does not wait for what training needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'tfscan' has no attribute {name!r}")
    return getattr(import_module(f"tfscan.{_HOMES[name]}"), name)
