# Does the error bar of a short run cover the truth 95% of the time?
# Each of the thousand chains is one replicate.
title: "P(x > 2) from a run of 1,000 iterations"
target: normal
scales: 2.4
expect: {tail: x > 2, square: x^2}
iterations: 1000
chains: 1000
traces: none
seed: 1
