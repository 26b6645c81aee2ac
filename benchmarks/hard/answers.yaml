# The right answers for the configs in this folder. README.md says what each key means.
abandoned:
  events: {"x[1] < 1": 0.01}
  moments:
    x[1]: [9.9, 1.407]
    x[2]: [9.9, 1.407]
    x[3]: [9.9, 1.407]
    x[4]: [9.9, 1.407]
    x[5]: [9.9, 1.407]
    x[6]: [9.9, 1.407]
    x[7]: [9.9, 1.407]
    x[8]: [9.9, 1.407]
    x[9]: [9.9, 1.407]
    x[10]: [9.9, 1.407]
coal:
  events: {tau < 1890: 0.3729}
  moments:
    early: [3.0662, 0.2848]
    late: [0.9361, 0.1178]
    tau: [1890.503, 2.471]
    switch: [1890.003, 2.454]
  log_evidence: -176.8661
decay_box:
  events: {k > 3: 0.2187}
  moments:
    k: [11.64, 24.79]
    s: [1.907, 1.716]
  log_evidence: -17.9326
  log_integral: -8.7222
early_uptake:
  events: {A > 300: 0.6399}
  moments:
    A: [479.2, 346.2]
    k: [0.006822, 0.003328]
    s: [0.15763, 0.04873]
  log_evidence: -9.173
  log_integral: 0.7305
emax_box:
  events: {EC50 < 1000: 0.2744}
  moments:
    Emax: [169200.0, 130700.0]
    EC50: [483300.0, 358900.0]
    s: [20.77, 10.79]
  log_evidence: null
epicentre:
  events: {y > 0: 0.2252}
  moments:
    x: [16.106, 0.4853]
    y: [-12.21, 20.56]
    origin: [12.2863, 0.2044]
    delay[1]: [0.04022, 0.08777]
    delay[2]: [-0.06827, 0.09639]
    delay[3]: [0.06665, 0.06291]
    delay[4]: [-0.0793, 0.1133]
    delay[5]: [0.0894, 0.1142]
    delay[6]: [-0.0487, 0.1014]
  log_evidence: -1.3142
faint_line:
  events: {centre < 6578: 0.2735, centre > 6665: 0.7248}
  moments:
    centre: [6646.87, 52.8]
    height: [3.429, 1.162]
    width: [3.788, 1.594]
    level: [20.0185, 0.1153]
  log_evidence: -143.3386
  log_integral: -126.2931
flip_flop:
  events: {ka < ke: 0.2809}
  moments:
    ka: [0.9576, 0.522]
    ke: [0.4595, 0.5085]
    V: [7.858, 4.184]
  log_evidence: -12.3855
improper:
  improper: true
  log_evidence: null
nightly:
  events: {f < 1: 0.1078, f > 2: 0.382}
  moments:
    f: [1.5846, 0.6391]
    A: [0.0048, 0.06857]
    B: [0.0061, 0.2769]
    m: [12.40418, 0.01763]
  log_evidence: 11.2397
  log_integral: 17.8022
no_ceiling:
  improper: true
  log_evidence: null
no_mean:
  events: {b < 0: 0.0149}
  moments:
    a: [0.2959, 0.5571]
    b: [2.104, 1.101]
  log_evidence: -9.2364
orbit:
  events: {P < 4.2289: 0.0467, P > 4.231: 0.0497}
  moments:
    P: [4.2299556, 0.0006316]
    A: [29.582, 2.053]
    B: [47.525, 1.382]
  log_evidence: null
phase_wrap:
  events: {phi > 3: 0.3404}
  moments:
    phi: [2.159, 2.938]
    K: [9.933, 0.5002]
  log_evidence: -14.4597
two_lines:
  events: {b > 0: 0.8953}
  moments:
    a: [24.42, 42.5]
    b: [1.657, 1.078]
  log_evidence: -123.1299
  log_integral: -112.5333
two_roots:
  events: {x > 3: 0.4256}
  moments:
    x: [2.256, 4.942]
  log_evidence: -4.989
two_sizes:
  events: {m1 < m2: 0.7272}
  moments:
    m1: [35.242, 6.735]
    m2: [42.136, 6.772]
    w: [0.581, 0.1773]
    s: [2.1932, 0.3144]
  log_evidence: -91.5958
