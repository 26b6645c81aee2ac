# One mode, on a long, thin, curved ridge: the data fix little more than the product of A and k.
target:
  data:
    t: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    y: [2.27, 4.54, 7.03, 9.44, 11.82, 13.91, 16.03, 18.19, 20.59, 22.86]
  parameters: {A: {lower: 0, upper: 2000}, k: {lower: 0, upper: 1}, s: {lower: 0, upper: 10}}
  model: |
    y ~ normal(A*(1 - exp(-k*t)), s)
