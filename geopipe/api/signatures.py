"""A function of declared options becomes one that takes each of them by name."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from geopipe.options.declaring import Options


def taking[**Given, OptionsT: Options, ResultT](
    options: Callable[Given, OptionsT],
) -> Callable[[Callable[[OptionsT], ResultT]], Callable[Given, ResultT]]:
    """Type checkers, `help` and `inspect.signature` all see the options."""
    declaring: Any = options

    def decorate(run: Callable[[OptionsT], ResultT]) -> Callable[Given, ResultT]:
        @functools.wraps(run)
        def verb(*arguments: Given.args, **keywords: Given.kwargs) -> ResultT:
            return run(options(*arguments, **keywords))

        lines = [
            f"    {name}: {each.help}" + f" ({each.unit})" * each.unit.isupper()
            for name, each in declaring.declared.items()
        ]
        verb.__doc__ = "\n".join([inspect.getdoc(run) or "", "", "Args:", *lines])
        returns = run.__annotations__["return"]
        vars(verb)["__signature__"] = declaring.signature.replace(return_annotation=returns)
        return verb

    return decorate
