"""The SLURM launcher: Hydra's submitit launcher, with arrays that need no submitter and jobs that save their runs."""

import dataclasses
import math
import os
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import SlurmLauncher
from submitit.core.utils import FailedJobError, FailedSubmissionError

from tlcrl.config.schema import Count, Positive, Whole, checked
from tlcrl.config.settings import construct
from tlcrl.errors import UserError
from tlcrl.launch import report, scheduler
from tlcrl.launch.ownership import ACTIVE, Census, Run
from tlcrl.launch.plan import Job
from tlcrl.launch.pool import drain
from tlcrl.launch.progress import Progress
from tlcrl.launch.snapshot import take_snapshot
from tlcrl.launch.stopping import Stop
from tlcrl.store.folder import RunFolder

_MEMORY_MARGIN = 1.25
_PATIENCE = 600  # seconds without an answer from SLURM, after which the submitter detaches
_CACHES = {
    "TLCRL_CACHE": "tlcrl",
    "XDG_CACHE_HOME": "",
    "WANDB_DATA_DIR": "wandb",
    "TRITON_HOME": "",
    "CUDA_CACHE_PATH": "cuda",
}
_PASSED_ON = (
    "name", "partition", "account", "qos", "constraint", "exclude", "gres", "gpus_per_node", "timeout_min",
    "array_parallelism", "setup",
)  # fmt: skip


@checked
class Request:
    """The keys of conf/hydra/launcher/slurm.yaml."""

    name: str
    partition: str | None
    account: str | None
    qos: str | None
    constraint: str | None
    exclude: str | None
    gres: str | None
    gpus_per_node: Whole | None
    cpus_per_task: Count | None
    mem_gb: Positive | None
    timeout_min: Count
    max_num_timeout: Whole
    signal_delay_s: Count | None
    array_parallelism: Count
    pack: Count
    detach: bool
    container: Path | None
    cache: Path | None
    setup: list[str]
    additional_parameters: dict[str, Any]

    def __post_init__(self) -> None:
        if self.signal_delay_s and self.signal_delay_s >= 60 * self.timeout_min:
            raise ValueError(f"hydra.launcher.signal_delay_s={self.signal_delay_s}: should be within timeout_min")


