_target_: tlcrl.launch.pool.Pool
n_jobs: null # runs at a time; null is as many as cores and memory allow
