from kmedrift.cli import main

raise SystemExit(main())
