# Reports what code could do in a locked-down pod. Read it with: kubectl logs job/cordon-probe
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cordon-probe
spec:
  podSelector:
    matchLabels: {app: cordon-probe}
  policyTypes: [Ingress, Egress]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cordon-probe
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 120
  template:
    metadata:
      labels: {app: cordon-probe}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: probe
          image: registry.example.com/cordon:1.0.0 # see Containerfile
          args: [probe, --json]
          resources:
            limits: {cpu: 500m, memory: 256Mi, ephemeral-storage: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
