"""For torchrun, which starts modules."""

from sceneparser_training.cli import main

raise SystemExit(main())
