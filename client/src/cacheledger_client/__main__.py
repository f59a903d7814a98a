from cacheledger_client.cli import main

raise SystemExit(main())
