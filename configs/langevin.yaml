# Is 0.234 the best acceptance rate for every proposal?
# For Langevin proposals it tends to 0.574 as the dimension grows (Roberts and Rosenthal 1998).
title: "A Langevin proposal in Python"
target: normal
dim: 50
moves: {python: langevin.py:propose}
scales: {from: 0.5, to: 1.1, step: 0.05}
iterations: 4000
chains: 4
traces: none
seed: 1
