apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: nginx:1.29
  replicas: 2
