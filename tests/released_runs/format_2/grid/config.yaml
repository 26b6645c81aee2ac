title: null
target: {name: normal, loc: 0.0, scale: 1.0}
dim: 1
proposal: normal
scales: [1.0, 2.0, 3.0, 5.0, 8.0]
target_acc: 0.4
iterations: 100
min_ess: 1000
warmup: auto
start: null
chains: 1
thin: 1
seed: 1
traces: none
figures: none
