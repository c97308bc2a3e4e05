"""What a rule's shell command runs: `client.py SPEC LOG`.

It hands the job to a server that has imported the heavy libraries, and waits. With no server at
hand, as on a cluster node, it starts and supervises the job itself. It starts in milliseconds
because it imports only the standard library.
"""

import json
import os
import signal
import socket
import sys


def main() -> int:
    """Has the job run, and returns its exit status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    folder = os.getcwd()  # noqa: PTH109, slow to import
    try:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.environ["LESION_SERVER"])
        connection.sendall(json.dumps(f"{folder}/{sys.argv[1]}").encode() + b"\n")
        if not connection.recv(1):  # it answers once a process is there to take the job
            raise ConnectionError
    except (KeyError, OSError):
        command = [sys.executable, "-P", "-m", "lesion.pipeline.engine.launch", *sys.argv[1:]]
        os.execv(sys.executable, command)
    socket.send_fds(connection, [b"\0"], [1, 2])  # the job writes to this stdout and stderr
    request = [*sys.argv[1:], folder, dict(os.environ)]
    connection.sendall(json.dumps(request).encode() + b"\n")
    status = connection.recv(1)
    if not status:
        print("error: the process that starts the jobs was killed.", file=sys.stderr)
    return status[0] if status else 1


if __name__ == "__main__":
    sys.exit(main())
