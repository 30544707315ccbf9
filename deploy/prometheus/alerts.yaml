# Alert rules for Turnout's /metrics. The scrape job must be named turnout.
groups:
  - name: turnout
    rules:
      - alert: TurnoutNodeDown
        expr: up{job="turnout"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped. Check the process, and the token that Prometheus holds."
      - alert: TurnoutRuleNotServing
        expr: turnout_rule_serving == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Rule {{ $labels.rule }} takes no traffic on {{ $labels.instance }}. `turnout status` says why."
      - alert: TurnoutNoHealthyEndpoint
        expr: |
          sum by (instance, project, service) (turnout_endpoints{state="healthy"}) == 0
          and sum by (instance, project, service) (turnout_endpoints) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No endpoint of {{ $labels.service }} is healthy. `turnout status` has each one's last probe."
      - alert: TurnoutEndpointsUnhealthy
        expr: |
          sum by (project, service) (turnout_endpoints{state!="healthy"}) / sum by (project, service) (turnout_endpoints) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the endpoints of {{ $labels.service }} are unhealthy or ejected."
      - alert: TurnoutErrorsHigh
        expr: |
          sum by (project, service) (rate(turnout_requests_total{class="5xx"}[5m]))
            / (sum by (project, service) (rate(turnout_requests_total[5m])) > 1) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.service }} fail. See `turnout logs --failures`."
      - alert: TurnoutGroupFull
        expr: max by (project, service, group, zone) (turnout_group_fullness_ratio) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} of {{ $labels.service }} is at its capacity, so more traffic goes elsewhere or overloads it."
      - alert: TurnoutPacketsDropped
        expr: sum by (instance, project, rule, reason) (rate(turnout_dropped_packets_total{reason!~"no_rule|not_admitted|malformed"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Passthrough drops packets on {{ $labels.instance }}: {{ $labels.reason }}."
      - alert: TurnoutCertificateExpiring
        expr: min by (project, certificate) (turnout_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Certificate {{ $labels.certificate }} has under 14 days left."
      - alert: TurnoutNodeStale
        expr: turnout_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost etcd. It serves what it has, and takes no change."
      - alert: TurnoutNodeShedding
        expr: turnout_shedding == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new work for want of memory or descriptors."
      - alert: TurnoutBGPSessionDown
        expr: turnout_bgp_session_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no BGP session with {{ $labels.peer }}."
      - alert: TurnoutLogLinesDropped
        expr: rate(turnout_log_lines_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The traffic log of {{ $labels.instance }} loses lines. Give it a faster sink, or lower the sample rates."
