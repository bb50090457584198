apiVersion: 1
providers:
  - name: slimguard
    type: file
    options:
      path: /etc/grafana/dashboards
