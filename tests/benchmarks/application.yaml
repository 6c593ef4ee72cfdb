apiVersion: v1
kind: ServiceAccount
metadata:
  name: NAME
  labels:
    app: NAME
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  labels:
    app: NAME
data:
  LOG_LEVEL: info
  UPSTREAM: http://NAME.example:8080
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
  labels:
    app: NAME
spec:
  selector:
    app: NAME
  ports:
  - name: http
    port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  labels:
    app: NAME
spec:
  replicas: 2
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      serviceAccountName: NAME
      containers:
      - name: app
        image: lab.invalid/IMAGE
        ports:
        - containerPort: 8080
        envFrom:
        - configMapRef:
            name: NAME
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
