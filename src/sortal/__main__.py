from sortal.cli.main import main

raise SystemExit(main())
