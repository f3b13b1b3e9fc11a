"""Runs a Ray cluster of two nodes until it is killed. Prints its address, and the second node's process."""

import signal

from ray.cluster_utils import Cluster

cluster = Cluster()
node = {"num_cpus": 1, "object_store_memory": 400_000_000, "node_ip_address": "127.0.0.1"}
cluster.add_node(
    **node,
    include_dashboard=False,
    no_monitor=True,
    _system_config={"health_check_initial_delay_ms": 0, "health_check_period_ms": 300},
)
second = cluster.add_node(**node)
print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
signal.pause()
