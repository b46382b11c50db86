defaults:
  - perfect
  - _self_

name: camera
_target_: tlcrl.traffic.sensing.camera.Camera
range: 80 # metres
miss: 0.1 # the chance that a vehicle is overlooked in one reading
position_noise: 2 # standard deviation in metres
speed_noise: 0.1 # standard deviation as a share of the speed
