"""Where genomes' indexes and compiled kernels are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("TFSCAN_CACHE") or platformdirs.user_cache_dir("tfscan"))
