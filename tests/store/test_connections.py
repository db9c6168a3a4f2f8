"""What we count on in Celery and fsspec."""

import ssl

import fsspec
import pytest

import sepset
from sepset_store.blobs import Blobs
from sepset_store.store import Store
from sepset_store.wakeups import QUEUE, celery_app, wake


def test_celery_goes_to_our_redis_alone_and_verifies_it(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    app = celery_app("rediss://127.0.0.1:1/0")
    for unopened in (app.connection_for_read(), app.connection_for_write()):
        assert (unopened.port, unopened.ssl) == (1, {"ssl_cert_reqs": ssl.CERT_REQUIRED})


def test_celery_uses_the_ledgers_database_and_other_options_are_refused(redis_url, tmp_path):
    store = Store(f"{redis_url}?db=3", str(tmp_path), create=True)
    wake(store.celery)
    assert store.redis.llen(QUEUE) == 1
    with pytest.raises(sepset.InvalidInputError, match="socket_timeout"):
        celery_app("redis://127.0.0.1:1/0?socket_timeout=5")


class Vanishing(fsspec.AbstractFileSystem):
    """An object store that goes away once a file is open."""

    def info(self, path):
        return {"size": 10}

    def cat_file(self, path, **span):
        raise RuntimeError("connection lost")


def test_a_store_that_goes_away_in_mid_read_is_unavailable():
    fsspec.register_implementation("vanishing", Vanishing)
    with Blobs("vanishing://blobs").open("blob") as file:
        for read in (file.read, lambda: file.readinto(bytearray(4))):
            with pytest.raises(sepset.UnavailableError, match="connection lost"):
                read()


def test_a_missing_bucket_or_folder_is_unavailable(s3, monkeypatch, tmp_path):
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    for location in ("s3://absent/blobs", str(tmp_path / "absent")):
        with pytest.raises(sepset.UnavailableError, match="blob store"), Blobs(location).create("b") as file:
            file.write(b"content")
