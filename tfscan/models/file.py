"""The model file: safetensors, with its contents listed as JSON in the metadata. Loading one runs no code from it.

It holds any number of networks and heads. Each tensor's name starts with its network's number, as in 0/dense.bias.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Meta, Struct
from safetensors import SafetensorError, safe_open

from tfscan.core.arguments import checked
from tfscan.core.errors import TfscanError, UsageError
from tfscan.core.text import a_few
from tfscan.inputs.in_memory import File
from tfscan.models.card import Head, MotifRecord, read_sizes
from tfscan.models.model import Model, TrainedNetwork
from tfscan.motif_words.matrices import Matrices
from tfscan.networks.config import ARCHITECTURES, CASCADE, KmerCnnSizes, MotifCnnSizes, SharedSizes, Sizes

FORMAT_VERSION = 4
KEY = "tfscan"
SCREENED = KmerCnnSizes.architecture  # the --arch name for running a shared network without DeepD2V


class _Preamble(Struct):
    """The field that every format version has, which is read first."""

    format_version: Annotated[int, Meta(ge=1)]


class _NetworkEntry(Struct, omit_defaults=True):
    architecture: str
    sizes: dict[str, Any]
    weights_sha256: str
    motifs: MotifRecord | None = None


class _Contents(_Preamble):
    tfscan_version: str
    networks: list[_NetworkEntry]
    heads: Annotated[list[Head], Meta(min_length=1)]
    # The heads whose split regions are omitted because they equal the previous head's. Regions can take megabytes.
    same_territories: list[Annotated[int, Meta(ge=1)]] = []


def model_bytes(*models: Model) -> bytes:
    """Serialise models as one model file. A network that several of them share is saved once."""
    networks = list(dict.fromkeys(network for model in models for network in model.networks))
    entries = [
        _NetworkEntry(network.sizes.architecture, msgspec.to_builtins(network.sizes), network.sha256, network.motifs)
        for network in networks
    ]
    heads, territories = [], [model.card.split.territories for model in models]
    same = [number for number in range(1, len(models)) if territories[number] == territories[number - 1]]
    for number, model in enumerate(models):
        fields = {name: getattr(model.card, name) for name in Head.__struct_fields__}
        fields["networks"] = list(map(networks.index, model.networks))
        if number in same:
            fields["split"] = model.card.split.on([{}, {}, {}])
        heads.append(Head(**fields))
    contents = _Contents(FORMAT_VERSION, models[0].card.tfscan_version, entries, heads, same)
    tensors = {
        f"{number}/{name}": tensor
        for number, network in enumerate(networks)
        for name, tensor in network.weights.items()
    }
    return safetensors.numpy.save(tensors, {KEY: msgspec.json.encode(contents).decode()})


@checked
def load_model(path: File) -> Model:
    """Read and check a model file that `train` wrote."""
    models = load_models(path)
    if len(models) > 1:
        factors = a_few([model.card.factor for model in models])
        raise TfscanError(f"{path} holds several factors ({factors}). Open it with `tfscan.load_models`.")
    return models[0]


@checked
def load_models(path: File, arch: str = CASCADE) -> list[Model]:
    """Read a model for each factor in a file. `arch` chooses among a shared network's heads, as for bundled models."""
    models = read_models(Path(path))
    if reason := why_not_run_as(models, arch):
        raise UsageError(f"{path} {reason}. Leave out --arch, or make a {arch} with `tfscan train --arch {arch}`.")
    return with_architecture(models, arch)


def why_not_run_as(models: Sequence[Model], arch: str) -> str | None:
    """Say why a file's models cannot run as `arch`, or return None. The default, cascade, takes any model as it is."""
    for card in (model.card for model in models):
        if card.output is not None and arch not in (CASCADE, SCREENED):
            return f"holds a shared network, and runs as {CASCADE} or {SCREENED}"
        if card.output is None and arch not in (CASCADE, card.architecture):
            return f"holds a {card.architecture}, and is calibrated to run only as that"
    return None


def with_architecture(models: Sequence[Model], arch: str) -> list[Model]:
    """Keep the shared network's heads that fit `arch`, and all other models as they are.

    A factor of a shared network may have a second head that ends in DeepD2V, which the cascade prefers.
    """
    deepened = {model.card.factor for model in models if model.card.gate}
    chosen = []
    for model in models:
        card = model.card
        if card.output is None or (arch == CASCADE and (card.gate or card.factor not in deepened)):
            chosen.append(model)
        elif arch == SCREENED and not card.gate:
            chosen.append(replace(model, card=msgspec.structs.replace(card, architecture=arch)))
    return chosen


