defaults:
  - _bronx
  - _self_

name: eastchester
_target_: tlcrl.traffic.scenarios.bronx.Commuters
signals: [Eastchester_Waring]
box: 50
