title: null
target: {name: normal, loc: 0.0, scale: 1.0}
dim: 1
proposal: normal
scales: wide
target_acc: null
iterations: 200
min_ess: 1000
warmup: auto
start: null
chains: 1
thin: 1
seed: 1
traces: csv
figures: none
