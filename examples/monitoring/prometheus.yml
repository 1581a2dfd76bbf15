# Scrapes one broker. Put the output of `spinetail console --read-only --token` in the file spinetail.token.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: spinetail
    scrape_interval: 15s
    authorization:
      credentials_file: spinetail.token
    static_configs:
      - targets: ["127.0.0.1:18830"]
