# How soon do chains forget where they started?
# With one start, as in --set start=20, the convergence figure also shows the exact distance from the target.
title: "Five dispersed starts on N(0, 1)"
target: normal
scales: 0.5
start: [-20, -10, 0, 10, 20]
vary: {warmup: [0, 200]}
iterations: 10_000
seed: 1
