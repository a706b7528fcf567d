"""`oodsim demo`: serve the demo on the loopback interface."""

from argparse import Namespace

from ood_gate import demo


def run_command(arguments: Namespace) -> None:
    demo.launch(demo.app(), port=arguments.port, host="127.0.0.1")
