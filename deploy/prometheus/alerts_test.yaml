# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'turnout_requests_total{project="p",service="web",class="2xx"}', values: 0+540x20}
      - {series: 'turnout_requests_total{project="p",service="web",class="5xx"}', values: 0+60x20}
      - {series: 'turnout_requests_total{project="p",service="quiet",class="5xx"}', values: 0+1x20}
      - {series: 'turnout_endpoints{instance="a",project="p",service="web",state="healthy"}', values: 0x20}
      - {series: 'turnout_endpoints{instance="a",project="p",service="web",state="unhealthy"}', values: 2x20}
      - {series: 'turnout_endpoints{instance="a",project="p",service="empty",state="healthy"}', values: 0x20}
      - {series: 'turnout_certificate_expiry_timestamp_seconds{project="p",certificate="soon"}', values: 86400x90}
      - {series: 'turnout_certificate_expiry_timestamp_seconds{project="p",certificate="later"}', values: 8640000x90}
      - {series: 'turnout_certificate_expiry_timestamp_seconds{project="p",certificate="ordered"}', values: 0x90}
    alert_rule_test:
      - eval_time: 15m
        alertname: TurnoutErrorsHigh
        exp_alerts:
          - exp_labels: {severity: critical, project: p, service: web}
            exp_annotations: {summary: "10% of the requests for web fail. See `turnout logs --failures`."}
      - eval_time: 5m
        alertname: TurnoutNoHealthyEndpoint
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, project: p, service: web}
            exp_annotations: {summary: "No endpoint of web is healthy. `turnout status` has each one's last probe."}
      - eval_time: 80m
        alertname: TurnoutCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, project: p, certificate: soon}
            exp_annotations: {summary: Certificate soon has under 14 days left.}
