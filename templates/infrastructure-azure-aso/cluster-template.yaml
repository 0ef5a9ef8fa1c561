# An AKS cluster in a resource group of its own, with a pool for the system's pods and one for yours.
# Azure Service Operator signs in with the Secret that ASO_CREDENTIAL_SECRET_NAME names, in the cluster's namespace.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureASOManagedCluster
    name: ${CLUSTER_NAME}
  controlPlaneRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureASOManagedControlPlane
    name: ${CLUSTER_NAME}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureASOManagedCluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  resources:
    # Deleting the cluster deletes this group, with all that is in it.
    - apiVersion: resources.azure.com/v1api20200601
      kind: ResourceGroup
      metadata:
        name: ${CLUSTER_NAME}
        annotations:
          serviceoperator.azure.com/credential-from: ${ASO_CREDENTIAL_SECRET_NAME:=aso-credential}
      spec:
        azureName: fleetkeel-${NAMESPACE}-${CLUSTER_NAME}
        location: ${AZURE_LOCATION}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureASOManagedControlPlane
metadata:
  name: ${CLUSTER_NAME}
spec:
  version: ${KUBERNETES_VERSION}
  resources:
    - apiVersion: containerservice.azure.com/v1api20240901
      kind: ManagedCluster
      metadata:
        name: ${CLUSTER_NAME}
        annotations:
          serviceoperator.azure.com/credential-from: ${ASO_CREDENTIAL_SECRET_NAME:=aso-credential}
      spec:
        owner:
          name: ${CLUSTER_NAME}
        location: ${AZURE_LOCATION}
        dnsPrefix: ${CLUSTER_NAME}
        sku:
          name: Base
          tier: ${AKS_TIER:=Free}
        identity:
          type: SystemAssigned
        networkProfile:
          networkPlugin: azure
          networkPluginMode: overlay
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: ${CLUSTER_NAME}-system
spec:
  clusterName: ${CLUSTER_NAME}
  replicas: ${AKS_SYSTEM_MACHINE_COUNT:=1}
  template:
    spec:
      clusterName: ${CLUSTER_NAME}
      version: ${KUBERNETES_VERSION}
      bootstrap:
        dataSecretName: ''
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureASOManagedMachinePool
        name: ${CLUSTER_NAME}-system
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureASOManagedMachinePool
metadata:
  name: ${CLUSTER_NAME}-system
spec:
  resources:
    - apiVersion: containerservice.azure.com/v1api20240901
      kind: ManagedClustersAgentPool
      metadata:
        name: ${CLUSTER_NAME}-system
        annotations:
          serviceoperator.azure.com/credential-from: ${ASO_CREDENTIAL_SECRET_NAME:=aso-credential}
      spec:
        owner:
          name: ${CLUSTER_NAME}
        azureName: system
        mode: System
        type: VirtualMachineScaleSets
        vmSize: ${AZURE_NODE_MACHINE_TYPE:=Standard_D4s_v5}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: ${CLUSTER_NAME}-workers
spec:
  clusterName: ${CLUSTER_NAME}
  replicas: ${WORKER_MACHINE_COUNT}
  template:
    spec:
      clusterName: ${CLUSTER_NAME}
      version: ${KUBERNETES_VERSION}
      bootstrap:
        dataSecretName: ''
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureASOManagedMachinePool
        name: ${CLUSTER_NAME}-workers
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureASOManagedMachinePool
metadata:
  name: ${CLUSTER_NAME}-workers
spec:
  resources:
    - apiVersion: containerservice.azure.com/v1api20240901
      kind: ManagedClustersAgentPool
      metadata:
        name: ${CLUSTER_NAME}-workers
        annotations:
          serviceoperator.azure.com/credential-from: ${ASO_CREDENTIAL_SECRET_NAME:=aso-credential}
      spec:
        owner:
          name: ${CLUSTER_NAME}
        azureName: workers
        mode: User
        type: VirtualMachineScaleSets
        vmSize: ${AZURE_NODE_MACHINE_TYPE:=Standard_D4s_v5}
