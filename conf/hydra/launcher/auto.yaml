# Stands for $TLCRL_LAUNCHER if that is set, for slurm where a controller answers, and otherwise for local.
{}
