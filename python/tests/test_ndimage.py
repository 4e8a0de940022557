"""Seeded random cases beside SciPy, on every placement."""

import warnings

import numpy as np
import pytest
import scipy.ndimage
from comparing import TYPES, run_python

import breakeven as be

MODES = ["reflect", "mirror", "nearest", "wrap", "constant", "grid-wrap", "grid-constant"]
PLACEMENTS = ["cpu", "auto", *(pytest.param(it, marks=pytest.mark.gpu) for it in ("gpu", "both"))]
CASES = 150


class Draw:
    """The arguments of one case."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        lengths = [1, 2, 3, 5, 9, 17, 33, 64, 70, 131]
        self.axes = self.one_of(1, 2, 2, 3, 3, 3)
        self.shape = tuple(self.one_of(*lengths) for _ in range(self.axes))
        while np.prod(self.shape) > 60_000:
            self.shape = tuple(self.one_of(*lengths) for _ in range(self.axes))

    def widen(self):
        """On an image of one axis, SciPy's ranks ignore a footprint's gaps and `output`."""
        self.shape = (1,) * (self.axes == 1) + self.shape
        self.axes = len(self.shape)

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def each(self, *choices):
        return [self.one_of(*choices) for _ in range(self.axes)]

    def laid(self, array):
        """The same values, which may lie transposed or reversed."""
        return self.one_of(array, array, np.asfortranarray(array), array[::-1].copy()[::-1])

    def image(self, types=TYPES[1:]):
        dtype = np.dtype(self.one_of(*types))
        values = self.random.uniform(0 if dtype.kind in "ub" else -100, 100, self.shape)
        # Where it is flat, truncation shows the last bit of a sum.
        values[: self.shape[0] // 2] = self.one_of(values[: self.shape[0] // 2], 77)
        return self.laid((values > 50) if dtype.kind == "b" else values.astype(dtype))

    def mask(self):
        noise = scipy.ndimage.gaussian_filter(self.random.random(self.shape), self.one_of(0, 0, 1))
        mask = noise > np.quantile(noise, self.one_of(0.02, 0.3, 0.5, 0.7, 0.95))
        return self.laid(mask.astype(self.one_of(bool, bool, np.uint8, np.float32)))

    def footprint(self, *lengths):
        members = self.random.random(self.each(*lengths)) < self.one_of(0.5, 0.9, 1)
        members.flat[0] = True
        return members

    def origin(self, shape):
        shifts = [int(self.random.integers(-(len // 2), (len + 1) // 2)) for len in shape]
        return self.one_of(0, shifts)

    def border(self):
        output = self.one_of(None, None, np.float32, np.float64)
        return {"mode": self.one_of(*MODES), "cval": self.one_of(0, 1), "output": output}


def gaussian(draw):
    image = draw.image()
    order = draw.each(0, 1, 2) if image.dtype.kind == "f" and draw.one_of(0, 1) else 0
    sigma = draw.each(0, 0.6, 1, 2, 3.3, 14)
    return "gaussian_filter", (image, sigma, order), draw.border() | {"mode": draw.each(*MODES)}


def along_one_axis(draw):
    weights = draw.random.integers(-3, 4, draw.one_of(1, 2, 3, 8, 9, 120)) / draw.one_of(1, 4)
    weights = draw.one_of(weights, weights + weights[::-1], weights - weights[::-1])
    origin = np.ravel(draw.origin(weights.shape))[0]
    options = draw.border() | {"axis": draw.one_of(*range(-1, draw.axes)), "origin": origin}
    return draw.one_of("correlate1d", "convolve1d"), (draw.image(SIGNED), weights), options


def boxes(draw):
    name = draw.one_of("uniform_filter", "minimum_filter", "maximum_filter")
    size = draw.each(1, 2, 3, 4, 11, 100)
    options = draw.border() | {"origin": draw.origin(size)}
    return name, (draw.image(TYPES[name == "uniform_filter" :]), size), options


def short_of(draw, footprint):
    """SciPy's own reflection goes astray from four lengths beyond the edge."""
    return footprint[tuple(slice(3 * len) for len in draw.shape)]


def weighted(draw):
    members = short_of(draw, draw.footprint(1, 2, 3, 4, 7))
    weights = members * draw.random.integers(-3, 6, members.shape) / draw.one_of(1, 8, 10)
    options = draw.border() | {"origin": draw.origin(weights.shape)}
    return draw.one_of("correlate", "convolve"), (draw.image(SIGNED), weights), options


