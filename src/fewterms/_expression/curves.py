"""Common curves by name: each one's constants, and its formula in `x`."""

CURVES = {
    "line": ("intercept, slope", "intercept + slope*x"),
    "quadratic": ("b0, b1, b2", "b0 + b1*x + b2*x^2"),
    "power_law": ("scale, exponent", "scale*x^exponent"),
    "broken_line": (
        "intercept, slope, change, bend",
        "intercept + slope*x + change*max(x - bend, 0)",
    ),
    "michaelis_menten": ("vmax, km", "vmax*x/(km + x)"),
    "substrate_inhibition": ("vmax, km, ki", "vmax*x/(km + x + x^2/ki)"),
    "hill": ("vmax, k_half, n", "vmax*x^n/(k_half^n + x^n)"),
    "logistic4": ("final, initial, ec50, hill", "final + (initial - final)/(1 + (x/ec50)^hill)"),
    "logistic5": (
        "final, initial, middle, hill, asymmetry",
        "final + (initial - final)/(1 + (x/middle)^hill)^asymmetry",
    ),
    "boltzmann": (
        "initial, final, middle, width",
        "initial + (final - initial)/(1 + exp((middle - x)/width))",
    ),
    "exponential_growth": ("initial, k", "initial*exp(k*x)"),
    "exponential_decay": ("initial, k", "initial*exp(-k*x)"),
    "decay_to_plateau": ("plateau, initial, k", "plateau + (initial - plateau)*exp(-k*x)"),
    "rise_to_plateau": ("plateau, k", "plateau*(1 - exp(-k*x))"),
    "two_phase_decay": ("slow, k_slow, fast, k_fast", "slow*exp(-k_slow*x) + fast*exp(-k_fast*x)"),
    "bateman": ("scale, ke, ka", "scale*(exp(-ke*x) - exp(-ka*x))"),
    "logistic_growth": ("top, k, middle", "top/(1 + exp(-k*(x - middle)))"),
    "gompertz": ("top, k, middle", "top*exp(-exp(-k*(x - middle)))"),
    "weibull": ("top, scale, shape", "top*(1 - exp(-(x/scale)^shape))"),
    "arrhenius": ("A, Ea", "A*exp(-Ea/(8.314462618*x))"),
    "gaussian_peak": ("height, centre, width", "height*exp(-((x - centre)/width)^2/2)"),
    "lorentzian_peak": ("height, centre, width", "height/(1 + ((x - centre)/width)^2)"),
    "sine_wave": ("amplitude, period, phase", "amplitude*sin(2*pi*x/period + phase)"),
}
