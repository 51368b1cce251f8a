"""Writing a model's document to a file, and reading it back."""

import json
import os
from pathlib import Path
from typing import Any, NoReturn

from fewterms._common.files import write_atomically
from fewterms._saving.documents import from_document, to_document
from fewterms._saving.kinds import DamageError

MAX_BYTES = 100_000_000

Location = str | os.PathLike[str]


def save(model: Any, path: Location) -> None:
    """Write a fitted fewterms estimator to a JSON file.

    An existing file is replaced in one step, so a crash or a full disk cannot damage it.
    """
    save_with_notes(model, path, {})


def load(path: Location) -> Any:
    """Read the fitted estimator that `save` wrote, in this version or an earlier one.

    No code is run. A file that is not a whole, consistent model raises a ValueError.
    """
    return load_with_notes(path)[0]


def save_with_notes(model: Any, path: Location, notes: dict[str, Any]) -> None:
    """`notes` is plain JSON that the command line keeps beside the model."""
    text = _lines(to_document(model, notes), levels=2) + "\n"
    try:
        _parse(text.encode())
    except DamageError as error:
        raise ValueError(f"This model was not saved, as it would not load: {error}.") from None
    write_atomically(Path(path).expanduser(), text)


def load_with_notes(path: Location, *, can_fit: bool = True) -> tuple[Any, dict[str, Any]]:
    """A model that need not fit again is read without importing scikit-learn or numba."""
    with Path(path).expanduser().open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        return _parse(content, can_fit)
    except DamageError as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}: {error}.") from None


def _parse(content: bytes, can_fit: bool = True) -> tuple[Any, dict[str, Any]]:
    if len(content) > MAX_BYTES:
        raise DamageError(f"is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        return from_document(_json(content), can_fit)
    except RecursionError:
        raise DamageError("is nested too deeply to be a fewterms model") from None


def _json(content: bytes) -> Any:
    try:
        return json.loads(content, parse_constant=_not_json)
    except ValueError as error:
        raise DamageError(f"is not a whole fewterms model in JSON ({error})") from None


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _lines(data: Any, levels: int) -> str:
    """JSON with a line for each key of the outer objects, so that files are easy to compare."""
    if not (levels and data and isinstance(data, dict)):
        return json.dumps(data, allow_nan=False)
    entries = [f"{json.dumps(key)}: {_lines(item, levels - 1)}" for key, item in data.items()]
    return "{\n  " + ",\n".join(entries).replace("\n", "\n  ") + "\n}"
