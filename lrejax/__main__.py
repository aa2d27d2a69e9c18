from lrejax.cli import main

main()
