#!/usr/bin/env python
from dashboard.site.cli import main

if __name__ == "__main__":
    main()
