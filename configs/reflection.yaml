# Which steps do best when they bounce off the bounds, and can they beat independent draws?
# The three targets have variance 1, as in Yang and Rodríguez (2013).
title: "Reflected steps"
target: [normal, {name: gamma, a: 4, scale: 0.5}, {name: uniform, scale: 3.4641}]
proposal: [uniform, normal, bactrian]
bounds: reflect
scales: {from: 1.2, to: 6, step: 0.4}
iterations: 50_000
chains: 16
traces: none
seed: 1
