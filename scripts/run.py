"""Run a command in the project's locked environment, installing it on first use.

Requires only Python 3.11: `python3 scripts/run.py beatenpath demo`.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def find_uv() -> str:
    """Return the path of uv, installing it into the checkout's .uv directory if missing."""
    venv_directory = ROOT / ".uv"
    bin_directory = venv_directory / ("Scripts" if os.name == "nt" else "bin")
    if shutil.which("uv", path=bin_directory) is None:
        venv.create(venv_directory, with_pip=True)
        subprocess.run([bin_directory / "python", "-m", "pip", "install", "-q", "uv"], check=True)
    return str(bin_directory / "uv")


if __name__ == "__main__":
    command = [find_uv(), "run", "--frozen", "--project", str(ROOT), *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
