"""`python -m olap` is the `olap` command."""

import sys

from olap.cli.main import main

sys.exit(main())
