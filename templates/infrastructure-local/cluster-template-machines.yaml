# A kubeadm cluster on real machines, for a sandbox from "fleetkeel up --machines".
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  clusterNetwork:
    services:
      cidrBlocks: [10.96.0.0/16]
  infrastructureRef:
    apiGroup: infrastructure.fleetkeel.io
    kind: LocalCluster
    name: '${CLUSTER_NAME}'
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: '${CLUSTER_NAME}-control-plane'
---
apiVersion: infrastructure.fleetkeel.io/v1alpha1
kind: LocalCluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  flavor: machines
---
apiVersion: infrastructure.fleetkeel.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: '${CLUSTER_NAME}'
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: '${CLUSTER_NAME}-control-plane'
  annotations:
    # Machines have no image of CoreDNS.
    controlplane.cluster.x-k8s.io/skip-coredns: ''
spec:
  version: '${KUBERNETES_VERSION:=v1.34.3}'
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.fleetkeel.io
        kind: LocalMachineTemplate
        name: '${CLUSTER_NAME}'
  kubeadmConfigSpec:
    clusterConfiguration:
      etcd:
        local:
          # On every machine, this tag names the etcd that the sandbox has.
          imageTag: local
          # All members share one host, and must not take a busy one for a lost leader.
          extraArgs:
            - { name: heartbeat-interval, value: '250' }
            - { name: election-timeout, value: '2500' }
      apiServer:
        extraArgs:
          # Streaming lists need watch progress, which etcd 3.4 lacks.
          - { name: feature-gates, value: WatchList=false }
    initConfiguration:
      # Preflight looks for systemd, and pulls images.
      skipPhases: [preflight, addon/coredns, show-join-command]
      patches:
        directory: /etc/kubernetes/patches
      nodeRegistration:
        name: '{{ ds.meta_data.local_hostname }}'
        # So that a cluster without workers runs pods.
        taints: []
    joinConfiguration:
      skipPhases: [preflight]
      patches:
        directory: /etc/kubernetes/patches
      nodeRegistration:
        name: '{{ ds.meta_data.local_hostname }}'
        taints: []
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: '${CLUSTER_NAME}-md-0'
spec:
  template:
    spec:
      joinConfiguration:
        skipPhases: [preflight]
        nodeRegistration:
          name: '{{ ds.meta_data.local_hostname }}'
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: '${CLUSTER_NAME}-md-0'
spec:
  clusterName: '${CLUSTER_NAME}'
  replicas: ${WORKER_MACHINE_COUNT}
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: '${CLUSTER_NAME}'
      pool: md-0
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: '${CLUSTER_NAME}'
        pool: md-0
    spec:
      clusterName: '${CLUSTER_NAME}'
      version: '${KUBERNETES_VERSION:=v1.34.3}'
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: '${CLUSTER_NAME}-md-0'
      infrastructureRef:
        apiGroup: infrastructure.fleetkeel.io
        kind: LocalMachineTemplate
        name: '${CLUSTER_NAME}'
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: '${CLUSTER_NAME}'
spec:
  clusterName: '${CLUSTER_NAME}'
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: '${CLUSTER_NAME}'
  checks:
    unhealthyNodeConditions:
      - { type: Ready, status: Unknown, timeoutSeconds: 30 }
      - { type: Ready, status: 'False', timeoutSeconds: 300 }
