# @package _global_
abstraction:
  name: matrix
  _target_: tlcrl.traffic.abstractions.Matrix
  frames: 4

# A picture takes longer to learn from than a few counts do.
agent:
  decide_every: 4 # a second more or less of green changes a value by less than the network's error
  own_reward: true # the box may hold other junctions, whose queues drown what an action changes
  lr_steps: 40000
  target_every: 400
  reward_scale: 0.1
  prior_scale: 0.3 # a larger one outweighs the little that one car costs
