"""The order in which a shard's replicas are asked."""

from olap.cluster.cluster import Cluster
from olap.cluster.topology import Host


def test_a_replica_on_this_machine_comes_first_unless_it_is_silent(monkeypatch):
    places = {"a": ("elsewhere", 0), "b": ("127.0.0.1", 10), "c": ("127.0.0.1", 0)}
    workers = {
        replica: {"host": host, "silence": silence, "local_directory": ""}
        for replica, (host, silence) in places.items()
    }
    cluster = Cluster(None)
    cluster._known = {(each, ""): Host(each, each, 0, 1, each, "") for each in places}
    monkeypatch.setattr(cluster, "_workers", lambda: workers)
    assert [host.replica for host in cluster.replicas(0)] == ["c", "a", "b"]
