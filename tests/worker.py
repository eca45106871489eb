"""One process of a sharded fit, for `test_scale.py`."""

import sys
import warnings

import jax
import numpy as np

import lsjm

if __name__ == "__main__":
    port, n_processes, rank, folder = sys.argv[1:]
    if int(n_processes) > 1:
        address = f"127.0.0.1:{port}"
        jax.distributed.initialize(
            address, int(n_processes), int(rank), coordinator_bind_address=address
        )
    warnings.simplefilter("ignore", lsjm.ConvergenceWarning)
    net = lsjm.simulate.sparse(0, n_nodes=700, n_edges=8000, dim=2).network
    (sharded,) = lsjm.shard(net)
    # One run covers the sampled fit, and the other the exact sum.
    estimator, sampled = (lsjm.fit, True) if int(n_processes) == 1 else (lsjm.fit_mle, False)
    fits = [estimator(view, dim=2, sampled=sampled, max_steps=8) for view in (sharded, net)]
    held = [np.count_nonzero(part.data) for part in sharded.cells.nonzero.values.addressable_shards]
    np.savez(
        f"{folder}/{rank}",
        sharded=fits[0].positions,
        alone=fits[1].positions,
        held=held,
        listed=2 * net.n_edges,
    )
