"""Click's commands, made from the declared options."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, get_origin

import click

from geopipe.cli.bars import Bars
from geopipe.core.errors import respelled
from geopipe.core.lists import as_tuple
from geopipe.options.declaring import REQUIRED, Declared, Options


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_typed(text: str) -> str:
    """A message, with its options spelled as they are on the command line."""
    return respelled(text, lambda name, value: " ".join(filter(None, [_flag(name), value])))


class _Option(click.Option):
    group = "Options"


def _help(declared: Declared) -> str:
    usual = ",".join(
        f"{each:g}" if isinstance(each, float) else str(each) for each in as_tuple(declared.default)
    )
    has_default = declared.default not in (REQUIRED, None, "", ()) and declared.kinds != (bool,)
    return as_typed(declared.help) + f" [default: {usual}]" * has_default


def _parameter(declared: Declared) -> click.Parameter:
    """Values reach the options as they were typed, and are checked there."""
    name, choices = declared.name, "|".join(map(str, declared.choices))
    if declared.is_positional and name != "output":
        return click.Argument(
            [name],
            nargs=-1 if declared.is_repeatable else 1,
            required=declared.default is REQUIRED and not choices,
            metavar=f"[{choices}]" if choices else declared.unit,
            **{"default": declared.choices[0]} if choices else {},
        )
    flags = ["-o"] * (name == "output") + [_flag(name)]
    settings: dict[str, Any] = {
        "metavar": choices or declared.unit,
        "multiple": declared.is_repeatable,
    }
    if declared.kinds == (bool,):
        settings = {"is_flag": True, "default": None}
        if declared.default is None:
            flags[0] += "/" + _flag(declared.unit or f"no_{name}")
    option = _Option(flags, help=_help(declared), required=declared.default is REQUIRED, **settings)
    option.group = declared.group
    return option


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would keep only the last of an option that is given twice."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for each in given:
            is_plain_flag = (
                isinstance(each, click.Option) and each.is_flag and not each.secondary_opts
            )
            if given.count(each) > 1 and not each.multiple and not is_plain_flag:
                raise click.UsageError(
                    f"{each.opts[-1]} was given more than once, and takes one value."
                )
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {_Option.group: []}
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx)):
                groups.setdefault(getattr(each, "group", _Option.group), []).append(row)
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=36)


class Commands(click.Group):
    command_class = _Command

    def taking[OptionsT: Options](
        self, options: type[OptionsT], name: str | None = None
    ) -> Callable[[Callable[..., None]], click.Command]:
        """Make a command of a function of `options`. Any click parameters of its own reach it by name."""

        def decorate(run: Callable[..., None]) -> click.Command:
            def invoke(**typed: Any) -> None:
                given = {key: typed.pop(key) for key in options.declared if key in typed}
                given = {key: value for key, value in given.items() if value != ()}
                with closing(Bars()) as bars:
                    watched = {"progress": bars} if "progress" in options.declared else {}
                    run(options(**given | watched), **typed)

            shown = [
                each
                for each in options.declared.values()
                if get_origin(each.value_type) is not Callable
            ]
            parameters = [*map(_parameter, shown), *getattr(run, "__click_params__", ())]
            command = _Command(
                name or run.__name__, callback=invoke, params=parameters, help=run.__doc__
            )
            self.add_command(command)
            return command

        return decorate
