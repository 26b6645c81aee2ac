# Two size classes whose labels can switch. The priors differ, so the two labellings have unequal weights.
target:
  data:
    length: [32.1, 32.5, 29.8, 47.5, 31.1, 32.4, 46.6, 47.5, 31.8, 29.7, 31.9, 45.9, 30.3, 46.3, 31.7, 49.5, 29.2, 42.3, 31.0, 29.0, 27.7, 32.5, 30.4, 31.1, 50.2, 33.1, 30.6, 33.3, 31.9, 40.2]
  parameters: {m1: real, m2: real, w: {lower: 0, upper: 1}, s: {lower: 0}}
  model: |
    m1 ~ normal(35, 10); m2 ~ normal(45, 15); w ~ beta(2, 2); s ~ exponential(0.3)
    target += log_mix(w, normal_lpdf(length, m1, s), normal_lpdf(length, m2, s))
