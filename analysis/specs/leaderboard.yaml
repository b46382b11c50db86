# The learning curves behind the leaderboard. Its table spans all maps, and is made in leaderboard.py.
- name: leaderboard-delay
  where: {study: [leaderboard]}
  metric: delay
  rows: train
  x: episode
