apiVersion: v1
kind: ServiceAccount
metadata:
  name: network
  namespace: kube-system
