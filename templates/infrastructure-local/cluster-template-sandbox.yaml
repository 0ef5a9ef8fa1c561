# A real control plane with simulated nodes, for a sandbox from "fleetkeel up".
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  infrastructureRef:
    apiGroup: infrastructure.fleetkeel.io
    kind: LocalCluster
    name: '${CLUSTER_NAME}'
  controlPlaneRef:
    apiGroup: controlplane.fleetkeel.io
    kind: LocalControlPlane
    name: '${CLUSTER_NAME}-control-plane'
---
apiVersion: infrastructure.fleetkeel.io/v1alpha1
kind: LocalCluster
metadata:
  name: '${CLUSTER_NAME}'
spec:
  flavor: sandbox
---
apiVersion: controlplane.fleetkeel.io/v1alpha1
kind: LocalControlPlane
metadata:
  name: '${CLUSTER_NAME}-control-plane'
spec:
  version: '${KUBERNETES_VERSION:=v1.34.3}'
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
---
apiVersion: infrastructure.fleetkeel.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: '${CLUSTER_NAME}-md-0'
spec:
  template:
    spec: {}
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
        dataSecretName: ''
      infrastructureRef:
        apiGroup: infrastructure.fleetkeel.io
        kind: LocalMachineTemplate
        name: '${CLUSTER_NAME}-md-0'
