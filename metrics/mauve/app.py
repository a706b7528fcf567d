from ood_gate.demo import launch, metric_page

launch(metric_page("mauve"))
