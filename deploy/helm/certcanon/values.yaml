# cronjob: one pass on each tick. deployment: a daemon that also watches for changes, takes webhooks and serves metrics.
mode: cronjob

# A certcanon config: a map here, or a file with `--set-file config=certcanon.yaml`. RBAC is derived from it.
# With none, the chart runs self-check.yaml, which needs no permission and writes nothing outside its pod.
# With `notify` and no `outbox`, the outbox is a Secret of the release.
config:

# In cron syntax, for both modes. Empty takes the config's `schedule`, else every five minutes.
schedule: ""

# No image is published: build the Dockerfile, push it to your registry and name it here.
image:
  repository: certcanon
  # Empty takes the chart's appVersion.
  tag: ""
  # sha256:…, which overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Volumes to read certificates from, each mounted read-only at /var/drops/NAME.
drops: {}
#  vendor: { persistentVolumeClaim: { claimName: vendor-drop } }
#  shop: { secret: { secretName: shop-export } }

# Passwords and tokens as variables, for `env:VARIABLE` references. Both are as in a container's spec.
env: []
#  - name: PFX_PASSWORD
#    valueFrom: { secretKeyRef: { name: passwords, key: pfx } }
envFrom: []
#  - secretRef: { name: passwords }

# Names of Secrets to mount at /var/secrets/NAME. Unlike a variable, a file follows its Secret without a restart.
secretFiles: []

# Cloud credentials. Set one for each cloud that the config uses. EKS Pod Identity needs nothing here.
workloadIdentity:
  eks:
    roleArn: ""
  gke:
    # The e-mail address of a Google service account.
    serviceAccount: ""
  aks:
    clientId: ""
    tenantId: ""

serviceAccount:
  create: true
  # Empty takes the release's full name.
  name: ""
  annotations: {}
# Unset, the API token is mounted only for a Kubernetes store, the outbox, the lock or a Vault login.
automountServiceAccountToken:
# Roles for what the config names. Only a store with namespace "*" or a namespaceSelector gets a ClusterRole.
rbac:
  create: true

# --- mode: cronjob

# Over 1, each pass is an Indexed Job whose pods split the syncs.
shards: 1
cronjob:
  # A pass is stopped after this long, so that a stuck one cannot delay the next.
  activeDeadlineSeconds: 600
  startingDeadlineSeconds: 300
  timeZone: ""
  suspend: false
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3

# --- mode: deployment

# Over 1, replicas take turns to write by taking a Lease.
replicaCount: 1
service:
  type: ClusterIP
  port: 8080
  annotations: {}
# Exposes /hooks and nothing else.
ingress:
  enabled: false
  className: ""
  host: ""
  annotations: {}
  tls: []
  #  - { secretName: hooks-tls, hosts: [hooks.example.com] }
# --- Prometheus Operator

serviceMonitor:
  enabled: false
  interval: 60s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # How long a sync may go without success. Keep it above the gap between two ticks of the schedule.
  staleAfterSeconds: 3600
  # How long a condition lasts before it alerts.
  for: 15m

# --- The pod

# docs/contributing/performance.md has the measurements. No CPU limit: a pass is a short burst.
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 512Mi }
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
# Time for the writes in flight to finish.
terminationGracePeriodSeconds: 60
# For anything else: a file store to write to, a private CA.
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

nameOverride: ""
fullnameOverride: ""