def ranked(draw):
    draw.widen()
    footprint = short_of(draw, draw.footprint(1, 2, 3, 5))
    options = draw.border() | {"footprint": footprint, "origin": draw.origin(footprint.shape)}
    name = draw.one_of("median_filter", "minimum_filter", "maximum_filter", "percentile_filter")
    return name, (draw.image(TYPES), *[30] * (name == "percentile_filter")), options


def small_medians(draw):
    draw.widen()
    size = draw.one_of([3, 3, 3], [1, 3, 3])[-draw.axes :]
    return "median_filter", (draw.image(TYPES), size), draw.border()


def morphology(draw):
    structure = draw.one_of(None, draw.footprint(1, 2, 3, 5), draw.footprint(1, 3))
    if draw.one_of(*range(8)) == 0:
        structure = draw.random.random([1] * (draw.axes - 1) + [150]) < draw.one_of(0.05, 1)
    options = {
        "iterations": draw.one_of(1, 1, 2, 3, *[0] * (structure is None)),
        "mask": draw.one_of(None, None, draw.mask() != 0),
        "border_value": draw.one_of(0, 1),
        "origin": 0 if structure is None else draw.origin(structure.shape),
        "brute_force": True,
    }
    name = draw.one_of("erosion", "dilation", "opening", "closing")
    return f"binary_{name}", (draw.mask(), structure), options


def connectivity(draw):
    half = draw.random.random((3,) * draw.axes) < 0.3
    usual = scipy.ndimage.generate_binary_structure(draw.axes, draw.one_of(1, 2, 3))
    return draw.one_of(None, usual, usual, half | np.flip(half))


def labels(draw):
    return "label", (draw.mask(), connectivity(draw)), {"output": draw.one_of(None, np.int64)}


