defaults:
  - perfect
  - _self_

name: loops
_target_: tlcrl.traffic.sensing.loops.Loops
distance: 100 # metres from the first loop to the one at the stop line
own_detectors: true # on an approach with detectors of the scenario's, the furthest of them is the first loop
