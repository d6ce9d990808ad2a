# Scrape `edgecast centre`. See docs/fleet.md.
rule_files:
  - rules.yml

scrape_configs:
  - job_name: edgecast
    scrape_interval: 1m
    static_configs:
      - targets: ["127.0.0.1:8080"]
    # With --page-password-file:
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/edgecast.password}
