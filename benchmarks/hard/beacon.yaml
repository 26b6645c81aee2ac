# A tag ranged from four antennas on one small board: a thin ring, on which the data favour one side only a little.
target:
  data:
    ax: [0.06, -0.06, -0.06, 0.06, 0.06, -0.06, -0.06, 0.06, 0.06, -0.06, -0.06, 0.06]
    ay: [0.04, 0.04, -0.04, -0.04, 0.04, 0.04, -0.04, -0.04, 0.04, 0.04, -0.04, -0.04]
    dist: [60.47, 60.35, 60.53, 60.52, 60.37, 60.43, 60.63, 60.65, 60.34, 60.18, 60.34, 60.52]
  parameters: {x: {lower: -150, upper: 150}, y: {lower: -150, upper: 150}, s: {lower: 0.01, upper: 2}}
  model: |
    dist ~ normal(sqrt((x - ax)^2 + (y - ay)^2), s)
