# Keys that Hydra's submitit launcher also has keep their names.
_target_: tlcrl.launch.slurm.SlurmArrays
name: tlcrl
partition: null
account: null
qos: null
constraint: null
exclude: null
gres: null # e.g. gpu:a40:1
gpus_per_node: null
cpus_per_task: null # null is the larger of `threads` and `workers`; packed runs share the CPUs
mem_gb: null # null is what the runs need, with a margin
timeout_min: 240 # at this limit a job saves its runs and is requeued
max_num_timeout: 100 # how often
signal_delay_s: null # seconds of warning before the limit; null is 120, or a quarter of a shorter limit
array_parallelism: 256 # jobs at a time
pack: 1 # runs to a job
detach: false # return as soon as the jobs are submitted
container: ${oc.env:APPTAINER_CONTAINER,null} # an Apptainer image in which to run the jobs
cache: null # a folder for caches, relative to `out`; null leaves them in the home folder
setup: [] # shell lines to run first, e.g. ["module load cuda"]
additional_parameters: {} # further sbatch options, e.g. {mail-type: FAIL}
