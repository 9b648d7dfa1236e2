import pytest

from paths import DATA
from planting import assert_caught, faults_of

SHOP = DATA / "shop"
FAULTS = faults_of(SHOP)


def test_the_untouched_shop_passes_in_full(folder):
    folder.copy(SHOP)
    assert folder.validate().all_passed


@pytest.mark.thorough
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_fails_the_right_check_and_is_explained(folder, name):
    assert_caught(folder, SHOP, FAULTS[name])
