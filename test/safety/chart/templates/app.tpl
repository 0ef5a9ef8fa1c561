{{- $settings := printf "settings-%s" (toString .Values.release | sha256sum | trunc 8) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $settings }}
  labels: { app.kubernetes.io/instance: {{ .Release.Name }} }
data:
  release: "{{ .Values.release }}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: { app.kubernetes.io/instance: {{ .Release.Name }} }
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: web:1
          envFrom:
            - configMapRef: { name: {{ $settings }} }
{{- if .Values.withService }}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  labels: { app.kubernetes.io/instance: {{ .Release.Name }} }
spec:
  selector: { app: web }
  ports: [{ port: 80 }]
{{- end }}
{{- /* One hook has a name for each release and goes when it is done; the other makes way for its namesake. */}}
{{- range $name, $policy := dict (printf "migrate-%v" .Values.release) "hook-succeeded" "warm-up" "before-hook-creation" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: {{ $policy }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - { name: main, image: "migrate:{{ $.Values.release }}" }
{{- end }}
