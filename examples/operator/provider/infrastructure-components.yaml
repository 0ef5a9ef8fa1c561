# The operator as a provider's release. It installs its own CRD when it starts.
apiVersion: v1
kind: Namespace
metadata:
  name: web-app-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web-app-operator
  namespace: web-app-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: web-app-operator
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [webapps.example.com]
    verbs: [get, create, patch]
  - apiGroups: [example.com]
    resources: [webapps, webapps/status]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: web-app-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: web-app-operator
subjects:
  - kind: ServiceAccount
    name: web-app-operator
    namespace: web-app-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-app-operator
  namespace: web-app-system
spec:
  replicas: ${WEB_APP_REPLICAS:=1}
  selector:
    matchLabels:
      app: web-app-operator
  template:
    metadata:
      labels:
        app: web-app-operator
    spec:
      serviceAccountName: web-app-operator
      containers:
        - name: manager
          image: ${WEB_APP_IMAGE}
          env:
            - name: HEALTH_HOST
              value: 0.0.0.0
          ports:
            - name: metrics
              containerPort: 8081
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
