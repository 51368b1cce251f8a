"""How a target scatters around its formula. A new likelihood is a file here and a line below."""

from fewterms._model.likelihoods.binomial import Binomial
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.gaussian import Gaussian
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.lognormal import Lognormal
from fewterms._model.likelihoods.multinomial import Multinomial
from fewterms._model.likelihoods.negative_binomial import NegativeBinomial
from fewterms._model.likelihoods.ordinal import Ordinal
from fewterms._model.likelihoods.poisson import Poisson
from fewterms._model.likelihoods.student import Student

LIKELIHOODS: dict[str, type[Likelihood]] = {
    each.name: each
    for each in (
        Gaussian,
        Lognormal,
        Student,
        Binomial,
        Poisson,
        NegativeBinomial,
        Cox,
        Ordinal,
        Multinomial,
    )
}
