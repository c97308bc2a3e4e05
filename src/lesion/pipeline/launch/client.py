"""What a rule's shell command runs: `client.py SPEC LOG`.

It hands the job to the warm server and waits. With no server at hand, as on a cluster node, it
starts a process for the job. It starts in milliseconds because it imports only the standard
library.
"""

import atexit
import json
import os
import signal
import socket
import sys


def main() -> int:
    """A job reports its status through the connection, so one that exits half way has failed."""
    try:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.environ["LESION_SERVER"])
    except (KeyError, OSError):
        connection = _start_process()
    else:
        socket.send_fds(connection, [b"\0"], [1, 2])
        request = [*sys.argv[1:], os.getcwd(), dict(os.environ)]  # noqa: PTH109, slow to import
        connection.sendall(json.dumps(request).encode() + b"\n")
    status = connection.recv(1)
    if not status:
        print(
            f"The job ended early: it was killed, perhaps for lack of memory, or its code called "
            f"os._exit. See {sys.argv[2]}.",
            file=sys.stderr,
        )
    return status[0] if status else 137


def _start_process() -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        command = [sys.executable, "-P", "-m", "lesion.pipeline.launch", *sys.argv[1:]]
        child = os.posix_spawn(sys.executable, [*command, str(theirs.fileno())], os.environ)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    atexit.register(os.waitpid, child, 0)
    return ours


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
