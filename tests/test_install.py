"""The package works once installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]

FIRST_USE = """
import sys
from pathlib import Path
import numpy as np
import xi_widgets as xw
from IPython.core.interactiveshell import InteractiveShell

package = Path(xw.__file__).parent
assert package.parent.samefile(sys.argv[1]), package
assert (package / "py.typed").exists()
assert not {"altair", "sklearn"} & set(sys.modules)

X = np.random.default_rng(0).normal(size=(200, 3))
shell = InteractiveShell.instance(user_ns={"X": X, "y": X[:, 1] > 0})
shell.run_line_magic("load_ext", "xi_widgets")
explanation = shell.run_line_magic("xi", "").explanation
assert explanation.scores().index[0] == "x1"
explanation.to_html("page.html")
assert Path("page.html").stat().st_size > 200_000, "the page lacks its JavaScript"
"""


def run_command(*command, cwd, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_use(requirement, directory, **environment):
    site = directory / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site]
    run_command(*pip, requirement, cwd=directory, **environment)
    private = {"PYTHONPATH": str(site), "IPYTHONDIR": str(directory / "ipython")}
    run_command(sys.executable, "-c", FIRST_USE, site, cwd=directory, **private, **environment)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as a new repository, so with no bundle and no node_modules."""
    directory = tmp_path_factory.mktemp("repository")
    listed = run_command(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, directory / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Copy"]):
        run_command(*git, *arguments, cwd=directory)
    return directory


def test_a_wheel_built_from_the_sdist_needs_no_node(repository, tmp_path):
    run_command(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=repository)
    (wheel,) = tmp_path.glob("*.whl")
    install_and_use(wheel, tmp_path, PATH=str(tmp_path))


def test_a_git_url_installs(repository, tmp_path):
    install_and_use(f"git+{repository.as_uri()}", tmp_path)
