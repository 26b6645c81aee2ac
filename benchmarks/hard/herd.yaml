# Repeated counts of a herd, with flat priors on its size and the chance of being seen.
# There is a clear mode, but far below it the marginal density of the size falls only as 1/N.
target:
  data:
    seen: [41, 44, 39, 42, 45, 40, 43, 42, 38, 44, 41, 43, 46, 40, 42, 41, 43, 39, 44, 42]
  parameters: {N: {lower: 46}, p: {lower: 0, upper: 1}}
  model: |
    target += lchoose(N, seen) + seen*log(p) + (N - seen)*log1m(p)
