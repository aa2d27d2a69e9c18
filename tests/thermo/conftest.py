import pytest


@pytest.fixture(scope="module", autouse=True)
def fresh_tables(tmp_path_factory):
    """Tables come from the code under test, never from an earlier run's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LREJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
