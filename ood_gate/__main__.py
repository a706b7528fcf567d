import sys

from ood_gate.cli import main

sys.exit(main())
