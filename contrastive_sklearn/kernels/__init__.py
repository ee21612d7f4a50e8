"""Feature maps φ, in whose span the estimators look for eigenfunctions. All of it is private."""

from ._base import FeatureMap as FeatureMap
from ._blended import Blended as Blended
from ._blended import Direction as Direction
from ._builder import Builder as Builder
from ._builder import check_basis_size as check_basis_size
from ._embedding import Whitened as Whitened
from ._embedding import evaluate as evaluate
from ._functions import Gaussian as Gaussian
from ._functions import Named as Named
from ._functions import squared_norms as squared_norms
from ._functions import squares_from_products as squares_from_products
from ._geometry import PlainGeometry as PlainGeometry
from ._geometry import Ranks as Ranks
from ._nystrom import Nystrom as Nystrom
from ._plain import Columns as Columns
from ._posterior import ExactPosterior as ExactPosterior
from ._posterior import Posterior as Posterior
from ._table import KernelLike as KernelLike
from ._table import builder_of as builder_of
from ._two_views import BothViews as BothViews
from ._two_views import EitherView as EitherView
from ._two_views import Side as Side
