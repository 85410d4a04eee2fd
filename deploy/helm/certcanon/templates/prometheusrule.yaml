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
        {{- $notAfter := printf "max by (namespace, job, sync, secret) (certcanon_certificate_not_after_timestamp_seconds%s)" $ours }}
        {{- $notBefore := replace "not_after" "not_before" $notAfter }}
        # The last fifth of its life, at most 30 days: the rule of the `expiring` log line.
        - alert: CertcanonCertificateExpiring
          expr: |
            {{ $notAfter }} - time()
            < clamp_max((
              {{ $notAfter }}
              - {{ $notBefore }}
            ) / 5, 30 * 86400)
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `The certificate in {{ $labels.secret }} is expiring. Renew the source of sync {{ $labels.sync }}.` | quote }}
        - alert: CertcanonDestinationRefused
          expr: max by (namespace, job, sync, secret, outcome, code) (certcanon_destination_blocked{{ $ours }}) == 1
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `{{ $labels.secret }}: {{ $labels.outcome }} with {{ $labels.code }}. The log says what to do.` | quote }}
        - alert: CertcanonNoRecentSuccess
          expr: time() - max by (namespace, job, sync) (certcanon_sync_last_success_timestamp_seconds{{ $ours }}) > {{ $stale }}
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `Sync {{ $labels.sync }} has not succeeded lately, so a renewal may not arrive.` | quote }}
        # Replicas can reach different servers behind one name, so the word of any one counts.
        - alert: CertcanonNotServed
          expr: max by (namespace, job, sync, address) (certcanon_endpoint_not_served{{ $ours }}) == 1
          for: {{ $for }}
          labels: { severity: warning }
          annotations:
            summary: {{ `{{ $labels.address }} does not serve the certificate of sync {{ $labels.sync }}. Run certcanon verify.` | quote }}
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
