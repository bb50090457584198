global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One address for each state folder. A second address of the same folder would count every call twice.
  - job_name: slimguard
    static_configs:
      - targets: [127.0.0.1:9464]
