"""Training on all of this machine's GPUs, with no launcher: `train` starts `torchrun` on this file."""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pydantic import BaseModel

from polypath.errors import ModelError, PolyPathError
from polypath.files import write_text
from polypath.training.job import Job, do_job

log = logging.getLogger(__name__)


class _Outcome(BaseModel):
    left_out: dict[str, str] = {}
    error: str = ""


def launch(job: Job, processes: int) -> dict[str, str]:
    """Do a job in this many processes, and give the parts that it left out."""
    log.info("Training on %d GPUs, %d parts a step on each.", processes, job.config.batch_size)
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "job.json"), Path(scratch, "outcome.json")
        write_text(asked, job.model_dump_json())
        torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
        loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        status = subprocess.run([*torchrun, *loopback, "-m", __name__, str(asked), str(answered)]).returncode
        outcome = _Outcome.model_validate_json(answered.read_bytes()) if answered.exists() else _Outcome()
    if status:
        raise ModelError(outcome.error or f"A process that trained {job.out} failed, as shown above. Run it again.")
    return outcome.left_out


def _work(asked: Path, answered: Path) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("polypath").setLevel(logging.INFO if os.environ["RANK"] == "0" else logging.ERROR)
    try:
        left_out = do_job(Job.model_validate_json(asked.read_bytes()))
    except PolyPathError as error:
        write_text(answered, _Outcome(error=str(error)).model_dump_json())
        sys.exit(1)
    write_text(answered, _Outcome(left_out=left_out).model_dump_json())


if __name__ == "__main__":
    _work(*map(Path, sys.argv[1:]))
