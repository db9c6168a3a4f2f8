import pytest

from sepset_server.private_redis import private_redis
from sepset_store.store import Store


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    with private_redis(tmp_path_factory.mktemp("redis")) as (_, url):
        yield url


@pytest.fixture
def store(redis_url, tmp_path):
    opened = Store(redis_url, str(tmp_path / "blobs"), create=True)
    yield opened
    opened.redis.flushall()
