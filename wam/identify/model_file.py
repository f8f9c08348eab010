"""Model files: NumPy's .npz, holding float64 arrays and a JSON header. Nothing in one is ever executed."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from wam.core.arrays import Floats, frozen
from wam.core.errors import InputError, OutputError, WamError, check_shortage
from wam.core.files import PathLike, check_output, check_stamp, existing_file, stamp, whole_file
from wam.core.results import ReadOnlyDict
from wam.identify.fallback import Fallback
from wam.identify.forecaster import scored_horizons
from wam.identify.linear import Arx
from wam.identify.scaling import Signals
from wam.recording import Channel

FORMAT_VERSION = 1

_LARGEST_BYTES = 2**30
_SIGNAL_ARRAYS = ("offset", "scale", "low", "high", "mean", "deviation")
_UNREADABLE = (zipfile.BadZipFile, zlib.error, TokenError, EOFError, OSError, MemoryError, RuntimeError)
_INCONSISTENT = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)

_Model = TypeVar("_Model")


@dataclass(frozen=True, eq=False)
class StoredModel:
    """The contents of a model file: the parts that all methods share, then one method's settings and arrays."""

    method: str
    seed: int
    case_hash: str | None
    signals: Signals
    arx: Mapping[str, Arx]
    widths: Floats
    settings: Mapping[str, Any]
    arrays: Mapping[str, Floats]

    @property
    def shared(self) -> tuple[str, int, str | None, Signals, Mapping[str, Arx], Floats]:
        """The fields of `Predictor`, in their order."""
        return self.method, int(self.seed), self.case_hash, self.signals, self.arx, self.widths


def checked_array(arrays: Mapping[str, Floats], name: str, *shape: int) -> Floats:
    """Return a stored array after checking its type, shape and values. Compiled code trusts these shapes."""
    array = arrays[name]
    if array.dtype != np.float64 or array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"'{name}' should hold finite numbers in the shape {shape}")
    return frozen(np.ascontiguousarray(array))


def check_model_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse to overwrite a file that is not a model, so that a slip such as `-o test.csv` loses no data."""
    target = check_output(path, (), inputs)
    if target.suffix.lower() != ".npz" and target.is_file() and target.stat().st_size:
        try:
            read_model(target, lambda stored: stored)
        except WamError as error:
            cure = "Choose a name that ends in .npz."
            raise OutputError(target, "this file is not a model, and would be lost. ", cure) from error
    return target


def write_model(path: PathLike, stored: StoredModel) -> None:
    header = stamp("model", FORMAT_VERSION) | {
        "method": stored.method,
        "seed": stored.seed,
        "case_hash": stored.case_hash,
        "rate_hz": stored.signals.rate_hz,
        "channels": [vars(channel) for channel in stored.signals.channels],
        "arx": {h: {"lags": a.lags, "ridge": a.ridge, "drifts": a.drifts} for h, a in stored.arx.items()},
        "settings": dict(stored.settings),
    }
    arrays: dict[str, Any] = {name: getattr(stored.signals, name) for name in _SIGNAL_ARRAYS}
    arrays |= {f"arx {horizon}": arx.weights for horizon, arx in stored.arx.items()}
    arrays |= {f"arx {horizon} whitener": arx.whitener for horizon, arx in stored.arx.items()}
    if fallback := stored.arx["one step"].fallback:
        header["fallback_lags"] = fallback.lags
        arrays |= {"fallback": fallback.weights, "usual changes": fallback.usual}
    arrays |= {"widths": stored.widths, **stored.arrays}
    with whole_file(check_model_output(path)) as scratch, scratch.open("wb") as file:
        np.savez(file, header=json.dumps(header), **arrays)


def read_model(path: PathLike, restore: Callable[[StoredModel], _Model]) -> _Model:
    """Read a file, and let `restore` make a model of it."""
    file = existing_file(path)
    try:
        arrays = _read_arrays(file)
        header = json.loads(str(arrays.pop("header", "{}")))
    except _UNREADABLE + _INCONSISTENT as error:
        check_shortage(error, file)
        cause = f"this is not a wam model file, or it is damaged ({error})"
        raise InputError(file, cause, ". `wam train` writes one.") from error
    check_stamp(header if isinstance(header, dict) else {}, "model", FORMAT_VERSION, file)
    try:
        return restore(_interpret(header, arrays))
    except (WamError, *_INCONSISTENT) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(file, f"this model file is damaged ({cause}). Train the model again.") from error


def _read_arrays(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
        if archive.zip and sum(member.file_size for member in archive.zip.infolist()) > _LARGEST_BYTES:
            raise ValueError("it unpacks to more than 1 GiB")
        try:
            return dict(archive)
        except MemoryError as error:  # NumPy allocates whatever shape an array's header claims.
            if math.prod(getattr(error, "shape", ())) > _LARGEST_BYTES // 8:
                raise ValueError("an array is larger than the file") from None
            raise


def _interpret(header: Mapping[str, Any], arrays: Mapping[str, Floats]) -> StoredModel:
    channels = tuple(Channel(str(c["name"]), str(c["unit"]), c["role"]) for c in header["channels"])
    count, roles = len(channels), [channel.role for channel in channels]
    outputs = roles.count("output")
    if not outputs or roles != ["input"] * (count - outputs) + ["output"] * outputs:
        raise ValueError("its channels should be inputs and then outputs")
    if not header["rate_hz"] > 0:
        raise ValueError("its rate should be above 0 Hz")
    sizes = (checked_array(arrays, name, count) for name in _SIGNAL_ARRAYS)
    signals = Signals(channels, float(header["rate_hz"]), *sizes)
    if (signals.scale < 0).any():
        raise ValueError("'scale' should not be negative")
    arx, fallback = {}, None
    if "fallback_lags" in header:
        lags = max(1, int(header["fallback_lags"]))
        weights = checked_array(arrays, "fallback", outputs, (lags + 1) * count - outputs + 1)
        fallback = Fallback(lags, count - outputs, weights, checked_array(arrays, "usual changes", outputs))
    for horizon in scored_horizons(signals.steps_per_second):
        tuning = header["arx"][horizon.name]
        lags = max(1, int(tuning["lags"]))
        weights = checked_array(arrays, f"arx {horizon.name}", outputs, (lags + 1) * count - outputs + 1)
        whitener = checked_array(arrays, f"arx {horizon.name} whitener", weights.shape[1], weights.shape[1])
        ridge, drifts = float(tuning["ridge"]), bool(tuning.get("drifts"))
        arx[horizon.name] = Arx(lags, ridge, weights, whitener, drifts, fallback)
    widths = checked_array(arrays, "widths", len(arx), outputs)
    if not (widths > 0).all():
        raise ValueError("'widths' should be above 0")
    provenance = (header["method"], header["seed"], header["case_hash"])
    return StoredModel(*provenance, signals, ReadOnlyDict(arx), widths, header["settings"], arrays)
