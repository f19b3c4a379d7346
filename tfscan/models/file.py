"""The model file: safetensors, with the card as JSON in its metadata. Loading one runs no code from it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from tfscan.arguments import checked
from tfscan.arrays import Floats
from tfscan.errors import TfscanError, UsageError
from tfscan.formats import File
from tfscan.models.card import FORMAT_VERSION, Card, read_sizes
from tfscan.models.sizes import ARCHITECTURES, MotifCnnSizes, Sizes
from tfscan.words.matrices import Matrices

CARD_KEY = "tfscan"


@dataclass(frozen=True, eq=False)
class Model:
    card: Card[Sizes]
    weights: Mapping[str, Floats] = field(repr=False)
    path: Path


class _Preamble(msgspec.Struct):
    """What a card of any version holds."""

    format_version: int
    architecture: str = ""


def model_bytes(card: Card[Sizes], weights: Mapping[str, Floats]) -> bytes:
    return safetensors.numpy.save(dict(weights), {CARD_KEY: msgspec.json.encode(card).decode()})


def weights_sha256(weights: Mapping[str, Floats]) -> str:
    return hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()


@checked
def load_model(path: File) -> Model:
    """Read and check a model file that `train` wrote."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise TfscanError(f"{path} is a folder or a pipe. Give a file that `tfscan train` wrote.")
    path.open("rb").close()  # safetensors' own errors leave out the file's name
    try:
        with safe_open(path, "numpy") as file:
            card = _read_card(path, (file.metadata() or {}).get(CARD_KEY))
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            found = {name: (tensor.get_dtype(), tuple(tensor.get_shape())) for name, tensor in slices.items()}
            if found != {name: ("F32", shape) for name, shape in card.sizes.weight_shapes().items()}:
                raise _corrupt(path, "its tensors do not have the sizes that its card states")
            weights = {name: file.get_tensor(name) for name in found}
    except SafetensorError as error:
        raise TfscanError(
            f"{path} is not a safetensors file, or is cut short ({error}). Give a file that `tfscan train` wrote."
        ) from error
    if not all(np.isfinite(tensor).all() for tensor in weights.values()):
        raise _corrupt(path, "some weights are not finite numbers")
    if weights_sha256(weights) != card.weights_sha256:
        raise _corrupt(path, "its weights do not match their checksum")
    if isinstance(card.sizes, MotifCnnSizes):
        named = len(card.motifs.patterns) if card.motifs else 0
        if named != card.sizes.patterns or not Matrices.from_tensors(weights).are_valid(named):
            raise _corrupt(path, "its motif library does not fit its card")
    return Model(card, weights, path)


def _read_card(path: Path, text: str | None) -> Card[Sizes]:
    if text is None:
        raise TfscanError(f"{path} is not a tfscan model: it has no card. Give a file that `tfscan train` wrote.")
    try:
        preamble = msgspec.json.decode(text, type=_Preamble)
        if preamble.format_version > FORMAT_VERSION:
            raise TfscanError(
                f"{path} is in a newer format (version {preamble.format_version}) than this tfscan reads "
                f"({FORMAT_VERSION}). Upgrade tfscan."
            )
        if preamble.architecture not in ARCHITECTURES:
            raise TfscanError(f"{path} has the unknown architecture {preamble.architecture!r}. Upgrade tfscan.")
        card: Card[Any] = msgspec.json.decode(text, type=Card[dict[str, Any]])  # type: ignore[type-var]
        return msgspec.structs.replace(card, sizes=read_sizes(card.architecture, card.sizes))
    except (msgspec.DecodeError, UsageError) as error:
        raise _corrupt(path, f"its card is invalid ({error})") from error


def _corrupt(path: Path, cause: str) -> TfscanError:
    return TfscanError(f"{path} is corrupt: {cause}. Copy or train the model again.")
