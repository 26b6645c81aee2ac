title: A tuned model with CSV traces
target:
  data: inputs/d.csv
  parameters:
    m: {by: g}
    s: {lower: 0.0}
  model: |
    s ~ exponential(1)
    y ~ normal(m[g], s)
    gap = m[b] - m[a]
  report: [gap]
dim: 3
proposal: normal
scales: auto
target_acc: null
iterations: 40
min_ess: 1000
warmup: auto
start: null
chains: 2
thin: 1
seed: 1
traces: csv
figures: none
