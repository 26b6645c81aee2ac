# Rabi oscillations at two probe settings and evenly spaced times. Small islands lie where the aliased arcs of the two settings cross.
target:
  data:
    t: [0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0]
    probe: [0.0, 0.5, 0.0, 0.5, 0.0, 0.5, 0.0, 0.5]
    excited: [18, 12, 20, 26, 11, 26, 34, 21]
  parameters: {drive: {lower: 0.1, upper: 4}, centre: {lower: -3, upper: 3}, contrast: {lower: 0.5, upper: 0.97}}
  model: |
    rate = sqrt(drive^2 + (centre - probe)^2)
    excited ~ binomial(60, 0.02 + contrast*(drive/rate*sin(pi*rate*t))^2)
