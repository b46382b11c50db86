defaults:
  - _bronx
  - _self_

name: woodhull
_target_: tlcrl.traffic.scenarios.bronx.Commuters
signals: [Waring_Woodhull]
box: 84