def read_models(path: Path) -> list[Model]:
    """Read and check a model file, and return a model for each of its heads."""
    if path.exists() and not path.is_file():
        raise TfscanError(f"{path} is a folder or a pipe. Give a file that `tfscan train` wrote.")
    path.open("rb").close()  # safetensors' own errors leave out the file's name
    try:
        with safe_open(path, "numpy") as file:
            contents, prefixes = _read_contents(path, (file.metadata() or {}).get(KEY))
            networks = _read_networks(path, file, contents.networks, prefixes)
    except SafetensorError as error:
        raise TfscanError(
            f"{path} is not a safetensors file, or is cut short ({error}). Give a file that `tfscan train` wrote."
        ) from error
    except (msgspec.DecodeError, UsageError) as error:
        raise _corrupt(path, f"its card is invalid ({error})") from error
    heads = contents.heads
    for number, head in enumerate(heads):
        if number in contents.same_territories:
            heads[number] = msgspec.structs.replace(head, split=head.split.on(heads[number - 1].split.territories))
        if not _fits(head, networks):
            raise _corrupt(path, f"its card for {head.factor} does not fit its networks")
    versions = contents.format_version, contents.tfscan_version
    return [Model.of_head(head, networks, path, *versions) for head in heads]


def _fits(head: Head, networks: Sequence[TrainedNetwork]) -> bool:
    if len(head.networks) != (2 if head.gate else 1) or max(head.networks) >= len(networks):
        return False
    if head.metrics is None:
        return False
    first, *later = (networks[number].sizes for number in head.networks)
    if any(isinstance(sizes, SharedSizes) for sizes in later):
        return False
    return head.output in range(first.outputs) if isinstance(first, SharedSizes) else head.output is None


def _read_contents(path: Path, text: str | None) -> tuple[_Contents, list[str]]:
    """Parse a model file's JSON contents. Also return the prefix of each network's tensor names."""
    if text is None:
        raise TfscanError(f"{path} is not a tfscan model: it has no card. Give a file that `tfscan train` wrote.")
    version = msgspec.json.decode(text, type=_Preamble).format_version
    if version > FORMAT_VERSION:
        raise TfscanError(
            f"{path} is in a newer format (version {version}) than this tfscan reads ({FORMAT_VERSION}). "
            "Upgrade tfscan."
        )
    if version == 1:  # one network and one head, with the fields of both side by side
        fields = msgspec.json.decode(text)
        return msgspec.convert(fields | {"networks": [fields], "heads": [fields | {"networks": [0]}]}, _Contents), [""]
    contents = msgspec.json.decode(text, type=_Contents)
    return contents, [f"{number}/" for number in range(len(contents.networks))]


def _read_networks(path: Path, file: Any, entries: list[_NetworkEntry], prefixes: list[str]) -> list[TrainedNetwork]:
    sizes = {prefix: _sizes_of(path, entry) for prefix, entry in zip(prefixes, entries, strict=True)}
    stated = {
        prefix + name: ("F32", shape)
        for prefix, config in sizes.items()
        for name, shape in config.weight_shapes().items()
    }
    slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    if {name: (tensor.get_dtype(), tuple(tensor.get_shape())) for name, tensor in slices.items()} != stated:
        raise _corrupt(path, "its tensors do not have the sizes that its card states")
    networks = []
    for (prefix, config), entry in zip(sizes.items(), entries, strict=True):
        weights = {name: file.get_tensor(prefix + name) for name in config.weight_shapes()}
        networks.append(TrainedNetwork(config, weights, entry.motifs))
        _require_sound(path, networks[-1], entry.weights_sha256)
    return networks


def _sizes_of(path: Path, entry: _NetworkEntry) -> Sizes:
    if entry.architecture not in ARCHITECTURES:
        raise TfscanError(f"{path} has the unknown architecture {entry.architecture!r}. Upgrade tfscan.")
    return read_sizes(entry.architecture, entry.sizes)


def _require_sound(path: Path, network: TrainedNetwork, sha256: str) -> None:
    if not all(np.isfinite(tensor).all() for tensor in network.weights.values()):
        raise _corrupt(path, "some weights are not finite numbers")
    if network.sha256 != sha256:
        raise _corrupt(path, "its weights do not match their checksum")
    if isinstance(network.sizes, MotifCnnSizes):
        named = len(network.motifs.patterns) if network.motifs else 0
        if named != network.sizes.patterns or not Matrices.from_tensors(network.weights).are_valid(named):
            raise _corrupt(path, "its motif library does not fit its card")


def _corrupt(path: Path, cause: str) -> TfscanError:
    return TfscanError(f"{path} is corrupt: {cause}. Copy or train the model again.")
