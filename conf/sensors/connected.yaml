defaults:
  - perfect
  - _self_

name: connected
_target_: tlcrl.traffic.sensing.connected.Connected
share: 0.3 # of the vehicles, which report their place, speed and route
estimate: true # of the others, those that are expected to queue count as waiting to enter
