"""The entry of tapd.pyz. Any Python can parse this file, so an old one is told what to do."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        "tapd: Python 3.11 or later is needed, and this is "
        + sys.version.split()[0]
        + ". Run this file with a newer one, for example: python3.11 "
        + sys.argv[0]
    )

import tapd_boot

tapd_boot.main()
