apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: no-privileged-pods
spec:
  # Evaluated by the server itself, so nothing is downloaded.
  module: registry://ghcr.io/kubewarden/policies/cel-policy:latest
  mode: monitor
  mutating: false
  rules:
    - apiGroups: ['']
      apiVersions: [v1]
      resources: [pods, pods/ephemeralcontainers]
      operations: [CREATE, UPDATE]
  namespaceSelector:
    matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system] }
  settings:
    variables:
      - name: privileged
        expression: >
          (object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([]))
            .filter(c, c.?securityContext.?privileged.orValue(false))
    validations:
      - expression: size(variables.privileged) == 0
        messageExpression: "'privileged containers are not allowed: ' + variables.privileged.map(c, c.name).join(', ')"
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: admission-policies
spec:
  resourceSelectors:
    - { apiVersion: policies.kubewarden.io/v1, kind: ClusterAdmissionPolicy, name: no-privileged-pods }
  placement: {}
