"""`oodsim serve`: answer checks over HTTP."""

import logging
import os
from argparse import Namespace
from contextlib import closing

from filelock import Timeout

from ood_gate.cli.options import get_gate_options
from ood_gate.utils.imports import import_optional


def run_command(arguments: Namespace) -> None:
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        import_optional(module, "serve")
    from ood_gate.server.app import create_app
    from ood_gate.server.errors import logger
    from ood_gate.server.listener import bind_socket, run_server
    from ood_gate.server.monitor_file import MonitorFile
    from ood_gate.server.request_log import RequestLog
    from ood_gate.server.service import GateService

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(logging.INFO)
    api_key = os.environ.get("OODSIM_API_KEY", "").strip() or None
    with bind_socket(arguments.host, arguments.port, not (api_key or arguments.no_auth)) as server_socket:
        log = RequestLog(arguments.log) if arguments.log else None
        try:
            monitor_file = MonitorFile(arguments.state) if arguments.state else MonitorFile.open_default(arguments.gate)
        except Timeout:
            raise ValueError(f"Another server uses --state {arguments.state}. Give each its own file.") from None
        except OSError as error:
            raise OSError(f"Cannot keep the monitor's state: {error}. Pass a writable file as --state.") from None
        with closing(monitor_file):
            service = GateService(
                arguments.gate, monitor_file, arguments.run_length, log, {**get_gate_options(arguments)}
            )
            server_socket.listen()
            host, port, *_ = server_socket.getsockname()
            logger.info("The monitor's state is in %s.", monitor_file.path)
            logger.info(
                "Serving gate %s on http://%s:%s%s",
                service.gate.version,
                f"[{host}]" if ":" in host else host,
                port,
                " in shadow mode" if arguments.shadow else "",
            )
            run_server(create_app(service, api_key, arguments.shadow), server_socket)
