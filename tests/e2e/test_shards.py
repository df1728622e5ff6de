"""Distributed tables whose shards are servers of their own."""

from support.subscription import numbered


def test_a_shard_that_is_down_delays_rows_and_loses_none(pubhouse, broker, cluster):
    cluster.create_distributed_table("id UInt64", "id")
    process = pubhouse.start(batchRowCount=100)
    cluster.shards[1].kill()
    broker.publish_all(numbered(100))
    process.wait_event("Connection refused|connection tries failed")
    cluster.shards[1].start()
    broker.wait_acked()
    assert cluster.front.ids() == list(range(100))
    assert [shard.count("events_local") for shard in cluster.shards] == [50, 50]
