"""The build system under the workflow: it decides which jobs are stale, and runs them.

Snakemake only schedules. Here each job is started in a process of its own (`launch/`), is watched
for the code and files that it uses (`tracing.py`), and leaves a receipt of their hashes
(`receipts.py`). A job is current for as long as its receipt matches (`graph.py`).

The rest of lesion uses only the names in `__init__.pyi`. Each is imported when it is first used,
so that a job does not come to depend on the code that plans or cleans.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
