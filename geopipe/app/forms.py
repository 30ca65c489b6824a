"""A verb's form, made from its declared options."""

import datetime
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from nicegui import ui

from geopipe.app import wording
from geopipe.app.desk import Desk, Job
from geopipe.app.picker import pick
from geopipe.core.errors import GeopipeError
from geopipe.core.units import RATE_UNITS
from geopipe.options.declaring import Declared, Options

_SUGGESTED = ("product",)
"""Any text will do for these, besides their usual values."""
_FILE_UNITS = ("FILE", "IMAGE", "PATH", "SAMPLES")


def is_dose(declared: Declared) -> bool:
    return declared.unit in ("KG_N_PER_HA", "A,B,C")


def scaled(typed: str, factor: float) -> str:
    """Each of its numbers. What is no plain list of them is left to be refused."""
    is_plain = re.fullmatch(r"[\d.]+(,[\d.]+)*|[\d.]+(, [\d.]+)*", typed.strip())
    return (
        re.sub(r"\d*\.?\d+", lambda found: f"{factor * float(found[0]):.4g}", typed)
        if is_plain
        else typed
    )


def problem(error: GeopipeError | None) -> None:
    if error:
        ui.label(wording.plain(str(error))).classes("problem").props("role=alert")


def action(
    desk: Desk,
    label: str,
    on_click: Callable[..., Any],
    is_main: bool = True,
    icon: str | None = None,
) -> ui.button:
    """A button that waits while other work runs."""
    button = ui.button(label, on_click=on_click, icon=icon).props("" if is_main else "outline")
    return button.bind_enabled_from(desk, "job", lambda job: job is None)


