"""The rules of the table, by kind of op. Importing a module enters its rules."""

from . import (  # noqa: F401
    creation,
    elementwise,
    images,
    indexing,
    layers,
    pooling,
    reductions,
    views,
)
