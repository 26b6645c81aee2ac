# A meta-analysis with the prior 1/tau. The sites clearly differ, but the likelihood stays positive at tau = 0, where the prior has infinite mass.
target:
  data:
    y: [4.1, -1.2, 7.9, 2.6, 10.3, 5.0]
    se: [1.3, 1.5, 1.2, 1.6, 1.4, 1.1]
  parameters: {mu: real, tau: {lower: 0}, theta: {size: 6}}
  model: |
    mu ~ normal(0, 20)
    target += -log(tau)
    theta ~ normal(mu, tau)
    y ~ normal(theta, se)
