apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - { name: web, image: nginx }
---
apiVersion: v1
kind: Pod
metadata:
  name: debug
spec:
  containers:
    - name: shell
      image: busybox
      securityContext: { privileged: true }
