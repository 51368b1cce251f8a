"""What the user has said about the columns, with names as they typed them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choices:
    target: str
    sigma: str | None = None
    groups: str | None = None
    each: str | None = None  # Its labels tell apart curves that are fitted by themselves.
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    complete_rows: bool = False
    carried: tuple[str, ...] = ()  # Numbers that go with each row but are no input, such as totals.
    exposure: str | None = None
    strata: str | None = None
    event: str | None = None
    event_label: str | None = None  # The value of the event column that means the event.
    limits: bool = False  # Whether a target such as <0.1 is censored, rather than blank.
    classes: bool = False  # Whether the target may hold more than two labels.
    takes_error_bars: bool = True  # Whether the method can use those of a target such as 5 ± 1.
    finds_groups: bool = True  # Whether a repeated identifier stands in for `groups`.
    has_inputs: bool = True  # If not, only the outcome is read.
    why_not_only: str = "not named in --columns"

    @property
    def named_columns(self) -> list[str]:
        """The columns that have a role of their own, by which the header is recognised."""
        names = (self.target, self.sigma, self.groups, self.exposure, self.event)
        return [name for name in names if name]
