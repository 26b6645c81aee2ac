# A line with one bend, fitted to a response that has two. The knot can take either, and the change of slope has opposite signs.
target:
  data:
    load: [20, 36, 52, 68, 84, 100, 116, 132, 148, 164, 180, 196, 212, 228, 244, 260, 276, 292, 308, 324, 340, 356, 372, 388, 404]
    y: [3.07, 2.82, 2.86, 2.15, 3.63, 3.4, 3.85, 5.19, 5.98, 6.65, 8.14, 8.65, 9.6, 10.4, 11.8, 12.57, 13.75, 14.31, 15.52, 16.13, 17.39, 17.17, 17.22, 17.24, 16.75]
  parameters: {knot: {lower: 40, upper: 400}, level: real, slope: real, change: real, s: {lower: 0}}
  model: |
    level ~ normal(0, 10); slope ~ normal(0, 0.1); change ~ normal(0, 0.1); s ~ exponential(1)
    y ~ normal(level + slope*(load - knot) + change*fmax(load - knot, 0), s)