def holes(draw):
    structure = draw.one_of(connectivity(draw), connectivity(draw), draw.footprint(2, 3, 5))
    if structure is not None:
        structure[tuple(len // 2 for len in structure.shape)] = True
    return "binary_fill_holes", (draw.mask(), structure), {}


def distances(draw):
    sampling = draw.one_of(None, 0.7, draw.each(0.3, 1, 2.5))
    return "distance_transform_edt", (draw.mask(), sampling), {}


def statistics(draw):
    scale = draw.one_of(1, 1, 10**9)
    regions = draw.laid(draw.random.integers(-1, 9, draw.shape) * scale)
    present = np.unique(regions)
    index = draw.one_of(present, present[::-2], int(present[-1]), *[None] * int(present[-1] > 0))
    name = draw.one_of("sum", "mean", "variance", "standard_deviation", "minimum", "maximum")
    return name, (draw.image(), regions, index), {}


def zoomed(draw):
    options = draw.border() | {"order": draw.one_of(0, 1), "grid_mode": draw.one_of(False, True)}
    return "zoom", (draw.image(), draw.each(0.5, 0.7, 1, 1.3, 2)), options


def transformed(draw):
    matrix = np.eye(draw.axes) + draw.random.normal(0, 0.3, (draw.axes,) * 2)
    matrix = draw.one_of(matrix, np.round(matrix * 4) / 4, np.diag(np.diag(matrix)))
    arguments = draw.image(), matrix, draw.each(0, 0.5, -3.25, 1.1, -40), draw.each(1, 7, 40)
    return "affine_transform", arguments, draw.border() | {"order": draw.one_of(0, 1)}


#: What a negative sum becomes in an unsigned type is up to the C compiler.
SIGNED = [name for name in TYPES if name[0] in "if"]
FAMILIES = [
    *(gaussian, along_one_axis, boxes, weighted, ranked, small_medians, morphology),
    *(labels, holes, distances, statistics, zoomed, transformed),
]


def outcome(library, name, arguments, options):
    with warnings.catch_warnings(action="ignore"):
        results = getattr(library, name)(*arguments, **options)
    return [np.asarray(it) for it in (results if isinstance(results, tuple) else [results])]


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_cases_agree_with_scipy(family, placement):
    for seed in range(CASES):
        case = name, arguments, options = family(Draw(seed))
        about = f"seed {seed}: {name} of {arguments[0].dtype}{arguments[0].shape}, {options}"
        with be.strict(), be.on("cpu"):
            on_cpu = outcome(be.ndimage, *case)
        with be.strict(), be.on(placement):
            placed = outcome(be.ndimage, *case)
        for got, same, wanted in zip(placed, on_cpu, outcome(scipy.ndimage, *case), strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), about
            np.testing.assert_array_equal(got, same, about)
            if wanted.dtype.kind == "f":
                error = 2e-6 if np.float32 in (wanted.dtype, arguments[0].dtype) else 1e-12
                scale = np.abs(wanted).max(initial=100)
                np.testing.assert_allclose(got, wanted, 0, error * scale, err_msg=about)
            else:
                np.testing.assert_array_equal(got, wanted, about)


def test_an_output_array_is_filled_and_may_be_the_input():
    image = np.arange(30.0).reshape(5, 6) ** 2
    wanted = scipy.ndimage.gaussian_filter(image, 1)
    assert be.ndimage.gaussian_filter(image, 1, output=image) is image
    np.testing.assert_allclose(image, wanted)
    numbers = np.zeros(5, np.uint8)
    assert be.ndimage.label([1, 0, 1, 1, 0], output=numbers) == 2
    assert numbers.tolist() == [1, 0, 2, 2, 0]


def test_a_filter_that_changes_nothing_gives_a_copy():
    image = be.ones((3, 3))
    be.ndimage.gaussian_filter(image, 0)[0] = 5
    be.ndimage.median_filter(image, 1)[0] = 5
    assert image.sum() == 9


def test_a_rank_of_floats_wraps_into_an_integer():
    image = np.array([[-5.0, -5, 300, 300]] * 3)
    assert be.ndimage.median_filter(image, 3, output="u1")[1].tolist() == [251, 251, 44, 44]


def test_any_byte_but_zero_is_true():
    mask = np.tile(np.array([255, 0, 2, 128], np.uint8), 400_000).view(bool)
    assert be.ndimage.label(mask)[1] == 400_001


def test_nan_is_the_greatest_and_no_background_is_infinitely_far():
    image = np.array([[1, np.nan, 3, -np.nan, -np.inf]])
    np.testing.assert_array_equal(be.ndimage.median_filter(image, 3), [[1, 3, np.nan, 3, -np.inf]])
    assert be.ndimage.minimum_filter(image, 3).tolist() == [[1, 1, 3, -np.inf, -np.inf]]
    assert be.ndimage.distance_transform_edt(np.ones((2, 2))).tolist() == [[np.inf] * 2] * 2


def test_absent_labels_and_empty_images():
    values, regions = np.array([5, 7, 9]), np.array([1, 1, 3])
    assert be.ndimage.maximum(values, regions, [3, 2, 1]).tolist() == [9, 0, 7]
    np.testing.assert_array_equal(be.ndimage.mean(values, regions, [2, 1]), [np.nan, 6])
    empty = np.zeros((0, 4))
    for name in ("binary_closing", "binary_fill_holes", "distance_transform_edt"):
        assert getattr(be.ndimage, name)(empty).shape == (0, 4)
    assert be.ndimage.median_filter(empty, 3).shape == be.ndimage.label(empty)[0].shape == (0, 4)


def test_the_rest_runs_on_scipy_and_wrong_arguments_raise_its_exceptions():
    image = np.arange(16.0).reshape(4, 4)
    np.testing.assert_array_equal(be.ndimage.zoom(image, 2), scipy.ndimage.zoom(image, 2))
    np.testing.assert_array_equal(be.ndimage.sobel(be.asarray(image)), scipy.ndimage.sobel(image))
    with be.strict(), pytest.raises(be.FallbackError, match="order=3"):
        be.ndimage.zoom(image, 2)
    with pytest.raises(RuntimeError, match="mode"):
        be.ndimage.gaussian_filter(image, 1, mode="bounce")
    with pytest.raises(ValueError, match="origin"):
        be.ndimage.correlate(image, np.ones((3, 3)), origin=2)


def test_without_scipy_the_message_names_what_is_missing():
    source = """
        import sys
        sys.modules["scipy"] = sys.modules["scipy.ndimage"] = None
        print(be.ndimage.zoom(np.ones(2), 2, order=1))
        for options in ({}, {"order": 1, "mode": "bounce"}):
            try:
                be.ndimage.zoom(np.ones(2), 2, **options)
            except (NotImplementedError, ValueError) as error:
                print(error)
    """
    assert run_python(source).splitlines() == [
        "[1. 1. 1. 1.]",
        "zoom needs SciPy for order=3; it has 0 and 1",
        'there is no border mode "bounce"',
    ]
