"""POT's network simplex solver, imported without the rest of POT."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

import numpy as np
import scipy.sparse

_DISABLE_BACKEND_VARIABLES = [f"POT_BACKEND_DISABLE_{name}" for name in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")]
_OPTIMAL_RESULT_CODE = 1


def _import_lp_module() -> ModuleType:
    """Import `ot.lp` without executing `ot/__init__.py`, which takes seconds, and without POT's array backends.

    The modules are then removed from `sys.modules`, so that the user's `import ot` gets all of POT with every backend.
    """
    spec = None if "ot" in sys.modules else find_spec("ot")
    if spec is None:
        return import_module("ot.lp")
    added_variables = [name for name in _DISABLE_BACKEND_VARIABLES if name not in os.environ]
    os.environ.update(dict.fromkeys(added_variables, "1"))
    sys.modules["ot"] = module_from_spec(spec)
    try:
        return import_module("ot.lp")
    finally:
        for name in added_variables:
            del os.environ[name]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == "ot"]:
            del sys.modules[name]


lp = _import_lp_module()


def solve_network_simplex(
    supply: np.ndarray, demand: np.ndarray, costs: np.ndarray | scipy.sparse.coo_array
) -> tuple[scipy.sparse.coo_array, np.ndarray, np.ndarray]:
    """Return the optimal plan on the edges of `costs`, shape (n, m), and its dual potentials u (n,) and v (m,).

    The solver is that of Bonneel et al. (2011), from POT (Flamary et al., 2021).
    """
    plan, log = lp.emd(supply, demand, costs, numItermax=2**40, log=True, check_marginals=False)
    if log["result_code"] != _OPTIMAL_RESULT_CODE:
        raise RuntimeError(f"The transport solver found no optimal plan: {log['warning']}")
    return scipy.sparse.coo_array(plan), log["u"], log["v"]
