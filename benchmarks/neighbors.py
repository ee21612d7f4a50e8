"""The package's approximate neighbour search against faiss and pynndescent, with their recall.

Each finds 7 neighbours of every row, and building its index counts. The peers are run at several
settings, so that they can be read at the package's recall.
"""

from functools import partial

import faiss
import numpy as np
from _common import best_time, load_pool, parse
from pynndescent import NNDescent
from scale import block
from sklearn.neighbors import NearestNeighbors

from contrastive_sklearn._geometry import search_space
from contrastive_sklearn._linalg.neighbors import CELL_SIZE, REGION_SIZE, nearest_neighbors

K = 7


def cells(Z, n_probes):
    index = faiss.index_factory(Z.shape[1], f"IVF{len(Z) // CELL_SIZE},Flat")
    index.cp.niter = 4
    index.train(Z)
    index.add(Z)
    index.nprobe = n_probes
    return index.search(Z, K + 1)[1]


def graph(Z, effort):
    index = faiss.IndexHNSWFlat(Z.shape[1], 8)
    index.hnsw.efConstruction = index.hnsw.efSearch = effort
    index.add(Z)
    return index.search(Z, K + 1)[1]


def descent(Z, n_neighbors):
    return NNDescent(Z, n_neighbors=n_neighbors, random_state=0).neighbor_graph[0][:, : K + 1]


def mnist(data):
    X = load_pool(data / "mnist.npz", 20000)[0]
    return search_space(X, None, np.random.default_rng(0))(X)


def generated(data):
    """One region of the rows of scale.py, whose noise fills all 50 columns."""
    return block(0)[0][:REGION_SIZE].astype(float)


def compare(name, Z):
    true = NearestNeighbors(n_neighbors=K + 1).fit(Z).kneighbors(Z[:2000])[1][:, None, 1:]
    single = Z.astype(np.float32)
    methods = {"ours": lambda: nearest_neighbors(Z, K, np.random.default_rng(0))}
    methods |= {f"faiss IVF, {n} probes": partial(cells, single, n) for n in (4, 8, 16)}
    methods |= {f"faiss HNSW, ef {n}": partial(graph, single, n) for n in (16, 32, 64)}
    methods |= {f"pynndescent, {n} neighbours": partial(descent, single, n) for n in (8, 15, 30)}
    for method, search in methods.items():
        seconds, found = best_time(search)
        recall = (found[:2000, :, None] == true).any(axis=1).mean()
        print(f"{name:10}{method:28}{seconds:6.2f} s, recall {recall:.3f}", flush=True)


if __name__ == "__main__":
    PARTS = {"mnist": mnist, "generated": generated}
    folder, chosen = parse(__doc__, PARTS)
    rows = np.random.default_rng(0).random((5000, 50), dtype=np.float32)
    compiling, _ = best_time(partial(descent, rows, 8), 1)
    print(f"pynndescent's first call, which compiles: {compiling:.0f} s")
    for part in chosen:
        compare(part, PARTS[part](folder))
