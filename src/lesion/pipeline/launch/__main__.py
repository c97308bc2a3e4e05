"""Runs one job in a process of its own: `python -m lesion.pipeline.launch SPEC LOG CONNECTION`."""

import socket
import sys
from contextlib import suppress
from pathlib import Path

from lesion.pipeline.job import Job
from lesion.pipeline.launch.job import main

with socket.socket(fileno=int(sys.argv[3])) as client:
    client.set_inheritable(False)
    status = main(Job.from_json(Path(sys.argv[1]).read_bytes()), sys.argv[2])
    with suppress(OSError):  # the client was killed, and the work is done all the same
        client.send(bytes([status]))
