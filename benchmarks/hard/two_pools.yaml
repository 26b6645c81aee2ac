# Two decaying pools fitted to data that need only one. The ridge branches: either pool may be empty, or the two rates may be equal.
target:
  data:
    t: [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0]
    left: [0.917, 0.838, 0.711, 0.593, 0.491, 0.354, 0.26, 0.132, 0.054, 0.002]
  parameters: {w: {lower: 0, upper: 1}, k1: {lower: 0, upper: 20}, k2: {lower: 0, upper: 5}}
  model: |
    left ~ normal(w*exp(-k1*t) + (1 - w)*exp(-k2*t), 0.01)
