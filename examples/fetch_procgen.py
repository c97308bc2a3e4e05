"""Makes a folder for the study `procgen`, fetches what it needs, and runs it. See docs/procgen.md.

    python examples/fetch_procgen.py FOLDER

The network has no licence, so lesion cannot pass it on. It comes from its owner's repository, and
the sprites from Procgen's wheel. A second call fetches nothing, and resumes the study.
"""

import argparse
import hashlib
import io
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

REPOSITORY = "https://github.com/GarretteBaker/train-procgen-pytorch_devinterp"
WEIGHTS = (
    "920da38a76cc2e69a768c5ce831230f65f064dbb:artifacts/model_160022528:v0/model_160022528.pth"
)
WEIGHTS_SHA256 = "e82e620ee1c47d82684bb3bc84e140ffd7bbb4ca8bd5f0cc517370abab9e3f00"
WHEEL_SHA256 = "4b594d14e42f0f2166e59a9e294477b906eb99c90c3343b570b7124cbc865f53"
LESION = Path(sysconfig.get_path("scripts"), "lesion")


def run(*command: str | Path, cwd: Path | None = None, keep_output: bool = False) -> bytes:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE if keep_output else None)
    if done.returncode:
        sys.exit(f"error: this failed: {' '.join(map(str, command))}")
    return done.stdout


def checked(name: str, content: bytes, sha256: str) -> bytes:
    found = hashlib.sha256(content).hexdigest()
    if found != sha256:
        sys.exit(f"error: {name} has the SHA-256 {found}, but should have {sha256}.")
    return content


def fetch_weights(repository: str, target: Path) -> None:
    if not target.exists():
        with TemporaryDirectory() as clone:
            run("git", "clone", "--quiet", "--bare", "--filter=blob:none", "--", repository, clone)
            content = run("git", "-C", clone, "cat-file", "blob", WEIGHTS, keep_output=True)
        target.write_bytes(checked(WEIGHTS, content, WEIGHTS_SHA256))
    checked(str(target), target.read_bytes(), WEIGHTS_SHA256)


def fetch_sprites(target: Path) -> None:
    """The wheel is only unpacked, so it need not suit this machine."""
    if target.exists():
        return
    with TemporaryDirectory(dir=target.parent) as scratch:
        wheel = ["--only-binary=:all:", "--python-version=3.10", "--platform=manylinux2014_x86_64"]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        run(*pip, *wheel, "--dest", scratch, "procgen==0.10.7")
        (path,) = Path(scratch).glob("*.whl")
        archive = zipfile.ZipFile(io.BytesIO(checked(path.name, path.read_bytes(), WHEEL_SHA256)))
        archive.extractall(scratch, [name for name in archive.namelist() if name.endswith(".png")])
        Path(scratch, "procgen/data/assets").rename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a new folder, or that of an earlier call")
    parser.add_argument("--repository", default=REPOSITORY, help="a clone of your own")
    parser.add_argument("--preset", default="quick", help="smoke tries it out in a few minutes")
    options = parser.parse_args()
    studies, fetched = options.folder / "config/studies", options.folder / "fetched"
    if not (studies / "procgen.yaml").exists():
        run(LESION, "init", options.folder, "--study", "procgen", keep_output=True)
        shutil.copy(Path(__file__).with_name("procgen.registered.json"), studies)
    fetched.mkdir(exist_ok=True)
    (fetched / ".gitignore").write_text("*\n")
    fetch_weights(options.repository, fetched / "model_160022528.pth")
    fetch_sprites(fetched / "sprites")
    run(LESION, "report", "--preset", options.preset, cwd=options.folder)


if __name__ == "__main__":
    main()
