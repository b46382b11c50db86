# @package _global_
defaults:
  - dqn@agent
  - _self_

heads: 10
agent:
  name: bdqn
