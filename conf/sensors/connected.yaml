defaults:
  - perfect
  - _self_

name: connected
_target_: tlcrl.traffic.sensing.connected.Connected
share: 0.3 # of the vehicles, which report their place, speed and route
