# isort: skip_file
# Which jobs there are, which of them are stale, and why.
from .graph import Graph as Graph
from .retraining import Retraining as Retraining

# Running a job: from a rule, in this process, or in a process that is set up like a job's.
from .launch.launcher import Launcher as Launcher
from .launch.worker import prepare_process as prepare_process
from .launch.worker import run_inline as run_inline
from .launch.pinned import job_environment as job_environment
from .launch.pinned import run_pinned as run_pinned
from .launch.pinned import start_pinned as start_pinned

# What ran, and what it used.
from .history import History as History
from .receipts import Kept as Kept
from .receipts import Receipt as Receipt
from .tracing import UsageRecorder as UsageRecorder
from .usage import Used as Used
from .migration import migrate_registration as migrate_registration

# Keeping and deleting finished work.
from .keeping import carry_over as carry_over
from .keeping import rehearse as rehearse
from .keeping import uses_today as uses_today
from .cleaning import Garbage as Garbage
from .cleaning import Leftovers as Leftovers
