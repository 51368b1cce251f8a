"""From the flags to an estimator."""

import inspect
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fewterms._cli.parser import UsageError


def build_estimator(kind: type, arguments: Namespace, flags: Mapping[str, str]) -> Any:
    """`flags` maps parameters to their flags. One that was not given keeps its default."""
    given = {name: value for name in flags if (value := getattr(arguments, name)) is not None}
    for name in given.keys() - inspect.signature(kind).parameters.keys():
        raise UsageError(f"{flags[name]} does not apply to --method {arguments.method}.")
    return kind(random_state=arguments.seed, n_jobs=arguments.jobs, **given)


@contextmanager
def naming_flags(flags: Mapping[str, str]) -> Iterator[None]:
    """An estimator's errors name its parameters, where the user typed flags."""

    def flag(word: re.Match[str]) -> str:
        is_plain_word = word.start() > 0 and "_" not in word[0]
        return word[0] if is_plain_word else flags.get(word[0], word[0])

    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"'[^']*'|\w+", flag, str(error))) from None
