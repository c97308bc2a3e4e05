"""Starts the server from which this run's jobs are forked."""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def start_server(local: bool, environment: dict[str, str]) -> None:
    """The server lives as long as this process. Without one, each job starts its own process."""
    os.environ.pop("LESION_SERVER", None)
    # Elsewhere, system libraries do not survive a fork.
    if not local or sys.platform != "linux" or os.environ.get("LESION_FORK") == "0":
        return
    folder = tempfile.mkdtemp(prefix="lesion-")  # only this user can reach a socket in it
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    address = str(Path(folder, "server"))
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address)
        except OSError:  # such as a path too long for a socket
            return
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", "-m", "lesion.steps.launch.server", str(listener.fileno())]
        server = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env={**os.environ, **environment},
        )
    os.environ["LESION_SERVER"] = address
    atexit.register(_end, server)


def _end(server: subprocess.Popen[bytes]) -> None:
    """Waited for, so that its CPU time counts as the workflow's."""
    server.kill()
    server.wait()
