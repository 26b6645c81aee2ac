title: null
target: {name: gamma, a: 3.0, loc: 0.0, scale: 1.0}
dim: 2
proposal: normal
moves: walk
bounds: null
scales: auto
target_acc: null
iterations: 200
min_ess: 1000
warmup: auto
start: null
chains: 2
thin: 1
seed: 1
expect: null
traces: csv
figures: none
