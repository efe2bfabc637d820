"""Keep the replicas of a shard equal, through a log in ZooKeeper. See docs/replication.md."""
