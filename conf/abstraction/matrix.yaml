name: matrix
_target_: tlcrl.traffic.abstractions.Matrix
frames: 4
