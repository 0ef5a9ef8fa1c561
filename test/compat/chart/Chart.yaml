apiVersion: v2
name: shop
description: One workload of each kind that Helm waits for, and a hook.
version: 1.0.0
