"""From the flags to an estimator."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import fewterms
from fewterms._cli.parser import UsageError


def build_estimator(kind: str, settings: Iterable[str], arguments: Namespace) -> Any:
    """Of the `settings` that have a flag, one that was not given keeps its default."""
    estimator = getattr(fewterms, kind)(random_state=arguments.seed, n_jobs=arguments.jobs)
    given = {name: value for name in settings if (value := vars(arguments)[name]) is not None}
    for name in sorted(given.keys() - estimator.get_params().keys()):
        raise UsageError(f"{arguments.flags[name]} does not apply to --method {arguments.method}.")
    return estimator.set_params(**given)
