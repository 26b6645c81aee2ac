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
beacon:
  events: {x > 0: 0.2275, y < 0: 0.0622}
  moments:
    x: [-19.67, 27.70]
    y: [44.24, 23.28]
    s: [0.13277, 0.03667]
  log_evidence: -2.8672
  log_integral: 9.2285
broken_stick:
  events: {knot > 220: 0.0507, change > 0: 0.9488}
  moments:
    knot: [89.45, 64.61]
    level: [3.442, 3.284]
    slope: [-0.00646, 0.02958]
    change: [0.05377, 0.03834]
    s: [0.9108, 0.1466]
  log_evidence: -44.4345
herd:
  improper: true
  log_evidence: null
hook:
  events: {"conc[1] > 600": 0.0793, "conc[2] > 600": 0.1358}
  moments:
    conc[1]: [25133.1, 86170.1]
    conc[2]: [9271.0, 23562.2]
    gain: [2.4523, 0.2459]
  log_evidence: 14.7938
one_factor:
  events: {"loading[2] < 0": 0.3257}
  moments:
    loading[1]: [0.624, 1.650]
    loading[2]: [0.948, 2.506]
    loading[3]: [-0.582, 1.541]
    score[1]: [0.0542, 0.1658]
    score[2]: [-0.1669, 0.4801]
    score[3]: [-0.1208, 0.3499]
    score[4]: [-0.714, 2.038]
    score[5]: [0.529, 1.510]
  log_evidence: -18.2237
rabi:
  events: {centre > 0: 0.0261, drive < 2: 0.2481, drive > 3: 0.3764}
  moments:
    drive: [2.6472, 0.7104]
    centre: [-1.5901, 0.8906]
    contrast: [0.83051, 0.07111]
  log_evidence: -29.3084
  log_integral: -26.9107
ring_trial:
  events: {mu > 120: 0.3561, s < 1: 0.3567}
  moments:
    mu: [101.29, 22.73]
    s: [4.860, 4.824]
    w: [0.5067, 0.1952]
  log_evidence: -62.4556
  log_integral: -54.1620
selection:
  events: {"b[1] > 0.5": 0.9240, "b[2] > 0.5": 0.0941, "b[3] > 0.5": 0.0441, "b[4] < -0.5": 0.5100, "b[5] < -0.5": 0.5062}
  moments:
    b[1]: [2.0079, 0.6415]
    b[2]: [0.1716, 0.5922]
    b[3]: [0.0630, 0.3459]
    b[4]: [-0.8226, 0.8411]
    b[5]: [-0.7613, 0.7828]
    b[6]: [0.00064, 0.02513]
    s: [0.6170, 0.1231]
  log_evidence: -25.5698
sites:
  improper: true
  log_evidence: null
two_pools:
  events: {w < 0.1: 0.4648, w > 0.9: 0.2137, k1 > 1: 0.3693, k2 > 1: 0.1181}
  moments:
    w: [0.3764, 0.4014]
    k1: [3.634, 5.526]
    k2: [0.6365, 0.8406]
  log_evidence: 24.9051
  log_integral: 29.5102
