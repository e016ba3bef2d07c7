global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  # By DNS, so that `--scale emocause=N` is scraped whole.
  - job_name: emocause
    dns_sd_configs:
      - {names: [emocause], type: A, port: 9464}
