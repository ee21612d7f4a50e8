import os
import sys

# Tests run in parallel processes, where BLAS threads would only compete. This must precede NumPy.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@pytest.fixture
def tune(monkeypatch):
    """Return a function that sets a tuned number in every module of the package that reads it."""

    def set_everywhere(name, value):
        ours = [module for key, module in sys.modules.items() if key.startswith("contrastive_sk")]
        readers = [module for module in ours if name in vars(module)]
        assert readers, name
        for module in readers:
            monkeypatch.setattr(module, name, value)

    return set_everywhere
