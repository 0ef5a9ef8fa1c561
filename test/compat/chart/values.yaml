# The tag of each workload's image. On a simulated node, "broken" fails to pull.
deployment: '1'
statefulset: '1'
daemonset: '1'
job: '1'
hook: '1'
