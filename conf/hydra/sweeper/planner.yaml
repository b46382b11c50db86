_target_: hydra_plugins.tlcrl_plugin.sweepers.Planner
params: {} # key: values, written as on the command line; shared by all grids
grids: {} # name: more such keys. With `reuse: NAME`, a grid waits for grid NAME and takes its runs as sources.
show: false # print the first job's keys and run nothing; this is what `--cfg job` does for a sweep
# On the command line these three need no prefix.
dry_run: false # print the plan and its cost, and run nothing
samples: null # how many points a random search draws from its ranges
search_seed: 0
