"""Build the explorer's JavaScript when a wheel is built, so that installing one needs no Node."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):
    def initialize(self, version, build_data):
        npm = shutil.which("npm")
        if npm is None:
            raise RuntimeError(
                "Building xi-widgets from source needs Node.js 26 or later, and npm is not on "
                "the PATH. Install it from https://nodejs.org, or install a built wheel."
            )
        folder = Path(self.root, "js")
        install = [npm, "install", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(install, cwd=folder, check=True)
        subprocess.run([npm, "run", "build"], cwd=folder, check=True)
