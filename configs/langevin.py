"""The Langevin proposal for a standard normal target, whose log-density has the gradient -x."""


def propose(x, scale, rng):
    shrink = 1 - scale**2 / 2
    z = rng.standard_normal(len(x))
    y = shrink * x + scale * z
    back = (x - shrink * y) / scale  # the z that would lead from y to x
    return y, (z @ z - back @ back) / 2
