apiVersion: 1
providers:
  - name: emocause
    options: {path: /etc/grafana/dashboards}
