"""With this folder on PYTHONPATH, a job sends SIGKILL to its whole workflow at a set moment.

KILL_AT is a rule and a count: the moment is just before the job's so-manyth change to a file.
"""

import os
import signal
import sys

RULE, COUNT = os.environ["KILL_AT"].split()
changes = []


def strike(event, arguments):
    writes = event == "open" and isinstance(arguments[1], str) and "w" in arguments[1]
    changing = writes or event in ("os.rename", "os.mkdir", "shutil.copyfile", "shutil.rmtree")
    if changing and f"results/.work/{RULE}/" in str(arguments[:2]):
        changes.append(event)
        if len(changes) > int(COUNT):
            os.killpg(0, signal.SIGKILL)


sys.addaudithook(strike)
