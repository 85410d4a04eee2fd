{{- if .Values.prometheusRule.enabled }}
{{- $fullname := include "certcanon.fullname" . }}
{{- $for := .Values.prometheusRule.for }}
{{- $stale := int .Values.prometheusRule.staleAfterSeconds -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "certcanon.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: certcanon
      rules:
        {{- if eq .Values.mode "deployment" }}
        {{- /* A ServiceMonitor names the job after the Service. `max` takes the replica that knows the latest. */}}
        {{- $ours := printf "{namespace=%q, job=%q}" .Release.Namespace $fullname }}
        {{- $problem := printf "certcanon_problem{namespace=%q, job=%q" .Release.Namespace $fullname }}
        {{- $notAfter := printf "by (namespace, job, sync, secret) (certcanon_certificate_not_after_timestamp_seconds%s)" $ours }}
        {{- /* A replica that cannot read a store goes by the certificate that it last saw, which another may have seen renewed. */}}
        {{- $unlessRenewed := printf "unless (max %s > min %s)" $notAfter $notAfter }}
        - alert: CertcanonCertificateExpired
          expr: |
            (max by (namespace, job, sync, secret) ({{ $problem }}, code="expired", outage="true"}) {{ $unlessRenewed }})
            or max {{ $notAfter }} < time()
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: {{ `A certificate in {{ $labels.secret }} has expired. Renew the source of sync {{ $labels.sync }}.` | quote }}
        - alert: CertcanonCertificateUnsafe
          expr: max by (namespace, job, sync, secret, code) ({{ $problem }}, code=~"revoked|key_denied|key_mismatch", outage="true"})
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: {{ `{{ $labels.secret }} must be replaced ({{ $labels.code }}). Deliver a sound certificate and key to the source of sync {{ $labels.sync }}.` | quote }}
        - alert: CertcanonCertificateExpiring
          expr: max by (namespace, job, sync, secret) ({{ $problem }}, code="expiring"}) {{ $unlessRenewed }}
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `A certificate in {{ $labels.secret }} is expiring. Renew the source of sync {{ $labels.sync }}.` | quote }}
        - alert: CertcanonDestinationRefused
          expr: max by (namespace, job, sync, secret, outcome, code) (certcanon_destination_blocked{{ $ours }}) == 1
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `{{ $labels.secret }}: {{ $labels.outcome }} with {{ $labels.code }}. The log says what to do.` | quote }}
        # The next pass is clean, so no problem lasts. A delivery that is only early is accepted later, and is no fault.
        - alert: CertcanonWriteUndone
          expr: |
            time() - max by (namespace, job, sync, secret, code) (max_over_time(
              certcanon_last_undo_timestamp_seconds{{ trimSuffix "}" $ours }}, code!~"not_yet_valid|not_yet_trusted|ca_in_use"}[1h]
            )) < 3600
          labels: { severity: warning }
          annotations:
            summary: {{ `A job's write to {{ $labels.secret }} was refused as {{ $labels.code }}, and undone. Fix that job.` | quote }}
        - alert: CertcanonNoRecentSuccess
          expr: time() - max by (namespace, job, sync) (certcanon_sync_last_success_timestamp_seconds{{ $ours }}) > {{ $stale }}
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `Sync {{ $labels.sync }} has not succeeded lately, so a renewal may not arrive.` | quote }}
        # Replicas can reach different servers behind one name, so a problem at any one counts. It is critical where
        # clients fail: the endpoint is unreachable, lacks its chain, or presents a certificate that has expired.
        {{- range $severity, $outage := dict "critical" "true" "warning" "false" }}
        - alert: CertcanonNotServed
          expr: max by (namespace, job, sync, address) ({{ $problem }}, code="not_served", outage="{{ $outage }}"})
          for: {{ $for }}
          labels: { severity: {{ $severity }} }
          annotations:
            summary: {{ `{{ $labels.address }} does not serve the certificate of sync {{ $labels.sync }}. Run certcanon verify.` | quote }}
        {{- end }}
        - alert: CertcanonDeliveryOwed
          expr: max by (namespace, job, sync, receiver) ({{ $problem }}, code="delivery_owed"})
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `The notification or reload {{ $labels.receiver }} keeps failing for sync {{ $labels.sync }}. Run certcanon status.` | quote }}
        # Every other problem, such as an orphan or a paused sync.
        - alert: CertcanonProblem
          expr: |
            max by (namespace, job, sync, secret, code) ({{ $problem }}, outage="false", code!~"expiring|not_served|delivery_owed"})
            unless on (namespace, job, sync, secret, code) certcanon_destination_blocked{{ $ours }}
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `Sync {{ $labels.sync }} has the problem {{ $labels.code }}. Run certcanon status for its fix.` | quote }}
        - alert: CertcanonReloadFailed
          expr: min by (namespace, job) (certcanon_last_reload_successful{{ $ours }}) == 0
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: certcanon runs on an older config, and may not start with the new one. See reload_failed in its log.
        - alert: CertcanonDown
          expr: absent(certcanon_last_pass_timestamp_seconds{{ $ours }})
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: No certcanon pod is being scraped, so its other alerts cannot fire.
        {{- else }}
        {{- $ours := printf "{namespace=%q, cronjob=%q}" .Release.Namespace $fullname }}
        # A Job serves no metrics, but a refusal fails it, which kube-state-metrics sees.
        - alert: CertcanonNoRecentSuccess
          expr: |
            time() - max by (namespace, cronjob) (
              kube_cronjob_status_last_successful_time{{ $ours }} or kube_cronjob_created{{ $ours }}
            ) > {{ $stale }}
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `CronJob {{ $labels.cronjob }} has not succeeded lately. The last Job's log says why.` | quote }}
        {{- end }}
{{- end }}
