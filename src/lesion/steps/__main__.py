"""Runs one job in a process of its own: `python -m lesion.steps TICKET LOG`."""

import sys
from pathlib import Path

from lesion.provenance.job import Job
from lesion.steps.launch.job import main

sys.exit(main(Job.from_json(Path(sys.argv[1]).read_bytes()), sys.argv[2]))
