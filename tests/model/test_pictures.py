"""Volumes, regions, contrast, and the order of labels."""

import itertools

import numpy as np
import pytest

import qpmaxsum as qm


def test_a_volume_joins_each_voxel_to_the_next_along_each_axis():
    stack = np.random.default_rng(0).normal(size=(2, 3, 4, 5))
    sample, voxels = qm.Sample.volume(stack), list(np.ndindex(2, 3, 4))
    found = {
        (*edge, kind.argmax())
        for edge, kind in zip(sample.edges, sample.edge_features, strict=True)
    }
    assert found == {
        (a, b, 2 - np.subtract(voxels[b], voxels[a]).argmax())
        for a, b in itertools.combinations(range(24), 2)
        if np.abs(np.subtract(voxels[b], voxels[a])).sum() == 1
    }
    assert np.array_equal(sample.features[voxels.index((1, 0, 2))], stack[1, 0, 2])
    y = [stack[..., 0] > 0]
    assert np.array_equal(
        qm.MaxSumSVM(10, constraint="supermodular").fit([sample], y).predict([sample]), y
    )


@pytest.mark.parametrize("shape", [(6, 7), (3, 4, 5)])
def test_regions_have_mean_features_and_edges_where_they_touch(shape):
    rng = np.random.default_rng(0)
    segments, pixels = 10 * rng.integers(-3, 30, shape), rng.normal(size=(*shape, 2))
    sample, numbers = qm.Sample.regions(pixels, segments), np.unique(segments)
    np.testing.assert_allclose(
        sample.features, [pixels[segments == k].mean(axis=0) for k in numbers]
    )
    touching = {
        frozenset([segments[a], segments[b]])
        for a, b in itertools.combinations(np.ndindex(shape), 2)
        if np.abs(np.subtract(a, b)).sum() == 1 and segments[a] != segments[b]
    }
    assert len(sample.edges) == len(touching)
    assert set(map(frozenset, numbers[sample.edges])) == touching
    assert np.array_equal(numbers[sample.segments], segments)
    assert np.array_equal(qm.Sample.regions(sample.features, segments).features, sample.features)


def test_a_region_takes_its_commonest_label_and_edges_lead_downward():
    segments = np.repeat([[7], [2], [5]], 5, axis=1)
    sample = qm.Sample.regions(np.eye(8)[segments], segments)
    assert sample.edges.tolist() == [[2, 0], [0, 1]]
    mask = np.array([list("aabba"), list("???cb"), list("c????")])
    mask[1, 2] = "c"
    svm = qm.MaxSumSVM(10, unlabelled="?").fit([sample], [mask])
    assert svm.predict([sample])[0][sample.segments][:, 0].tolist() == ["a", "c", "c"]


def test_contrast_sorts_the_edges_into_tables():
    image = np.repeat([[0, 0, 0, 200, 200]], 3, axis=0).astype(np.uint8)[:, ::-1]
    for sample in (
        qm.Sample.grid(image, contrast=True),
        qm.Sample.grid(0 * image, contrast=image / 9),
    ):
        across = np.diff(image.ravel()[sample.edges].astype(int))[:, 0] != 0
        is_down = np.diff(sample.edges)[:, 0] > 1
        assert np.array_equal(sample.edge_features, np.eye(8)[4 * is_down + 3 * across])
    assert qm.Sample.grid(0 * image, one_table=True, contrast=True).edge_features[:, 0].all()
    with pytest.raises(ValueError, match="contrast needs a picture of shape"):
        qm.Sample.grid(image, contrast=image.T)


def test_the_order_of_labels_is_found_from_which_ones_touch():
    images, codes = qm.datasets.make_landscapes(3, (12, 16))
    X, y = list(map(qm.Sample.grid, images)), np.array(["sky", "border", "ground"])[codes]
    found, by_name = (
        qm.MaxSumSVM(constraint="supermodular", labels=labels).fit(X, y)
        for labels in ("auto", None)
    )
    assert found.classes_.tolist() == ["ground", "border", "sky"]
    assert found.objective_ < by_name.lower_bound_
