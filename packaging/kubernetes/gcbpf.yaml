# gcbpf on every node. It uses no API server and no runtime socket. See docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: gcbpf
  labels:
    # The baseline level allows neither hostPID nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gcbpf
  namespace: gcbpf
  labels: {app.kubernetes.io/name: gcbpf}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gcbpf}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gcbpf}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9847"
        prometheus.io/path: /metrics
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: gcbpf
          # Push the image of `make image` to your registry, and name it here.
          image: localhost/gcbpf:0.3.0
          args: [serve, --all, --listen, "0.0.0.0:9847"]  # for IPv6, "[::]:9847"
          env:
            # A static pod's name ends with this.
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # For OTLP, which stays off until OTEL_EXPORTER_OTLP_ENDPOINT is set.
            - {name: OTEL_RESOURCE_ATTRIBUTES, value: host.name=$(NODE_NAME)}
          ports:
            - {name: metrics, containerPort: 9847}
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN  # BPF, perf events, fanotify and /proc/PID/map_files
                - SYS_PTRACE  # the mappings and counters of other processes
                - DAC_READ_SEARCH  # the files that they map
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The default profile and type let a container read no process outside it.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
          # Only the names in these are read.
          volumeMounts:
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: pods, hostPath: {path: /var/log/pods}}
        - {name: containers, hostPath: {path: /var/log/containers}}
