"""Notebook servers on loopback that are isolated from the developer's settings."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY_ROOT = Path(__file__).parents[2]
HOST = "127.0.0.1"
STARTUP_TIMEOUT_SECONDS = 180

LAB_SETTINGS = {
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
    "@jupyterlab/docmanager-extension:plugin": {"autosave": False},
}


@dataclass(frozen=True)
class Server:
    origin: str
    root: Path
    token: str

    def build_url(self, path):
        return f"{self.origin}/{path}?token={self.token}"


@contextmanager
def run_jupyter_server(home):
    """One server for JupyterLab (/lab), Notebook 7 (/notebooks) and Voilà (/voila)."""
    root, port, token = home / "notebooks", find_free_port(), secrets.token_hex(16)
    root.mkdir()
    _write_json(home / "data/kernels/python3/kernel.json", _build_kernel_spec())
    _write_json(home / "config/labconfig/default_setting_overrides.json", LAB_SETTINGS)
    arguments = [
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        f"--ip={HOST}",
        f"--port={port}",
        "--ServerApp.port_retries=0",
        f"--ServerApp.root_dir={root}",
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
    ]
    with run_server(arguments, home, port):
        yield Server(f"http://{HOST}:{port}", root, token)


@contextmanager
def run_server(arguments, home, port):
    """Run `python -m ARGUMENTS` for the duration of the context; enter once `port` listens."""
    with run_listener([sys.executable, "-m", *arguments], home, port):
        yield


@contextmanager
def run_listener(command, home, port):
    """Run `command` for the duration of the context; enter once `port` listens."""
    log = home / "server.log"
    with log.open("w") as output:
        process = psutil.Popen(
            command,
            cwd=home,
            env=build_isolated_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        _wait_until_listening(process, port, log)
        yield
    finally:
        _terminate_process_tree(process)


def build_isolated_environment(home):
    directories = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_PATH": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "IPYTHONDIR": "ipython",
        "XDG_CONFIG_HOME": "config",
        "XDG_STATE_HOME": "state",
    }
    overrides = {name: str(home / directory) for name, directory in directories.items()}
    return os.environ | overrides | {"PYTHONPATH": str(REPOSITORY_ROOT)}


def find_free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _build_kernel_spec():
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    return {"argv": argv, "display_name": "Python 3", "language": "python"}


def _write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def _wait_until_listening(process, port, log):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection((HOST, port)).close()
        except ConnectionRefusedError:
            time.sleep(0.1)
        else:
            return
    raise RuntimeError(f"The server did not listen on port {port}:\n{log.read_text()}")


def _terminate_process_tree(process):
    if process.poll() is not None:
        return
    process_tree = [process, *process.children(recursive=True)]
    process.terminate()
    for remaining_process in psutil.wait_procs(process_tree, timeout=10)[1]:
        remaining_process.kill()
