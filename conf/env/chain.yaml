defaults:
  - _puzzle
  - _self_

name: chain
_target_: tlcrl.puzzles.Chain
