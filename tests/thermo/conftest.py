import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def fresh_tables(tmp_path_factory):
    """Tables come from the code under test, never from an earlier run's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LREJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """These tests spend their time compiling, not running."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
