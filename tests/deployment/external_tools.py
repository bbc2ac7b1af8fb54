"""Wrappers for the external tools that scripts/install_tools.sh installs."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


def find_tool(name):
    path = shutil.which(name, path=f"{TOOLS}/programs/bin:{os.environ['PATH']}")
    assert path, f"{name} is missing: run scripts/install_tools.sh"
    return path


def run_tool(name, *arguments, **options):
    result = subprocess.run(
        [find_tool(name), *map(str, arguments)], capture_output=True, text=True, **options
    )
    if result.returncode:
        raise RuntimeError(f"{name} failed:\n{result.stderr}{result.stdout}")
    return result.stdout
