# A source located from arrival times at stations that are nearly in line, so its mirror image fits too.
target:
  data:
    station: [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]
    east: [-42.0, -42.0, -25.0, -25.0, -6.0, -6.0, 11.0, 11.0, 30.0, 30.0, 48.0, 48.0]
    north: [0.8, 0.8, -0.9, -0.9, 0.4, 0.4, 1.2, 1.2, -0.6, -0.6, 0.3, 0.3]
    arrival: [22.8, 22.86, 20.12, 20.07, 17.84, 17.78, 16.38, 16.36, 16.96, 16.93, 18.92, 18.86]
  parameters: {x: real, y: real, origin: real, delay: {size: 6}}
  model: |
    x ~ normal(0, 50); y ~ normal(0, 50); origin ~ normal(0, 60); delay ~ normal(0, 0.1)
    arrival ~ normal(origin + sqrt((east - x)^2 + (north - y)^2)/6 + delay[station], 0.05)
