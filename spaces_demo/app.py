from ood_gate.demo import app, launch

launch(app())
