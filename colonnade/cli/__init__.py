"""The command line. Heavy libraries are imported by the commands that need them, so that help answers at once."""

import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from colonnade import display
from colonnade.cli import analysis, follow_ups, jobs, operations, site
from protocol.errors import ColonnadeError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="colonnade")
def commands() -> None:
    """Rank, train on and select features that sit at several sites. No column leaves its site.

    Example: colonnade demo

    Each command's own --help has an example too.
    """


for command in (*analysis.COMMANDS, *follow_ups.COMMANDS, jobs.jobs, *operations.COMMANDS, site.site):
    commands.add_command(command)


def program() -> None:
    """Run `main` as the whole process. Garbage collection is made rare, since it slows the import of libraries."""
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake ends in one line on standard error."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's own log lines repeat our errors, without the remedy.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands.main(arguments, "colonnade", standalone_mode=False)
        return
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except (ColonnadeError, OSError) as error:
        message, status = str(error), 1
    except MemoryError:
        message, status = "the job does not fit in memory; use fewer columns or rows", 1
    except click.Abort:
        click.echo("Error: interrupted", err=True)
        os._exit(130)  # Cleanup is done by now, and a solver thread that is still running would crash a normal exit.
    click.echo(f"Error: {display.printable(message)}", err=True)
    sys.exit(status)
