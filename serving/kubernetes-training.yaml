# One training on two machines. Put your image and your volume claim below. Then:
#   kubectl apply --filename serving/kubernetes-training.yaml
#   kubectl logs --follow --selector batch.kubernetes.io/job-completion-index=0,app=densenet-train
apiVersion: batch/v1
kind: Job
metadata:
  name: densenet-train
spec:
  completionMode: Indexed
  # For more machines, raise both of these and add a host for each to TF_CONFIG.
  completions: 2
  parallelism: 2
  # When one worker dies the others stop too. All are then replaced, and go on from the checkpoint.
  backoffLimit: 12
  podFailurePolicy:
    rules:
      # A mistake in the data or the options, which another try would only repeat.
      - action: FailJob
        onExitCodes: {containerName: train, operator: In, values: [2]}
  template:
    metadata:
      labels: {app: densenet-train}
    spec:
      # With the Service below, this names the pods densenet-train-INDEX.densenet-train.
      subdomain: densenet-train
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: train
          # Any image in which `pip install ".[cuda]"` has been run. The serving image has no Python.
          image: registry.example.com/densenet-train:1
          command: [densenet-keras, train, /data/photos, --out, /data/runs/photos, --resume]
          env:
            # Kubernetes adds its own JOB_COMPLETION_INDEX last, too late for $(...) to expand it.
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["densenet-train-0.densenet-train:12345",
                                        "densenet-train-1.densenet-train:12345"]},
                 "task": {"type": "worker", "index": $(INDEX)}}
            # For the downloaded weights.
            - {name: HOME, value: /tmp}
          ports:
            - {name: workers, containerPort: 12345}
          resources:
            requests: {cpu: "8", memory: 16Gi}
            # Leave the GPU out to train on CPUs.
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        # Every worker reads the photos from it, so it needs the access mode ReadWriteMany.
        - name: data
          persistentVolumeClaim: {claimName: densenet-data}
        - {name: tmp, emptyDir: {}}
        # NCCL needs more than a container's default of 64 MB.
        - {name: shared-memory, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: densenet-train
spec:
  clusterIP: None
  # The workers look for one another as soon as they start.
  publishNotReadyAddresses: true
  selector: {app: densenet-train}
  ports:
    - {name: workers, port: 12345, targetPort: workers}
---
# Whoever reaches a worker's port can run any graph on it, so only the other workers may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: densenet-train
spec:
  podSelector:
    matchLabels: {app: densenet-train}
  policyTypes: [Ingress]
  ingress:
    # On any port, since NCCL picks its own.
    - from:
        - podSelector:
            matchLabels: {app: densenet-train}
