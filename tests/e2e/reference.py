"""The definitions as slow NumPy that shares nothing with the program."""

import numpy as np


def images(seed, count, shape=(5, 6)):
    """Seeded inputs with what makes K singular on real ones: blank and repeated patches."""
    random = np.random.default_rng(seed)
    x = random.uniform(-0.3, 1, (count, np.prod(shape)))
    x[::2, :x.shape[1] * 3 // 5] = 0
    x[1::4, x.shape[1] * 2 // 5:] = 0.5
    return x.reshape(count, *shape)


def problem(count=12, shape=(5, 6), classes=3, seed=0):
    return {"data.train": images(seed, count, shape),
            "data.train_labels": np.arange(count) % classes,
            "data.test": images(seed + 1000, 5, shape),
            "data.test_labels": np.arange(5) % classes}


def targets(settings):
    labels = settings["data.train_labels"]
    if settings.get("data.task") == "regress":
        return labels.reshape(len(labels), -1)
    signs = np.where(labels[:, None] == np.unique(labels), 1.0, -1.0)
    return signs[:, 1:] if signs.shape[1] == 2 else signs


def pinv(h, cutoff):
    """Also returns the rank."""
    values, vectors = np.linalg.eigh(h)
    kept = values > cutoff * values[-1]
    return vectors[:, kept] / values[kept] @ vectors[:, kept].T, kept.sum()


def ntk(z, x):
    z_norm, x_norm = np.linalg.norm(z, axis=1), np.linalg.norm(x, axis=1)
    a, b = unit(z)[:, None], unit(x)[None]
    angle = 2 * np.arctan2(np.linalg.norm(a - b, axis=2), np.linalg.norm(a + b, axis=2))
    return (2 * z @ x.T * (np.pi - angle) + np.outer(z_norm, x_norm) * np.sin(angle)) / np.pi


def unit(z):
    norm = np.linalg.norm(z, axis=-1, keepdims=True)
    return z / np.where(norm == 0, 1, norm)


def as_hwc(x):
    return {2: lambda: x[:, None, :, None], 3: lambda: x[..., None], 4: lambda: x}[x.ndim]()


class Reference:
    """`train` and `test` are the preprocessed patches, inputs x P x q; `pool` is W x P."""

    def __init__(self, settings):
        self.get = settings.get
        train, test = (as_hwc(settings[key]) / self.get("data.divide_by", 1)
                       for key in ("data.train", "data.test"))
        self.signal = train.shape[1] == 1
        self.train, self.test = self.cut(train), self.cut(test)
        for step in self.get("patches.preprocess", "").replace(",", " ").split():
            apply = self.step(step)
            self.train, self.test = apply(self.train), apply(self.test)
        self.pool = self.windows()

    def pair(self, key, default, whole=None):
        value = str(self.get(key, default))
        if value in ("full", "global"):
            return whole
        numbers = [int(word) for word in value.split("x")]
        return numbers if len(numbers) == 2 else [1 if self.signal else numbers[0], numbers[0]]

    def cut(self, x):
        boundary = self.get("patches.boundary", "cyclic")
        sizes = self.pair("patches.size", 3, x.shape[1:3])
        strides = self.pair("patches.stride", 1)
        if self.get("patches.size") == "full":
            boundary = "valid"
        if boundary != "valid":
            before = [(size - 1) // 2 if boundary == "zero" else 0 for size in sizes]
            margins = [(lead, size - 1 - lead) for lead, size in zip(before, sizes)]
            x = np.pad(x, [(0, 0), *margins, (0, 0)], "constant" if boundary == "zero" else "wrap")
        views = np.lib.stride_tricks.sliding_window_view(x, sizes, axis=(1, 2))
        views = views[:, ::strides[0], ::strides[1]]
        self.grid = views.shape[1:3]
        return views.reshape(len(x), self.grid[0] * self.grid[1], -1)

    def step(self, name):
        if name == "center":
            return lambda z: (z - z.mean(-1, keepdims=True)) * (np.ptp(z, -1, keepdims=True) > 0)
        if name == "contrast":
            eps = self.get("patches.contrast_eps", 0.1)
            return lambda z: z / (np.linalg.norm(z, axis=-1, keepdims=True) + eps)
        if name == "unit":
            return unit
        patches = np.concatenate(self.train)
        mean = patches.mean(0)
        values, vectors = np.linalg.eigh((patches - mean).T @ (patches - mean) / len(patches))
        matrix = vectors / np.sqrt(values + self.get("patches.whiten_eps", 0.1)) @ vectors.T
        return lambda z: (z - mean) @ matrix

    def windows(self):
        sizes = self.pair("pool.window", "global", self.grid)
        strides = self.pair("pool.stride", "global", sizes)
        means = [np.array([[(start <= i < start + size) / size for i in range(length)]
                           for start in range(0, length - size + 1, stride)])
                 for length, size, stride in zip(self.grid, sizes, strides)]
        self.window_grid = len(means[0]), len(means[1])
        return np.kron(*means)

    def k(self, z, x):
        """Between all the patches of z and all those of x."""
        z, x = z.reshape(-1, z.shape[-1]), x.reshape(-1, x.shape[-1])
        kind = self.get("kernel.type", "ntk")
        if kind == "gaussian":
            return np.exp(-self.get("kernel.gamma", 1) * ((z[:, None] - x) ** 2).sum(2))
        return ntk(z, x) if kind == "ntk" else 1 / (2 - z @ x.T)

    def h(self, patches):
        """H between some inputs and the training inputs."""
        together = self.pool.T @ self.pool
        return np.array([np.einsum("pjs,ps->j", self.k(z, self.train).reshape(len(z), -1, len(z)),
                                   together) for z in patches])

    def grams(self):
        return self.h(self.train), self.h(self.test)


def feature_grams(artifact):
    """H for the training and the test inputs, as the stored features imply it."""
    train, test = (z.reshape(len(z), -1)
                   for z in (artifact["train/Z_pooled"], artifact["test/Z_pooled"]))
    return train @ train.T, test @ train.T


def coefficients(settings, h):
    """alpha, for minnorm or for ridge with one lambda."""
    if settings.get("solve.method") == "ridge":
        return np.linalg.solve(h + settings["solve.lambda"] * np.eye(len(h)), targets(settings))
    return pinv(h, settings.get("solve.cutoff", 1e-13))[0] @ targets(settings)
