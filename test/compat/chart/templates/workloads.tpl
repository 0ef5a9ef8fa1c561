{{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" }}
{{- $name := lower $kind }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
spec:
  {{- if ne $kind "DaemonSet" }}
  replicas: 2
  {{- end }}
  selector:
    matchLabels: { app: {{ $name }} }
  template:
    metadata:
      labels: { app: {{ $name }} }
    spec:
      containers:
        - { name: main, image: "shop:{{ get $.Values $name }}" }
{{- end }}
{{- range $name := list "job" "hook" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  {{- if eq $name "hook" }}
  annotations:
    helm.sh/hook: pre-upgrade
  {{- end }}
spec:
  {{- if eq (toString (get $.Values $name)) "broken" }}
  activeDeadlineSeconds: 1
  {{- end }}
  template:
    spec:
      restartPolicy: Never
      containers:
        - { name: main, image: "shop:{{ get $.Values $name }}" }
{{- end }}
