import copy

import pytest

from pipecert.reference_impl.labels import MergedNamesWarning, build_label_space
from pipecert.reference_impl.merging import merge_coco
from pipecert.reference_impl.weights import compute_repeat_factors
from tests.coco_files.samples import meaning, pets


def space_of(*sources, **options):
    listed = [[{"id": id_, "name": name} for id_, name in source.items()] for source in sources]
    return build_label_space(listed, **options)


def test_one_id_is_two_classes_by_name_and_one_by_id():
    assert space_of({1: "cat"}, {1: "dog"}).to_label == [{1: 0}, {1: 1}]
    by_id = space_of({1: "cat"}, {1: "dog"}, merge_key="id")
    assert (by_id.names, by_id.merged_names) == (["cat"], {"cat": ["cat", "dog"]})


def test_a_map_applies_once_after_the_whitelist():
    maps, whitelists = [{"a": "b", "b": "c", "c": "a", "z": "y"}], [["a", "b", "x"]]
    space = space_of({1: "a", 2: "b", 3: "c"}, category_maps=maps, whitelists=whitelists)
    assert (space.names, space.to_label) == (["b", "c"], [{1: 0, 2: 1}])
    assert space.unmatched == [["x", "z"]]


def test_a_target_may_be_in_another_source_or_new():
    maps = [None, {225: 1, 226: "pet"}]
    space = space_of({1: "person"}, {225: "cat", 226: "dog"}, merge_key="id", category_maps=maps)
    assert space.names == ["person", "pet"]
    assert [space.source_ids(0), space.source_ids(1)] == [[1, None], [225, 226]]


def test_the_way_back_prefers_the_class_that_was_not_mapped():
    assert space_of({1: "kitten", 2: "cat"}, category_maps=[{"kitten": "cat"}]).source_ids(0) == [2]


def test_a_merged_class_is_negative_only_where_all_its_parts_are():
    space = space_of({1: "a", 2: "b", 3: "c", 4: "d"}, category_maps=[{"b": "a"}], keep=["c", "a"])
    assert space.relabel_list(0, "neg_category_ids", [1, 3, 4]) == [1]
    assert space.relabel_list(0, "neg_category_ids", [1, 2]) == [2]
    assert space.relabel_list(0, "not_exhaustive_category_ids", [2, 4]) == [2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge_key": "nmae"}, "Did you mean 'name'"),
        ({"whitelists": []}, "one entry per dataset"),
        ({"category_maps": {"a": "b"}}, "must be a list"),
        ({"keep": "a"}, "not the string"),
        ({"merge_key": "id", "category_maps": [{1: 9}]}, "target 9"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        space_of({1: "a"}, **options)


def test_a_merge_shares_nothing_with_its_inputs_and_warns_of_merged_names():
    source = pets()
    before, merged = copy.deepcopy(source), merge_coco([source, source])
    assert meaning(merged) == meaning(source) + meaning(source)
    assert [a["id"] for a in merged["annotations"]] == list(range(1, 9))
    assert merged["class_lists"] == [["cat", "dog", "car"]] * 2
    merged["annotations"][0]["bbox"].clear()
    assert source == before
    with pytest.warns(MergedNamesWarning, match="into 'cat': 'cat', 'dog'"):
        merge_coco([source], category_maps=[{"dog": "cat"}])


def test_repeat_factors_of_records_in_each_scope():
    a, b = ([{"annotations": [{"category_id": c}]} for c in cs] for cs in ([0, 0, 0, 1], [1, 1]))
    own = compute_repeat_factors([a, b], 1, dataset_weights=[1, 2.5])
    assert [f / own[0] for f in own] == pytest.approx([1, 1, 1, 1.7321, 2.1651, 2.1651], abs=1e-4)
    assert compute_repeat_factors([a, b], 2, frequency_scope="pooled") == [2.0] * 6
    with pytest.raises(ValueError, match="not all 0"):
        compute_repeat_factors([a], 1, dataset_weights=[0])
