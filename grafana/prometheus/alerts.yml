# Nothing here fires on `up` or `slimguard_upstream_up`: a proxy ends with its host and a lazy server
# waits for its first call, so both are often 0 with nothing wrong.
groups:
  - name: slimguard
    rules:
      - alert: SlimguardServerKeepsCrashing
        expr: sum by (server) (increase(slimguard_upstream_restarts_total[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} keeps crashing. Run `slimguard doctor`."

      - alert: SlimguardCallsFail
        expr: >-
          sum by (server) (rate(slimguard_tool_calls_total{outcome=~"upstream_.*|protocol_error|login_required"}[10m]))
          / sum by (server) (rate(slimguard_tool_calls_total[10m])) > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Over a fifth of the calls to {{ $labels.server }} get no result. Run `slimguard doctor`."

      - alert: SlimguardToolIsRateLimited
        expr: sum by (server, tool) (increase(slimguard_rate_limited_total[5m])) > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }}/{{ $labels.tool }} keeps hitting its limit. An agent may be in a loop."

      - alert: SlimguardCallsAreSlow
        expr: histogram_quantile(0.95, sum by (server, le) (rate(slimguard_tool_call_duration_seconds_bucket[10m]))) > 30
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "Over one call in twenty to {{ $labels.server }} takes more than 30 s."

      - alert: SlimguardCostsTokens
        expr: >-
          sum(increase(slimguard_tokens_total{stage="delivered"}[6h]))
          - sum(increase(slimguard_tokens_total{stage="upstream"}[6h])) > 50000
        labels:
          severity: info
        annotations:
          summary: slimguard cost more tokens than it saved in the last six hours. See `slimguard status`.
