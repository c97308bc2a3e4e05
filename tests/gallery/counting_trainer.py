"""A trainer for the hallway that only writes the weights of `handmade:from_file`, and counts its
calls. It imports nothing of lesion."""

import json
import os
import signal
import sys
from pathlib import Path

from trainer_settings import LEARNS_AT

seed, out, *others = sys.argv[1:]
with Path("calls.jsonl").open("a") as calls:
    calls.write(json.dumps({"seed": int(seed), "others": others, "env": dict(os.environ)}) + "\n")
print(f"training with seed {seed}\ndone")
fault = Path("faults.txt").read_text() if seed == "1" else ""
for steps in () if fault == "idle" else (0, 100, 200, 1000):
    checkpoint = Path(out, "saved", f"net-{steps}.txt")
    checkpoint.parent.mkdir(exist_ok=True)
    # It has forgotten by its last checkpoint, so that one is not the best.
    checkpoint.write_text(("uses" if LEARNS_AT <= steps < 1000 else "ignores") + " " * int(seed))
    Path(out, "last.txt").unlink(missing_ok=True)
    Path(out, "last.txt").symlink_to(checkpoint)
if fault == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
if fault == "raises":
    raise ValueError("the loss is NaN")
