"""What to say of a function or a distribution that the model language does not have."""

import re
from collections.abc import Collection

from rwmh_cli.errors import nearest, suggest
from rwmh_cli.language.densities import DISTRIBUTIONS

DENSITY_CALLS = {f"{name}_{'lpmf' if d.discrete else 'lpdf'}": name for name, d in DISTRIBUTIONS.items()}

_SAME_MEANING = {
    **dict.fromkeys(("expit", "sigmoid", "ilogit", "plogis", "logistic"), "inv_logit"),
    **dict.fromkeys(("pnorm", "ndtr", "std_normal_cdf"), "Phi"),
    "ln": "log",
    "arctan": "atan",
    "gamma": "tgamma",
    "gammaln": "lgamma",
    "ifelse": "if_else",
    "power": "pow",
    "softplus": "log1p_exp",
}
_SAME_DISTRIBUTION = {"laplace": "double_exponential", "gaussian": "normal"}
# Real functions that are one slip of the finger from one of ours.
_RECIPES = {
    "log1m_exp": "log(1 - exp(x))",
    "log_diff_exp": "log(exp(a) - exp(b))",
    "log_inv_logit_diff": "log(inv_logit(a) - inv_logit(b))",
    "atanh": "logit((1 + x) / 2) / 2",
    "erfcx": "exp(x^2 + log(erfc(x)))",
    "lmgamma": "a sum of lgamma terms",
    "phi": "Phi(x) for the standard normal cdf, or exp(normal_lpdf(x, 0, 1)) for its density",
    "sign": "(x > 0) - (x < 0)",
    "sinc": "sin(x) / x",
    "cosec": "1 / sin(x)",
    "expm": "exp(x) for each element; there is no matrix exponential",
    "logb": "log(x) / log(base)",
    "probit": "the model with Phi on the other side, as in bernoulli(Phi(x))",
    "cloglog": "log(-log1m(p))",
}
_FROM_R_AND_BUGS = {
    "dnorm": "normal",
    "dlnorm": "lognormal",
    "dt": "student_t",
    "ddexp": "double_exponential",
    "dlogis": "logistic",
    "dexp": "exponential",
    "dweib": "weibull",
    "dunif": "uniform",
    "dbern": "bernoulli",
    "dbin": "binomial",
    "dbinom": "binomial",
    "dpois": "poisson",
    **{f"d{name}": name for name in ("beta", "cauchy", "gamma", "weibull")},
}
_CDFS = {
    "normal": "Phi((y - mu) / sigma)",
    "lognormal": "Phi((log(y) - mu) / sigma)",
    "logistic": "inv_logit((y - mu) / sigma)",
    "cauchy": "0.5 + atan((y - mu) / sigma) / pi",
    "gumbel": "exp(-exp(-(y - mu) / beta))",
    "exponential": "1 - exp(-beta * y)",
    "weibull": "1 - exp(-(y / sigma)^alpha)",
}
_SUFFIXED = re.compile(r"(.+)_(lu?p[dm]f|p[dm]f|logpdf|l?c?cdf|rng)")


def function_advice(name: str, functions: Collection[str]) -> str:
    if name in _SAME_MEANING:
        return f"Did you mean '{_SAME_MEANING[name]}'?"
    if name in _RECIPES:
        return f"Write {_RECIPES[name]}."
    if name in DISTRIBUTIONS or name in _FROM_R_AND_BUGS:
        return _log_density_advice(_FROM_R_AND_BUGS.get(name, name))
    if suffixed := _SUFFIXED.fullmatch(name):
        return _suffix_advice(*suffixed.groups())
    if meant := nearest(name, [*functions, *DENSITY_CALLS]):
        return f"Did you mean '{meant}'?"
    return f"The functions are {', '.join(sorted(functions, key=str.lower))}, and each distribution's _lpdf or _lpmf."


def distribution_advice(name: str) -> str:
    if name in _FROM_R_AND_BUGS:
        return f"Here it is {_signature(_FROM_R_AND_BUGS[name])}. Arguments are Stan's, and never a precision."
    if name in DENSITY_CALLS:
        return f"After ~, write {_signature(DENSITY_CALLS[name])}."
    return suggest(_SAME_DISTRIBUTION.get(name, name), DISTRIBUTIONS)


def _signature(distribution: str) -> str:
    return f"{distribution}({', '.join(DISTRIBUTIONS[distribution].arguments[1:])})"


def _log_density_advice(distribution: str) -> str:
    call = next(call for call, name in DENSITY_CALLS.items() if name == distribution)
    return f"The log-density is {call}({', '.join(DISTRIBUTIONS[distribution].arguments)})."


def _suffix_advice(stem: str, suffix: str) -> str:
    if suffix == "rng":
        return "A model draws no random numbers. Make the value a parameter, or simulate it from the draws afterwards."
    if suffix.endswith("cdf"):
        if stem not in _CDFS:
            return "There are no cdf functions. Write the cdf out, or use a python: target."
        form = {"lcdf": "log(F)", "lccdf": "log(1 - F)", "ccdf": "1 - F"}.get(suffix, "F")
        return f"There are no cdf functions. Write {form}, where F is {_CDFS[stem]}; both tails keep their digits."
    if meant := nearest(_SAME_DISTRIBUTION.get(stem, stem), DISTRIBUTIONS):
        return _log_density_advice(meant)
    return f"There is no distribution '{stem}'. {suggest(stem, DISTRIBUTIONS)}"
