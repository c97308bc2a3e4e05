"""What a rule's shell command runs: `client.py TICKET LOG`.

It hands the job to the warm server and waits. With no server at hand, as on a
cluster node, it becomes the job itself. It starts in milliseconds because it
imports only the standard library.
"""

import json
import os
import socket
import sys


def main() -> int:
    try:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.environ["LESION_SERVER"])
    except (KeyError, OSError):
        os.execv(sys.executable, [sys.executable, "-P", "-m", "lesion.steps", *sys.argv[1:]])
    socket.send_fds(connection, [b"\0"], [1, 2])
    connection.sendall(json.dumps([*sys.argv[1:], dict(os.environ)]).encode() + b"\n")
    status = connection.recv(1)
    if not status:
        print(
            f"The job was killed, perhaps for lack of memory; see {sys.argv[2]}.", file=sys.stderr
        )
    return status[0] if status else 137


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
