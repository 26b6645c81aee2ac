# A robust regression with two explanations: either group of points may be the outliers.
target:
  data:
    x: [10, 10, 15, 15, 20, 20, 25, 25, 30, 30, 50, 50, 55, 55, 60, 60, 65, 65, 70, 70]
    y: [134.0, 29.7, 130.0, 41.0, 117.5, 50.0, 111.6, 60.2, 102.6, 70.4, 75.4, 112.4, 68.0, 120.8, 57.8, 133.4, 49.6, 141.7, 44.5, 148.7]
  parameters: {a: {lower: -500, upper: 500}, b: {lower: -20, upper: 20}}
  model: |
    y ~ cauchy(a + b*x, 1.5)
