"""What a table says about its columns beyond their values. It is saved with a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Spellings = Mapping[str, Mapping[str, tuple[str, ...]]]


@dataclass(frozen=True)
class TableLegend:
    cells: Mapping[str, str] | None = None  # Unknown for a model that was saved from Python.
    units: Mapping[str, str] = field(default_factory=dict)
    spellings: Spellings = field(default_factory=dict)  # By column and level, the other spellings.
