title: null
target: {name: normal, loc: 0.0, scale: 1.0}
dim: 1
proposal: normal
scales: [1.0, 3.0]
target_acc: null
iterations: 200
min_ess: 1000
warmup: 100
start: 5.0
chains: 2
thin: 1
seed: 1
traces: csv
figures: none
