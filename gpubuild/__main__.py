from gpubuild._cli import main

raise SystemExit(main())
