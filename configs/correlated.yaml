# What does a correlation of 0.99 cost round steps, one coordinate at a time, and steps of the target's own shape?
title: "Three ways along a narrow ridge"
target: {name: multivariate_normal, corr: 0.99}
proposal:
  - {name: round, widths: 0.3}
  - {name: matched, cov: target}
vary: {moves: [walk, coordinate]}
scales: 1.7
iterations: 50_000
thin: 5
seed: 1
