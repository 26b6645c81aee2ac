# Logistic growth with a flat prior on the ceiling. Exponential growth fits worse, but for every large K.
target:
  data:
    day: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    cells: [5.1, 8.1, 12.3, 17.4, 29.8, 43.9, 61.7, 93.9, 129.0, 170.8, 213.3]
  parameters: {K: {lower: 0}, r: {lower: 0}, n0: {lower: 0}}
  model: |
    r ~ lognormal(-1, 1); n0 ~ lognormal(2, 1)
    cells ~ lognormal(log(K/(1 + (K/n0 - 1)*exp(-r*day))), 0.05)
