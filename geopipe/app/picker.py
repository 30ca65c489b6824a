"""Choosing a file or a folder where it lies. A browser's own dialog would upload a copy."""

import os
from pathlib import Path

from nicegui import ui

from geopipe.core.names import as_counted

_MOST_SHOWN = 300
_last = [Path.home()]


async def pick(title: str, files: bool = True, folders: bool = False) -> str | None:
    def show(folder: Path) -> None:
        try:
            entries = [
                (not each.is_dir(), each.name) for each in os.scandir(folder) if each.name[0] != "."
            ]
        except OSError as error:
            place.error = f"This folder cannot be opened: {error.strerror}."
            return
        _last[0], place.error = folder, None
        place.set_value(str(folder))
        shown = sorted(
            (each for each in entries if files or not each[0]),
            key=lambda each: (each[0], as_counted(each[1])),
        )
        with listing.clear():
            for is_file, name in shown[:_MOST_SHOWN]:
                with ui.item(on_click=lambda _, path=folder / name: enter(path)).classes(
                    "items-center gap-2"
                ):
                    ui.icon(
                        "description" if is_file else "folder",
                        color="grey" if is_file else "primary",
                    )
                    ui.label(name)
            if len(shown) > _MOST_SHOWN:
                ui.item(f"And {len(shown) - _MOST_SHOWN:,} more. Type a name above.")

    def typed() -> Path:
        return Path((place.value or "").strip().strip('"')).expanduser().absolute()

    def enter(path: Path, is_chosen: bool = False) -> None:
        if (files and path.is_file()) or (is_chosen and folders and path.is_dir()):
            dialog.submit(str(path))
        else:
            show(path)

    with ui.context.client.content, ui.dialog() as dialog, ui.card().classes("w-[36rem]"):
        ui.label(title).classes("heading")
        with ui.row(wrap=False).classes("w-full items-start"):
            ui.button(icon="arrow_upward", on_click=lambda: show(_last[0].parent)).props(
                'flat aria-label="Up"'
            )
            place = ui.input("Place").props("outlined dense autofocus").classes("grow")
            place.on("keydown.enter", lambda: enter(typed()))
        with ui.row():
            for drive in getattr(os, "listdrives", list)():
                ui.button(drive, on_click=lambda _, own=drive: show(Path(own))).props("flat dense")
        listing = ui.list().props("dense").classes("w-full h-64 overflow-auto")
        with ui.row().classes("w-full justify-end"):
            ui.button("Cancel", on_click=dialog.close).props("flat")
            ui.button(
                "Use this folder" if folders else "Open", on_click=lambda: enter(typed(), True)
            )
    show(_last[0] if _last[0].is_dir() else Path.home())
    chosen = await dialog
    dialog.delete()
    return str(chosen) if chosen else None
