"""A model on disk: model.json, with its arrays in arrays.npz. Loading it runs no code."""

import io
import json
import zipfile
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from arealink.errors import InputError
from arealink.files.storage import Folder, read_bytes
from arealink.method.arrays import Array
from arealink.method.mixture import Mixture
from arealink.method.tables import texts
from arealink.text.calibration import Calibration
from arealink.text.members import Bernoulli, Lengths, Linear, Multinomial
from arealink.text.model import Model, Node
from arealink.text.options import Options, Tokens

FORMAT, VERSION = "arealink text model", 1
FILES = ("model.json", "arrays.npz")
_KINDS = (Bernoulli, Calibration, Lengths, Linear, Mixture, Model, Multinomial, Node, Options, Tokens)


def save(model: Model, folder: Folder) -> None:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return {"is": "array", "name": name}
        if isinstance(value, pa.Array):
            return {"is": "texts", "values": value.to_pylist()}
        return {"is": type(value).__name__, **{field.name: getattr(value, field.name) for field in fields(value)}}

    description = json.dumps({"format": FORMAT, "version": VERSION, "model": model}, default=plain, allow_nan=False)
    np.savez(packed := io.BytesIO(), **arrays)
    folder.write_bytes("arrays.npz", packed.getvalue())
    folder.write_bytes("model.json", description.encode())  # last: it marks a whole model


def load(place: Any) -> Model:
    """The model in a folder that `fit` wrote."""
    folder, kinds = Folder.at(place), {kind.__name__: kind for kind in _KINDS}
    if not folder.has("model.json"):
        raise InputError(f"{place} is not a text model. Give the folder that `arealink text fit --out` wrote")
    description = read_bytes((folder / "model.json").uri)

    def rebuilt(value: dict[str, Any]) -> Any:
        kind = value.pop("is", None)
        if kind == "array":
            return arrays[value["name"]]
        return texts(value["values"]) if kind == "texts" else kinds[kind](**value) if kind else value

    try:
        head = json.loads(description)
        if (head.get("format"), head.get("version")) != (FORMAT, VERSION):
            raise InputError(f"{place} is not a text model of version {VERSION}. Fit it again with this arealink")
        arrays: dict[str, Array] = np.load(io.BytesIO(read_bytes((folder / "arrays.npz").uri)), allow_pickle=False)
        model: Model = json.loads(description, object_hook=rebuilt)["model"]
    except (AttributeError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
        raise InputError(f"the model in {place} is damaged. Copy the whole folder, or fit it again") from None
    return model
