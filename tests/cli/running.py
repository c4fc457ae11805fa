from click.testing import CliRunner

from qpmaxsum.cli.main import main


def run(*arguments):
    """The result of a command that has to succeed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments):
    """The one line of a command that has to fail."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1, result.output
    [line] = result.stderr.splitlines()
    return line
