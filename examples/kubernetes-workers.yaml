# Workers that take jobs from NATS. A pod with the default seccomp profile may not make user namespaces, so
# these use --isolation landlock. docs/isolation.md says what that lacks, and what a pod needs for the usual back end.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cordon-workers
spec:
  replicas: 4
  selector:
    matchLabels: {app: cordon-worker}
  template:
    metadata:
      labels: {app: cordon-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/cordon:1.0.0 # see Containerfile
          args: [worker, --nats, "tls://nats.example.com:4222", --nats-creds, /nats/user.creds, -j, "2", --isolation, landlock, --memory, 1G, --timeout, 60s]
          env:
            - {name: CORDON_STATE_DIR, value: /state/cordon}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: nats, mountPath: /nats, readOnly: true}
      volumes:
        - name: state
          emptyDir: {sizeLimit: 10Gi}
        - name: nats
          secret: {secretName: cordon-nats}
