"""Records the SHA-256 of every checkpoint of a run, or of the file it is loaded from."""

from lesion.provenance.files import file_hash, write_json
from lesion.steps.context import Context


def run(job: Context) -> None:
    trained = job.inputs.get("run")
    files = sorted(trained.glob("*.safetensors")) if trained else job.inputs.values()
    write_json(job.outputs["hashes"], {"sha256": {f.as_posix(): file_hash(f) for f in files}})
