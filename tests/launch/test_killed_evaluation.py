import os
import subprocess
import sys

import psutil

from tests.launch.commands import wait_until


def test_a_killed_evaluation_leaves_no_process_and_no_scratch_folder(tmp_path):
    endless = "agent=random", "env.car_tm=100000", "env.max_steps=100000000", "plan=false", "seeds=[2,3]"
    command = [sys.executable, "-c", "from tlcrl.cli import main; main()", "evaluate", *endless]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as parent:
        try:
            wait_until(lambda: any(tmp_path.glob("tlcrl-*/tlcrl-*/tripinfo.xml")))
            family = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    _, alive = psutil.wait_procs(family, timeout=20)
    left = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    for process in left:
        process.kill()
    assert family and not left
    assert not any(tmp_path.glob("tlcrl-*/tlcrl-*"))
