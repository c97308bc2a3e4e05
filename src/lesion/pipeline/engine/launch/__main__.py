"""Runs one job without the server: `python -m lesion.pipeline.engine.launch SPEC LOG`.

This process is the supervisor. It starts itself again with `--worker` to do the job, and waits.
"""

import os
import sys
from pathlib import Path

from lesion.pipeline.engine.launch.supervisor import supervise, work
from lesion.pipeline.job import Job
from lesion.pipeline.stopping import adopt_orphans

job = Job.from_json(Path(sys.argv[1]).read_bytes())
log = sys.argv[2]
if "--worker" in sys.argv[3:]:
    work(job, log)  # it never returns
adopt_orphans()
worker = os.posix_spawn(sys.executable, [*sys.orig_argv, "--worker"], os.environ)
sys.exit(supervise(worker, job, log))
