# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: repeated crashes alert, and a single one does not
    interval: 1m
    input_series:
      - { series: 'slimguard_upstream_restarts_total{server="shaky"}', values: 0+1x20 }
      - { series: 'slimguard_upstream_restarts_total{server="steady"}', values: 0x10 1x10 }
    alert_rule_test:
      - alertname: SlimguardServerKeepsCrashing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, server: shaky }
            exp_annotations:
              summary: shaky keeps crashing. Run `slimguard doctor`.

  - name: timeouts alert once they last, and a tool's own errors do not
    interval: 1m
    input_series:
      - { series: 'slimguard_tool_calls_total{server="shaky",outcome="ok"}', values: 0+2x20 }
      - { series: 'slimguard_tool_calls_total{server="shaky",outcome="upstream_timeout"}', values: 0+1x20 }
      - { series: 'slimguard_tool_calls_total{server="steady",outcome="tool_error"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: SlimguardCallsFail, eval_time: 3m, exp_alerts: [] }
      - alertname: SlimguardCallsFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, server: shaky }
            exp_annotations:
              summary: Over a fifth of the calls to shaky get no result. Run `slimguard doctor`.

  - name: a loop alerts, and a burst does not
    interval: 1m
    input_series:
      - { series: 'slimguard_rate_limited_total{server="files",tool="loop"}', values: 0+5x20 }
      - { series: 'slimguard_rate_limited_total{server="files",tool="burst"}', values: 0x17 50x3 }
    alert_rule_test:
      - alertname: SlimguardToolIsRateLimited
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, server: files, tool: loop }
            exp_annotations:
              summary: files/loop keeps hitting its limit. An agent may be in a loop.

  - name: only the slow server alerts
    interval: 1m
    input_series:
      - { series: 'slimguard_tool_call_duration_seconds_bucket{server="slow",le="30"}', values: 0+5x20 }
      - { series: 'slimguard_tool_call_duration_seconds_bucket{server="slow",le="60"}', values: 0+10x20 }
      - { series: 'slimguard_tool_call_duration_seconds_bucket{server="slow",le="+Inf"}', values: 0+10x20 }
      - { series: 'slimguard_tool_call_duration_seconds_bucket{server="quick",le="30"}', values: 0+10x20 }
      - { series: 'slimguard_tool_call_duration_seconds_bucket{server="quick",le="+Inf"}', values: 0+10x20 }
    alert_rule_test:
      - alertname: SlimguardCallsAreSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: info, server: slow }
            exp_annotations:
              summary: Over one call in twenty to slow takes more than 30 s.

  - name: a net loss alerts once it is large
    interval: 1h
    input_series:
      - { series: 'slimguard_tokens_total{kind="result",stage="upstream"}', values: 0+10000x6 }
      - { series: 'slimguard_tokens_total{kind="result",stage="delivered"}', values: 0+20000x6 }
    alert_rule_test:
      - { alertname: SlimguardCostsTokens, eval_time: 2h, exp_alerts: [] }
      - alertname: SlimguardCostsTokens
        eval_time: 6h
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              summary: slimguard cost more tokens than it saved in the last six hours. See `slimguard status`.
