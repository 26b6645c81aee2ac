# Can proposals that ignore the present state sample a target, and when do they fail?
# The uniform one is example 6.1 of Robert and Casella, Introducing Monte Carlo Methods with R.
title: "Independent proposals for Beta(2.7, 6.3)"
target: {name: beta, a: 2.7, b: 6.3}
vary:
  moves.independent:
    - uniform
    - {name: beta, a: 2, b: 4}     # a little wider than the target
    - {name: beta, a: 12, b: 28}   # the right mean, but tails that are too thin
iterations: 20_000
seed: 1
