defaults:
  - _puzzle
  - _self_

name: deep_sea
_target_: tlcrl.puzzles.DeepSea
