"""The program: notes and mistakes become lines in the terminal."""

import gc
import logging
import sys

import click

from geopipe.cli.building import as_typed
from geopipe.cli.commands import commands
from geopipe.core.errors import GeopipeError
from geopipe.core.notes import LOGGER


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Note: {as_typed(record.getMessage())}")


def main() -> None:
    """A user's mistake is one line and exit status 2."""
    for stream in (sys.stdout, sys.stderr):  # a Windows pipe cannot hold every script
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    LOGGER.addHandler(_Notes())
    try:
        commands(prog_name="geopipe", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (GeopipeError, click.ClickException) as error:
        message = (
            f"{error.format_message()} See --help."
            if isinstance(error, click.ClickException)
            else as_typed(str(error))
        )
        click.echo(f"geopipe: {' '.join(message.split())}", err=True)
        sys.exit(2)
    except click.Abort:
        click.echo("geopipe: stopped. Run the same command to resume.", err=True)
        sys.exit(130)
    finally:
        gc.freeze()  # or Python sweeps every library's objects on its way out
