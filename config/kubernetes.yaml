# pubhouse on GKE, scaled by the subscription's backlog. scaling.md says what to set up first.
# Give this account its roles through Workload Identity: a node's default scopes lack Pub/Sub.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pubhouse
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pubhouse
data:
  pubhouse.yaml: |
    inputSubscription: projects/my-project/subscriptions/events-clickhouse
    clickHouseUrl: https://clickhouse.example.com:8443
    clickHouseDatabase: default
    clickHouseTable: events
    clickHouseDeadLetterTable: dead_letters
    clickHouseUsername: pubhouse
    clickHousePasswordFile: /run/pubhouse/clickhouse-password
    maxBufferedBytes: 128MiB
    shutdownSeconds: 30
    logFormat: json
    metricsListen: 0.0.0.0:9464
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pubhouse
spec:
  selector:
    matchLabels: {app: pubhouse}
  template:
    metadata:
      # Where Prometheus copies a pod's labels, `job` gives the name that alerts.yaml expects.
      labels: {app: pubhouse, job: pubhouse}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
        prometheus.io/path: /metrics
    spec:
      serviceAccountName: pubhouse
      # shutdownSeconds, and time to nack or dead-letter what is not stored.
      terminationGracePeriodSeconds: 45
      containers:
        - name: pubhouse
          image: REGION-docker.pkg.dev/my-project/images/pubhouse:0.3.0
          ports:
            - {name: metrics, containerPort: 9464}
          # /healthz stays good through an outage, which a restart would not end.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # It fails while any pipeline is stalled or cannot start. That holds up a rollout, so that
          # wrong settings replace no pod that works. The pod still pulls, and is still scraped.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            # maxBufferedBytes, 48 MiB for the process, and room for the kernel's socket buffers.
            # Each further pipeline adds its own maxBufferedBytes, and 2 MiB.
            requests: {cpu: 100m, memory: 224Mi}
            limits: {memory: 224Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: settings, mountPath: /etc/pubhouse, readOnly: true}
            - {name: secrets, mountPath: /run/pubhouse, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: pubhouse}
        - name: secrets
          secret: {secretName: pubhouse}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pubhouse
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pubhouse}
  minReplicas: 1
  # An outage of ClickHouse makes a backlog too, so allow no more than the server can take.
  maxReplicas: 4
  metrics:
    - type: External
      external:
        metric:
          name: pubsub.googleapis.com|subscription|num_undelivered_messages
          selector:
            matchLabels:
              resource.labels.subscription_id: events-clickhouse
        # Messages in open batches count as backlog, so this is well above what an instance holds.
        target: {type: AverageValue, averageValue: "1000000"}

# These two collectors ignore the pod's annotations. Uncomment the object for the one that you use.

# GKE's Managed Service for Prometheus:
#---
#apiVersion: monitoring.googleapis.com/v1
#kind: PodMonitoring
#metadata:
#  name: pubhouse
#spec:
#  selector:
#    matchLabels: {app: pubhouse}
#  endpoints:
#    - {port: metrics, interval: 30s}

# Prometheus Operator. Add the labels that your Prometheus's podMonitorSelector asks for.
#---
#apiVersion: monitoring.coreos.com/v1
#kind: PodMonitor
#metadata:
#  name: pubhouse
#spec:
#  jobLabel: job
#  selector:
#    matchLabels: {app: pubhouse}
#  podMetricsEndpoints:
#    - {port: metrics, interval: 30s}
