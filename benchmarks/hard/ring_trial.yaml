# Results from 13 laboratories, some of them blunders. Either four that agree closely are right, or a loose majority is.
target:
  data:
    result: [131.39, 131.43, 131.47, 75.96, 80.88, 83.97, 84.74, 95.89, 131.37, 85.18, 87.49, 75.79, 85.21]
  parameters: {mu: {lower: 0, upper: 200}, s: {lower: 0.01, upper: 20}, w: {lower: 0, upper: 1}}
  model: |
    target += log_mix(w, normal_lpdf(result, mu, s), uniform_lpdf(result, 0, 200))
