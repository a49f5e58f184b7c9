# Build the image with the export inside, push it, and put its name below. Then:
#   kubectl apply --filename serving/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: densenet
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: densenet}
  template:
    metadata:
      labels: {app: densenet}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: densenet
          image: registry.example.com/densenet:1
          # TensorFlow counts the node's cores, not the pod's. Keep this equal to the CPU request.
          args: [--tensorflow_session_parallelism=2]
          ports:
            - {name: rest, containerPort: 8501}
            - {name: grpc, containerPort: 8500}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            # For the GPU image, add nvidia.com/gpu: 1.
            limits: {memory: 6Gi}
          # The ports open only when the model is loaded and warm.
          startupProbe:
            httpGet: {path: /v1/models/densenet, port: rest}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            exec:
              command: [/usr/local/bin/healthcheck.sh]
            timeoutSeconds: 5
          # Over gRPC, whose threads stay free when REST requests pile up.
          livenessProbe:
            grpc: {port: 8500}
            timeoutSeconds: 5
          # TF Serving drops its requests on SIGTERM, so let the Services stop sending first.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "15"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: densenet
spec:
  selector: {app: densenet}
  ports:
    - {name: rest, port: 8501, targetPort: rest}
---
# Headless, because a gRPC client keeps one connection and must do its own balancing.
apiVersion: v1
kind: Service
metadata:
  name: densenet-grpc
spec:
  clusterIP: None
  selector: {app: densenet}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
---
# Whoever reaches the gRPC port can replace the model config, so only labelled pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: densenet
spec:
  podSelector:
    matchLabels: {app: densenet}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8501}]
    - ports: [{port: 8500}]
      from:
        - podSelector:
            matchLabels: {densenet-grpc-client: "true"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: densenet
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: densenet}
