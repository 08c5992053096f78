"""`./x wheel`: a manylinux wheel that carries its libraries."""
