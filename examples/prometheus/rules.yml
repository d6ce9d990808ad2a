# Example alerts on the metrics of `edgecast centre`. To test them: promtool test rules rules.test.yml
#
# A centre without its broker knows nothing new of any unit. So the rules on units hold only while it is
# connected, and an outage of the broker is one alert and not one for each unit.
groups:
  - name: edgecast-centre
    rules:
      - alert: EdgecastCentreDown
        expr: up{job="edgecast"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The centre at {{ $labels.instance }} cannot be scraped."}
      - alert: EdgecastCentreHasNoBroker
        expr: edgecast_centre_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The centre has lost its broker."}
      - alert: EdgecastCentreProblem
        expr: edgecast_centre_problem{kind!="broker"}
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The centre has a problem: {{ $labels.kind }}."}

  - name: edgecast-units
    rules:
      - alert: EdgecastUnitCritical
        expr: edgecast_unit_finding{level="critical"} and on (job, instance) edgecast_centre_connected == 1
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.site }} needs attention: {{ $labels.kind }}."}
      - alert: EdgecastUnitWarning
        expr: >
          edgecast_unit_finding{level="warning", kind!="plan_refused"}
          and on (job, instance) edgecast_centre_connected == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.site }} needs a look: {{ $labels.kind }}."}
      - alert: EdgecastDataIsOld
        expr: >
          edgecast_unit_data_age_seconds > 2 * edgecast_unit_interval_seconds + 600
          and edgecast_unit_level < 2
          and on (job, instance) edgecast_centre_connected == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "No readings come from {{ $labels.site }}."}
      - alert: EdgecastPlanRefused
        expr: edgecast_unit_plan_refused == 1 and on (job, instance) edgecast_centre_connected == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.site }} refused the plan that was pushed."}
      - alert: EdgecastForecastsArePoor
        expr: edgecast_unit_skill_ratio < 0 and on (job, instance) edgecast_centre_connected == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "At {{ $labels.site }}, repeating the last {{ $labels.quantity }} beats the forecast."

  - name: edgecast-traffic
    rules:
      # Only those of the site plans. Without the second matcher, unusual traffic counts too.
      - alert: EdgecastTrafficAlert
        expr: edgecast_unit_alert{state="active", alert!~"unusual/.*"}
        labels: {severity: info}
        annotations: {summary: "{{ $labels.alert }} is active at {{ $labels.site }}."}
