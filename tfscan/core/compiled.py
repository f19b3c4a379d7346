"""Keep the machine code that numba compiles in the cache folder.

numba's own cache watches only the file that holds a kernel, fails where it cannot write, and never gets over a
damaged file. Here a kernel's file starts with a digest of its code and of all that the code was made from. So a
stale file and a damaged one are the same case: it is compiled again.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import dispatcher
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from tfscan.core.folders import cache_folder, staging_folder

DIGEST_BYTES = 32

Function = TypeVar("Function", bound=Callable[..., Any])


def entry_point(function: Function) -> Function:
    """Compile and cache a kernel that is called from Python."""
    with kernel_cache():
        return cast(Function, numba.njit(function, error_model="numpy", nogil=True, cache=True))


@contextmanager
def kernel_cache() -> Iterator[None]:
    """Use tfscan's cache for functions given `cache=True` inside the block, which may import a library."""
    numbas_own = vars(dispatcher)["FunctionCache"]
    vars(dispatcher)["FunctionCache"] = _KernelFiles
    try:
        yield
    finally:
        vars(dispatcher)["FunctionCache"] = numbas_own


class _KernelFiles(NullCache):
    def __init__(self, function: Callable[..., object]) -> None:
        self._name, self._file = function.__name__, function.__code__.co_filename
        self._sources = _sources(function.__module__.partition(".")[0])  # hashed now, as an upgrade may come mid-run

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError), self._path(sig, target_context.codegen()).open("rb") as file:
            digest, code = file.read(DIGEST_BYTES), file.read()
            # The folder may be shared, and what is loaded is run.
            if os.fstat(file.fileno()).st_uid == os.geteuid() and digest == self._digest(code):
                return CompileResult._rebuild(target_context, *pickle.loads(code))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # the code holds addresses that are valid only in this process
            return
        path, code = self._path(sig, cres.codegen), dumps(cres._reduce())
        with suppress(OSError):  # then each run compiles for itself
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with staging_folder(path.parent) as staging:
                (staging / path.name).write_bytes(self._digest(code) + code)
                (staging / path.name).replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Name the kernel's file, which differs by installation and CPU type so that they can share the folder."""
        variant = hashlib.sha256(repr((self._file, str(signature), codegen.magic_tuple())).encode())
        return cache_folder() / f"kernels-{os.geteuid()}" / f"{self._name}-{variant.hexdigest()[:32]}"

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self._sources + code).digest()


@cache
def _sources(package: str) -> bytes:
    """Hash the whole package, since a kernel takes in constants and functions from any module that it imports."""
    digest = hashlib.sha256(repr((sys.version, numba.__version__, llvmlite.__version__, np.__version__)).encode())
    for path in sorted(Path(sys.modules[package].__path__[0]).rglob("[!.]*.py")):
        digest.update(path.read_bytes())
    return digest.digest()
