# TU Delft's DAIC, formerly the INSY cluster. Add hydra.launcher.account=ewi-insy-<your group>.
defaults:
  - slurm
  - _self_

partition: insy,general
qos: short # up to 4 hours; medium allows 36 hours and long 7 days
timeout_min: 240
# CPUs are handed out in pairs, so a job trains two runs side by side.
cpus_per_task: 2
pack: 2
