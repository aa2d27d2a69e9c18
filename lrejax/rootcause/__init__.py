"""Why an anomaly recurs across a fleet: sensitivities, expert knowledge, selection and explanation."""
