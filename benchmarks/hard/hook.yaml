# An immunoassay with a high-dose hook. Each of two samples is either dilute or thousands of times stronger, which gives four modes.
target:
  data:
    specimen: [1, 1, 1, 2, 2, 2]
    signal: [0.0672, 0.0665, 0.0686, 0.2858, 0.2786, 0.2888]
  parameters: {conc: {size: 2, lower: 0}, gain: {lower: 0}}
  model: |
    conc ~ lognormal(4, 3.5); gain ~ lognormal(0.9, 0.1)
    bound = conc/(conc + 40)/(1 + conc/9000)
    signal ~ lognormal(log(gain*bound[specimen]), 0.04)
