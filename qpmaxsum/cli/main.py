"""The `qpmaxsum` command. Commands import the library when they run, so `--help` is instant."""

import click

from qpmaxsum.cli.demo import demo


class Commands(click.Group):
    """Reports bad input as one line, not as a traceback."""

    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qpmaxsum")
def main() -> None:
    """Learn max-sum classifiers, with a checkable bound on every answer.

    Example: qpmaxsum demo
    """


main.add_command(demo)
