"""Nested dataclasses as a JSON tree and a few flat arrays, which is how a fit's file holds them.

Stored parameters mean what these classes make of them. A change to a class's fields or to its
formula needs a new format version, and a migration like the one in `format1.py`.
"""

from collections import defaultdict
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse

from lisa_noise.errors import InputError

# The only classes that a file may name, and the modules that they live in.
CLASSES = {
    "AkimaModel": "lisa_noise.akima.model",
    "Arms": "lisa_noise.models.instrument.arms",
    "Background": "lisa_noise.models.instrument.terms",
    "EvolvingModel": "lisa_noise.models.evolving.model",
    "Excess": "lisa_noise.models.instrument.excess",
    "FittedSlice": "lisa_noise.inference.slicing",
    "Foreground": "lisa_noise.models.instrument.terms",
    "Gap": "lisa_noise.records",
    "InstrumentModel": "lisa_noise.models.instrument.model",
    "Lines": "lisa_noise.models.lines.profiles",
    "Model": "lisa_noise.models.interface",
    "Noise": "lisa_noise.models.instrument.terms",
    "Penalty": "lisa_noise.models.prior",
    "Prior": "lisa_noise.models.prior",
    "SplineModel": "lisa_noise.models.spline.model",
    "Stretch": "lisa_noise.stretch",
    "Table": "lisa_noise.result.summary",
    "TimeBasis": "lisa_noise.models.evolving.time_basis",
    "Transient": "lisa_noise.records",
    "Window": "lisa_noise.stretch",
}


def is_storable(value: object) -> bool:
    """Whether `value` is an instance of one of the classes that a file can hold."""
    return CLASSES.get(type(value).__name__) == type(value).__module__


def encode(value: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Return a tree that JSON can hold, and the numbers of its arrays, one array for each type."""
    pieces: dict[str, list[np.ndarray]] = defaultdict(list)
    lengths: dict[str, int] = defaultdict(int)

    def array_node(array: np.ndarray) -> dict[str, Any]:
        if np.iscomplexobj(array):
            return {"complex": [array_node(array.real), array_node(array.imag)]}
        kind = array.dtype.name if array.dtype.kind == "f" else "int64"
        described = [kind, lengths[kind], array.shape, array.dtype.name]
        pieces[kind].append(array.ravel().astype(kind))
        lengths[kind] += array.size
        return {"array": described}

    def node(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return array_node(value)
        if isinstance(value, scipy.sparse.csr_array):
            return {"sparse": node((value.data, value.indices, value.indptr, value.shape))}
        if is_dataclass(value):
            assert is_storable(value), type(value)
            names = [one.name for one in fields(value) if one.metadata.get("stored", True)]
            content = {name: node(getattr(value, name)) for name in names}
            return {"object": [type(value).__name__, content]}
        if isinstance(value, dict):
            return {"dict": {name: node(item) for name, item in value.items()}}
        if isinstance(value, tuple | list):
            return [node(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    tree = node(value)
    return tree, {kind: np.concatenate(parts) for kind, parts in pieces.items() if lengths[kind]}


def decode(node: Any, numbers: dict[str, np.ndarray]) -> Any:
    """Return the value that `encode` made `node` and `numbers` of. Lists come back as tuples."""
    match node:
        case {"array": [kind, first, shape, dtype]}:
            flat = numbers.get(kind, np.zeros(0))[first : first + int(np.prod(shape))]
            return flat.astype(dtype).reshape(shape)
        case {"complex": [real, imaginary]}:
            return decode(real, numbers) + 1j * decode(imaginary, numbers)
        case {"sparse": parts}:
            *arrays, shape = decode(parts, numbers)
            return scipy.sparse.csr_array(tuple(arrays), shape=shape)
        case {"object": [name, content]}:
            return class_named(name)(**decode({"dict": content}, numbers))
        case {"dict": content}:
            return {name: decode(item, numbers) for name, item in content.items()}
        case list():
            return tuple(decode(item, numbers) for item in node)
    return node


def class_named(name: str) -> Any:
    """Return the class that a file calls `name`."""
    if name not in CLASSES:
        raise InputError(f"The fit holds a {name!r}, which this release does not know.")
    return getattr(import_module(CLASSES[name]), name)
