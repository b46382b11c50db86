# @package _global_
# The learners' defaults. An agent ignores those that its class does not take.
heads: 1
prior: false
source: null # pretrained, a run folder or one of its saved policies, for Q-value reuse
policy_every: null # also keep the policy at step 0 and every so many steps
compile_after: 10000 # updates, so that short runs do not wait for the compiler; null is never

agent:
  lr: 5e-4
  lr_final: 2e-5 # decay linearly to this rate over lr_steps; null keeps lr
  lr_steps: 16000
  gamma: 0.9
  double: true
  n_step: 1
  batch_size: 32
  replay_size: 30000 # transitions
  learning_starts: 500 # this and the next two count environment steps
  train_every: 4
  target_every: 200
  signals_per_update: null # each train_every brings an update for every so many signals; null is one in all
  reward_scale: 0.05
  max_grad_norm: null
  mask_probability: 0.9
  prior_scale: 1.0
  fold_forced: true # merge steps that offer no choice into the transition that began them
  decide_every: null # seconds for which a choice holds; gamma then discounts each such stretch. null is every step
  own_reward: false # learn only from the part of the reward that the signal can change; logs keep the whole
  priority_exponent: null # prioritized replay; 0.6 is usual
  importance_exponent: 0.5
  fine_tune: false # go on from the source's own weights, if it has the same network, instead of adding its values
  trial_episodes: 0 # the final policy must beat its source over so many episodes, or the run keeps the source's
