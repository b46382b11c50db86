# TU Delft's DAIC. Add hydra.launcher.account=ACCOUNT, and for a GPU hydra.launcher.gres=gpu:nvidia_a40:1.
defaults:
  - slurm
  - _self_

partition: all # members of INSY can also use ewi-insy
qos: normal
cache: .cache # a home folder holds only 5 MB there
# CPUs are handed out in pairs, so a job trains two runs side by side.
cpus_per_task: 2
pack: 2
