# A one-factor model. All loadings and scores can change sign together, and only the prior mean of the loadings tells the two apart.
target:
  data:
    person: [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5]
    item: [1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3]
    y: [0.51, 0.35, -0.09, -0.73, -1.26, 0.88, -0.68, -0.97, 0.38, -3.57, -5.39, 3.28, 2.58, 3.98, -2.52]
  parameters: {loading: {size: 3}, score: {size: 5}}
  model: |
    loading ~ normal(0.3, 1.5); score ~ normal(0, 1)
    y ~ normal(loading[item]*score[person], 0.2)
