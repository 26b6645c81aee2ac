# How much did coaching help in each of eight schools?
# Data: Rubin (1981), Journal of Educational Statistics 6(4), as tabled in Gelman et al., Bayesian Data Analysis, 5.5.
title: Eight schools
target:
  data:
    school: [A, B, C, D, E, F, G, H]
    effect: [28, 8, -3, 7, -1, 1, 18, 12]
    se: [15, 10, 16, 11, 9, 11, 10, 18]
  parameters:
    mu: real
    tau: {lower: 0}
    z: {by: school}
  # This is the non-centred form. A parameter theta with theta ~ normal(mu, tau) would do as well.
  model: |
    mu ~ normal(0, 5)
    tau ~ cauchy(0, 5)
    z ~ normal(0, 1)
    theta = mu + tau * z
    effect ~ normal(theta[school], se)
  report: [theta]
seed: 1
