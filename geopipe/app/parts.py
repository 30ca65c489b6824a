"""Small pieces that several screens share."""

from collections.abc import Iterable, Sequence

from nicegui import ui

from geopipe.app import wording
from geopipe.app.desk import Desk
from geopipe.export.web.layers import as_base64


def heading(text: str, explanation: str = "") -> None:
    ui.label(text).classes("heading").props("role=heading aria-level=2")
    lines([explanation], "quiet")


def lines(texts: Iterable[str], look: str = "") -> None:
    for text in filter(None, texts):
        ui.label(wording.plain(text)).classes(look)


def decision(texts: Sequence[str], warning: str = "") -> None:
    with ui.column().classes("decision"):
        lines(texts)
        lines([warning], "warning")


def picture(png: bytes, description: str) -> None:
    ui.element("img").classes("w-full").props.update(
        src=f"data:image/png;base64,{as_base64(png)}", alt=description
    )


def fold(desk: Desk, title: str, form: str) -> ui.expansion:
    """It stays as it was left when the page is drawn again, and opens for a mistake."""
    is_open = any(name.startswith(form) for name in desk.problems) or bool(
        desk.drafts.get("folds").get(form)
    )
    box = ui.expansion(
        title,
        value=is_open,
        on_value_change=lambda event: desk.drafts.set("folds", **{form: event.value}),
    )
    return box.props("dense").classes("w-full")


def table(rows: Sequence[Sequence[str]]) -> None:
    """The first holds the headings."""
    columns = [
        {
            "name": str(place),
            "field": str(place),
            "label": text,
            "align": "right" if place else "left",
        }
        for place, text in enumerate(rows[0])
    ]
    body = [
        {"id": rank} | {str(place): cell for place, cell in enumerate(row)}
        for rank, row in enumerate(rows[1:])
    ]
    ui.table(columns=columns, rows=body, pagination=15 if len(body) > 15 else None).props(
        "dense flat bordered wrap-cells"
    ).classes("w-full")


async def ask(title: str, label: str = "", value: str = "", button: str = "Save") -> str | None:
    """What was typed, or None if it was cancelled. With no `label` it only asks for a yes."""
    with ui.context.client.content, ui.dialog() as dialog, ui.card().classes("w-96"):
        heading(title)
        box = ui.input(label, value=value).props("outlined autofocus").classes("w-full")
        box.on("keydown.enter", lambda: dialog.submit(box.value)).set_visibility(bool(label))
        with ui.row().classes("w-full justify-end"):
            ui.button("Cancel", on_click=dialog.close).props("flat")
            ui.button(button, on_click=lambda: dialog.submit(box.value))
    typed = await dialog
    dialog.delete()
    return None if typed is None else str(typed).strip()
