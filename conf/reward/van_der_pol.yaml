name: van_der_pol
_target_: tlcrl.traffic.rewards.VanDerPol
switch: 1.5
emergency: 0.2
delay: 0.3
wait: 0.3
vehicles: box # whose penalties a signal pays: box, all or approaching
