title: null
target: {name: normal, loc: 0.0, scale: 1.0}
dim: 1
proposal: normal
scales: [1.0, 3.0]
target_acc: null
iterations: 40
min_ess: 1000
warmup: auto
start: null
chains: 2
thin: 1
seed: 1
traces: parquet
figures: none
