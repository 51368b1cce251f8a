import pickle

import pytest

from fewterms._common.settings import SettingError, check_choice, check_count

FLAGS = {"always_include": "--always-include", "max_features": "--max-features"}


def test_an_error_renames_its_settings_and_nothing_else():
    error = SettingError("{always_include} keeps {!r}, but {seed} is {:,}.", "{max_features}", 2000)
    for copy in (error, pickle.loads(pickle.dumps(error))):
        assert copy.args == ("always_include keeps '{max_features}', but seed is 2,000.",)
        assert copy.renamed(FLAGS) == "--always-include keeps '{max_features}', but seed is 2,000."


def test_a_refused_value_need_not_survive_pickling():
    with pytest.raises(SettingError) as caught:
        check_choice("max_features", lambda: 0, ["{a}"])
    message = pickle.loads(pickle.dumps(caught.value)).renamed(FLAGS)
    assert message.startswith("--max-features must be one of '{a}', not <function")


def test_a_part_of_a_setting_keeps_its_name():
    with pytest.raises(
        ValueError, match=r"^depth\[0\] must be a whole number of at least 1, not 0"
    ):
        check_count("depth[0]", 0)
