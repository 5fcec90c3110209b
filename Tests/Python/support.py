import subprocess
import sys
import textwrap
from pathlib import Path

PATIENCE = 60  # Seconds. Only a test that fails waits this long.
ROOT = Path(__file__).parents[2]


def command(source, python=sys.executable):
    return [python, "-I", "-X", "faulthandler", "-u", "-c", textwrap.dedent(source)]


def run(source, python=sys.executable, status=0, **options):
    """Runs a program that must write no errors, and returns the words that it printed."""
    done = subprocess.run(
        command(source, python), capture_output=True, text=True, timeout=2 * PATIENCE, **options
    )
    assert (done.returncode, done.stderr) == (status, ""), (done.returncode, done.stderr)
    return done.stdout.split()


def throw(exception):
    raise exception
