"""`python -m tenon` is the `tenon` command."""

from tenon_tree import main

main()