class SlurmArrays(SlurmLauncher):
    """submitit pickles this object, and calls it in each job with the folders of that job's runs."""

    def __init__(self, **keys: Any) -> None:
        if "WANDB_API_KEY" in repr(keys):
            raise UserError("hydra.launcher: keep WANDB_API_KEY out of batch scripts. Jobs inherit it, or your login.")
        self.request: Request = construct("hydra.launcher.", Request, keys)
        super().__init__(**dataclasses.asdict(self.request))

    def __call__(self, runs: list[str], slots: int) -> None:
        folders = [RunFolder(Path(run)) for run in runs]
        with Stop() as stop:
            drain(folders, slots, stop)
        ended = Census().look_at(folders)
        print(report.table(ended), flush=True)
        if stop.signal and any(run.state not in ("done", "omitted") for run in ended):
            if stop.signal == signal.SIGUSR2:  # the time limit or preemption: submitit's handler requeues and exits
                stop.previous_handlers[signal.SIGUSR2](stop.signal, None)
            sys.exit(128 + stop.signal)  # an exception would report a failure, though SLURM may be requeueing

    def prepare(self, out: Path) -> None:
        """Planning fills the caches too, and the jobs inherit these variables."""
        if self.request.cache:
            for variable, name in _CACHES.items():
                os.environ.setdefault(variable, str(out / self.request.cache.expanduser() / name))

    def check(self, jobs: Sequence[Job]) -> None:
        if not scheduler.is_configured():
            raise UserError("hydra/launcher: no SLURM controller is configured here. Use hydra/launcher=local.")
        if set("%\\\n") & set(str(out := jobs[0].settings.options.out)):
            raise UserError(f"out={out}: SLURM cannot write logs to a path with % or \\ in it")
        if self.request.container and not self.request.container.expanduser().exists():
            raise UserError(f"hydra.launcher.container={self.request.container}: no such image")

    def launch(self, jobs: Sequence[Job]) -> int | None:
        if due := [job for job in jobs if job.is_due]:
            self._submit(due)
        folders = [job.folder for job in jobs if job.is_due or job.verdict == "busy"]
        if not folders or (not self.request.detach and _watch(folders)):
            return None
        out = shlex.quote(str(jobs[0].settings.options.out))
        print(f"The jobs go on. Follow them with `tlcrl status out={out}`, or stop them with `tlcrl cancel out={out}`.")
        return 0

    def _submit(self, jobs: Sequence[Job]) -> None:
        out = jobs[0].settings.options.out
        (out / ".slurm").mkdir(exist_ok=True)
        home = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=out / ".slurm"))
        home.chmod(home.parent.stat().st_mode)
        take_snapshot(home / "code", out, {job.identity.group: job.settings for job in jobs}.values())
        executor = submitit.AutoExecutor(
            home / "logs",
            cluster="slurm",
            slurm_max_num_timeout=self.params["max_num_timeout"],
            slurm_python=self._python(home / "code"),
        )
        census = Census()
        # Each array waits for the one before: that puts targets after sources, and keeps to array_parallelism.
        sources = [census.observe(job.source.folder).owner for job in jobs if job.source and not job.source.is_due]
        after = {owner["job_id"].partition("_")[0] for owner in filter(census.job, sources)}
        for packs in self._arrays(jobs):
            slots, parameters = self._resources([job for pack in packs for job in pack])
            parameters["dependency"] = f"afterany:{':'.join(sorted(after))}" if after else None
            executor.update_parameters(**{_executor_key(key): value for key, value in parameters.items()})
            try:
                paths = [[str(job.folder.path) for job in pack] for pack in packs]
                submitted = executor.map_array(self, paths, [slots] * len(packs))
            except (FailedJobError, FailedSubmissionError) as error:
                raise UserError(
                    f"SLURM refused the jobs: {' '.join(str(error).split())}\nMend the hydra.launcher keys (pack=N "
                    "makes fewer jobs) and give the command again, which submits only what is not yet queued."
                ) from None
            for pack, slurm_job in zip(packs, submitted, strict=True):
                for job in pack:
                    job.folder.hand_over(job_id=slurm_job.job_id, uid=os.getuid(), log=str(slurm_job.paths.stdout))
            after = {array_id := submitted[0].job_id.partition("_")[0]}
            print(
                f"Submitted {report.plural(sum(map(len, packs)), 'run')} as {array_id}: "
                f"{report.plural(len(packs), 'job')} with {report.plural(parameters['cpus_per_task'], 'CPU')} "
                f"and {parameters['mem_gb']:g} GB each.",
                flush=True,
            )

    def _arrays(self, jobs: Sequence[Job]) -> Iterator[list[list[Job]]]:
        """Arrays of jobs, each of which is a pack of runs."""
        limit = scheduler.array_limit()
        for waits in (False, True):
            stage = [job for job in jobs if (job.verdict == "wait") == waits]
            packs = [stage[start : start + self.request.pack] for start in range(0, len(stage), self.request.pack)]
            yield from (packs[start : start + limit] for start in range(0, len(packs), limit))

    def _resources(self, jobs: Sequence[Job]) -> tuple[int, dict[str, Any]]:
        """How many runs a job trains at a time, and what it asks of SLURM."""
        request = self.request
        cores = max(job.settings.options.cores for job in jobs)
        cpus = request.cpus_per_task or cores
        slots = max(1, min(request.pack, len(jobs), cpus // cores))
        needed = slots * max(job.footprint.memory_bytes for job in jobs) * _MEMORY_MARGIN
        warning = request.signal_delay_s or min(120, 15 * request.timeout_min)
        return slots, {key: self.params[key] for key in _PASSED_ON} | {
            "cpus_per_task": cpus,
            "mem_gb": request.mem_gb or math.ceil(needed / 2**29) / 2,
            "use_srun": False,  # one task needs none, and since SLURM 22.05 it would forget cpus_per_task
            "stderr_to_stdout": True,
            "additional_parameters": {"requeue": True, "signal": f"B:USR2@{warning}"} | request.additional_parameters,
        }

    def _python(self, code: Path) -> str:
        command = [sys.executable]
        if image := self.request.container:
            gpu = ["--nv"] * bool(self.request.gres or self.request.gpus_per_node)
            command = ["apptainer", "exec", *gpu, str(image.expanduser().resolve()), "python"]
        # With exec, the batch script's signals are ours.
        # -P keeps the working directory, which may be the checkout, from coming before the snapshot.
        return f'exec env PYTHONPATH={shlex.quote(str(code))}"${{PYTHONPATH:+:$PYTHONPATH}}" {shlex.join(command)} -P'


def _executor_key(key: str) -> str:
    shared = ("name", "timeout_min", "mem_gb", "cpus_per_task", "gpus_per_node", "stderr_to_stdout")
    return key if key in shared else f"slurm_{key}"


def _watch(folders: Sequence[RunFolder]) -> bool:
    """Show progress until no run is queued or running. False if the user, or a silent SLURM, ends the wait first."""
    began = answered = time.monotonic()
    with Progress(folders) as progress:
        progress.say("Ctrl-C, or logging out, leaves the jobs running.")
        try:
            while True:
                census, now = Census(), time.monotonic()
                if not any(_is_pending(run, census) for run in census.look_at(folders)):
                    return True
                if not census.slurm_error:
                    answered = now
                elif now - answered > _PATIENCE:
                    progress.say(census.slurm_error)
                    return False
                progress.tick(census)
                time.sleep(min(1 + (now - began) / 30, 30))  # the controller is shared with others
        except KeyboardInterrupt:
            return False


def _is_pending(run: Run, census: Census) -> bool:
    """Preemption can fail a run by ending SUMO first, and SLURM then starts its job again."""
    return run.state in ACTIVE or (run.state == "failed" and census.job(run.owner) is not None)