@dataclass
class Form:
    desk: Desk
    name: str
    verb: str
    options: type[Options]
    fixed: Mapping[str, Any]
    """What the app itself fills in."""
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For some options, the usual values and their labels."""
    usual: Mapping[str, Any] = field(default_factory=dict)
    """What a blank stands for, where that is not the option's default."""
    idle: Collection[str] = ()
    """Those that do not apply just now."""
    is_us: bool = False
    """Whether nitrogen is typed in lb N/ac."""
    _fields: dict[str, ui.input | ui.select] = field(default_factory=dict)
    _shown: set[str] = field(default_factory=set)
    _command: ui.label | None = None

    @property
    def values(self) -> dict[str, Any]:
        typed = {
            name: value
            for name, value in self.desk.typed(self.name).items()
            if name not in self.idle
        }
        for name in filter(self._is_in_pounds, typed):
            typed[name] = scaled(typed[name], RATE_UNITS["lb/ac"])
        return typed | dict(self.fixed)

    def _is_in_pounds(self, name: str) -> bool:
        return (
            self.is_us
            and is_dose(self.options.declared[name])
            and "unit" not in self.desk.typed(self.name)
        )

    def _changed(self, name: str, value: Any) -> None:
        self.desk.drafts.set(
            self.name, **{name: ",".join(value) if isinstance(value, list) else value}
        )
        if name in self._fields:
            self._fields[name].error = None
        if self._command:
            self._command.text = wording.command(self.verb, self.options, self.values)

    def _check(self, name: str) -> bool:
        try:
            if self.options.declared[name].is_size and re.fullmatch(
                r"\d+,\d+", self.values.get(name, "")
            ):
                raise GeopipeError("Write decimals with a point, and a pair as 1.0,2.0.")
            if name in self.values:
                self.options.declared[name].checked(self.values[name])
        except GeopipeError as error:
            self._fields[name].error = wording.plain(str(error))
            return False
        return True

    def is_sound(self) -> bool:
        """Any mistake is shown beside its field."""
        if wrong := [name for name in self._fields if not self._check(name)]:
            ui.notify(f"Check “{wording.label(wrong[0])}”.", type="warning")
        return not wrong

    def _select(self, declared: Declared, choices: Mapping[str, str], value: str) -> ui.select:
        chosen = (
            [each for each in value.split(",") if each]
            if declared.is_repeatable
            else [value] * bool(value)
        )
        return ui.select(
            dict(choices) | {each: each for each in chosen if each not in choices},
            label=wording.label(declared.name),
            value=chosen if declared.is_repeatable else value or None,
            multiple=declared.is_repeatable,
            clearable=True,
        )

    def _input(self, declared: Declared, value: str) -> ui.input:
        async def browse() -> None:
            box.value = (
                await pick(wording.label(declared.name), folders=declared.unit == "PATH")
                or box.value
            )

        box = ui.input(wording.label(declared.name), value=value)
        dose_unit = self.values.get("unit") or ("lb N/ac" if self.is_us else "kg N/ha")
        box.props["suffix"] = dose_unit if is_dose(declared) else wording.unit(declared.unit)
        if declared.name in _SUGGESTED:
            box.set_autocomplete(list(self.choices.get(declared.name, ())))
        if datetime.date in declared.kinds:
            box.props("type=date")
        elif declared.unit in _FILE_UNITS:
            with box.add_slot("append"):
                browse_button = ui.button(icon="folder_open", on_click=browse).props("flat dense")
                browse_button.props["aria-label"] = f"Choose {wording.label(declared.name).lower()}"
        return box

    def field(self, name: str, redraws: bool = False) -> None:
        """With `redraws`, the rest of the screen depends on it."""
        declared, value = (
            self.options.declared[name],
            self.desk.drafts.get(self.name).get(name) or "",
        )
        self._shown.add(name)
        if declared.kinds == (bool,):
            ui.checkbox(
                wording.plain(declared.help),
                value=bool(value),
                on_change=lambda event: self._changed(name, event.value),
            )
            return
        choices = self.choices.get(name) or {str(each): str(each) for each in declared.choices}
        box = (
            self._select(declared, choices, value)
            if choices and name not in _SUGGESTED
            else self._input(declared, value)
        )
        usual = self.usual.get(name, declared.default)
        usual = (
            round(usual / RATE_UNITS["lb/ac"], 1)
            if isinstance(usual, float) and self._is_in_pounds(name)
            else usual
        )
        if isinstance(usual, str | int | float):
            box.props["placeholder"] = f"{usual:g}" if isinstance(usual, float) else str(usual)
        box.props("outlined dense stack-label hide-bottom-space").classes("w-full")
        if name not in self.choices or name in _SUGGESTED:  # whose help only lists them
            box.props["hint"] = wording.plain(declared.help)
        box.on_value_change(lambda event: self._changed(name, event.value))
        box.on("blur", lambda: self._check(name))
        if redraws or name == "unit":
            box.on_value_change(lambda: self.desk.go(self.desk.step))
        self._fields[name] = box
        if (error := self.desk.problems.get(self.name)) and error.option == name:
            box.error = wording.plain(str(error))

    def checklist(self, name: str) -> None:
        """For an option of several `choices`, on which the rest of the screen depends."""

        def toggle(key: str, is_on: bool) -> None:
            self._changed(
                name,
                [each for each in self.choices[name] if (is_on if each == key else each in chosen)],
            )
            self.desk.go(self.desk.step)

        chosen = str(self.values.get(name, "")).split(",")
        self._shown.add(name)
        with ui.column().classes("gap-2").props("role=group"):
            for key, text in self.choices[name].items():
                ui.checkbox(
                    text,
                    value=key in chosen,
                    on_change=lambda event, key=key: toggle(key, event.value),
                ).props("dense")

    def fields(self, *names: str) -> None:
        for name in names:
            self.field(name)

    def more(self, besides: Collection[str] = (), only: Sequence[type[Options]] = ()) -> None:
        """Every other option, folded away under its own heading. One that has a value is never hidden."""
        rest = [
            each
            for name, each in self.options.declared.items()
            if name not in (*self._shown, *self.fixed, *self.idle, *besides, "progress")
            and (not only or any(name in kind.declared for kind in only))
        ]
        typed, error = self.desk.typed(self.name), self.desk.problems.get(self.name)
        self.fields(*(each.name for each in rest if each.name in typed))
        rest, wrong = (
            [each for each in rest if each.name not in typed],
            error.option if error else None,
        )
        with (
            ui.expansion("More settings", value=any(each.name == wrong for each in rest))
            .props("dense")
            .classes("w-full")
        ):
            for heading, members in groupby(rest, lambda each: each.group):
                names = [each.name for each in members]
                is_open = wrong in names or len(names) == len(rest)
                with ui.expansion(heading, value=is_open).props("dense").classes("w-full"):
                    self.fields(*names)

    def button(
        self,
        label: str,
        doing: str,
        besides: Callable[[], Mapping[str, Any]] = dict,
    ) -> None:
        """Last, with any mistake that has no field, and the command that would do the same."""

        def run() -> None:
            try:
                if self.is_sound():
                    self.desk.call(Job(doing, self.name), self.verb, self.values | dict(besides()))
            except GeopipeError as error:
                ui.notify(str(error), type="warning")

        if (error := self.desk.problems.get(self.name)) and error.option not in self._fields:
            problem(error)
        action(self.desk, label, run)
        with ui.expansion("The same as a command").props("dense").classes("w-full quiet"):
            self._command = ui.label(wording.command(self.verb, self.options, self.values)).classes(
                "command"
            )
