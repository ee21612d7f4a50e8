"""Feature maps φ, in whose span the estimators look for eigenfunctions. All are private."""

from ._base import FeatureMap as FeatureMap
from ._functions import Gaussian as Gaussian
from ._functions import General as General
from ._functions import Named as Named
from ._functions import Precomputed as Precomputed
from ._functions import default_gamma as default_gamma
from ._named import PositivePart as PositivePart
from ._named import check_parameter_names as check_parameter_names
from ._named import definite_additive_chi2 as definite_additive_chi2
from ._named import require_non_negative as require_non_negative
from ._nystrom import Nystrom as Nystrom
from ._plain import Columns as Columns
from ._plain import States as States
from ._posterior import CentrePosterior as CentrePosterior
from ._posterior import ExactPosterior as ExactPosterior
from ._posterior import Posterior as Posterior
