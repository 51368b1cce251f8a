"""A form that is put up for judging, and where it came from."""

from typing import NamedTuple

from fewterms._model.form import Form


class Origin(NamedTuple):
    name: str  # as `candidates_` shows it
    is_bred: bool = False  # one of thousands, which may be dropped for a better one
    is_given: bool = False  # not chosen by looking at the data, so it stays as it is written
    has_evidence: bool = True  # fitted to the rows, not to other formulas
    is_final: bool = False  # already converged, snapped and written as a person would


CONSTANT_ORIGIN = Origin("constant", is_given=True)
LINEAR_ORIGIN = Origin("linear")
SEARCH_ORIGIN = Origin("search", is_bred=True)
AVERAGE_ORIGIN = Origin("average", has_evidence=False)
EXACT_ORIGIN = Origin("search", is_bred=True, is_final=True)
GUESS_ORIGIN = Origin("guess", is_given=True)
TEMPLATE_ORIGIN = Origin("template", is_given=True)
UNCONSTRAINED_ORIGIN = Origin("unconstrained", is_given=True)


class Proposal(NamedTuple):
    form: Form
    origin: Origin
    guess: str = ""  # the user's own text
    is_shrunken: bool = False  # its constants are not the most likely ones
    code_length: float | None = None  # if its structure was not drawn from the grammar alone
    objection: str = ""  # if it is only listed to show what the user's requirements cost
    has_pole: bool = False  # the rows establish it, so it need not be bounded around them
