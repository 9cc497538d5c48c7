global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  # The dashboard and the alerts expect this job name.
  - job_name: offermatch
    # Compose's DNS gives one address for each replica, CPU or GPU.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
