rule_files: [rules.yml]
tests:
  - name: each unit raises its own alert, and a healthy one none
    interval: 1m
    input_series:
      - {series: 'up{job="edgecast"}', values: 1x400}
      - {series: edgecast_centre_connected, values: 1x400}
      - {series: 'edgecast_unit_finding{site="lost", kind="lost", level="critical"}', values: 1x400}
      - {series: 'edgecast_unit_level{site="lost"}', values: 2x400}
      - {series: 'edgecast_unit_data_age_seconds{site="lost"}', values: 0+60x400}
      - {series: 'edgecast_unit_interval_seconds{site="lost"}', values: 300x400}
      - {series: 'edgecast_unit_level{site="old"}', values: 0x400}
      - {series: 'edgecast_unit_data_age_seconds{site="old"}', values: 0+60x400}
      - {series: 'edgecast_unit_interval_seconds{site="old"}', values: 300x400}
      - {series: 'edgecast_unit_level{site="hourly"}', values: 0x400}
      - {series: 'edgecast_unit_data_age_seconds{site="hourly"}', values: 3500x400}
      - {series: 'edgecast_unit_interval_seconds{site="hourly"}', values: 3600x400}
      - {series: 'edgecast_unit_plan_refused{site="hourly"}', values: 0x400}
      - {series: 'edgecast_unit_skill_ratio{site="hourly"}', values: 0.2x400}
      - {series: 'edgecast_unit_finding{site="loop", kind="detector_stuck", level="warning"}', values: 1x400}
      - {series: 'edgecast_unit_plan_refused{site="plan"}', values: 1x400}
      - {series: 'edgecast_unit_finding{site="plan", kind="plan_refused", level="warning"}', values: 1x400}
      - {series: 'edgecast_unit_skill_ratio{site="poor"}', values: -0.1x400}
      - {series: 'edgecast_unit_alert{site="jam", alert="a6-slow", state="active"}', values: 1x400}
      - {series: 'edgecast_unit_alert{site="hourly", alert="unusual/a", state="active"}', values: 1x400}
    promql_expr_test:
      - expr: count by (alertname, site) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EdgecastPlanRefused", site="plan"}', value: 1}
          - {labels: '{alertname="EdgecastTrafficAlert", site="jam"}', value: 1}
      - expr: count by (alertname, site) (ALERTS{alertstate="firing"})
        eval_time: 390m
        exp_samples:
          - {labels: '{alertname="EdgecastUnitCritical", site="lost"}', value: 1}
          - {labels: '{alertname="EdgecastDataIsOld", site="old"}', value: 1}
          - {labels: '{alertname="EdgecastUnitWarning", site="loop"}', value: 1}
          - {labels: '{alertname="EdgecastPlanRefused", site="plan"}', value: 1}
          - {labels: '{alertname="EdgecastForecastsArePoor", site="poor"}', value: 1}
          - {labels: '{alertname="EdgecastTrafficAlert", site="jam"}', value: 1}

  - name: a centre without its broker blames no unit
    interval: 1m
    input_series:
      - {series: 'up{job="edgecast", instance="b"}', values: 0x30}
      - {series: edgecast_centre_connected, values: 0x30}
      - {series: 'edgecast_centre_problem{kind="broker"}', values: 1x30}
      - {series: 'edgecast_centre_problem{kind="disk"}', values: 1x30}
      - {series: 'edgecast_unit_finding{site="a", kind="stale", level="critical"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="EdgecastCentreDown"}', value: 1}
          - {labels: '{alertname="EdgecastCentreHasNoBroker"}', value: 1}
          - {labels: '{alertname="EdgecastCentreProblem"}', value: 1}
