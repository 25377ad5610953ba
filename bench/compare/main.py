"""Prints a random list of cases."""

import argparse

import random_shapes
import shapes

parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
parser.add_argument("--random", type=int, metavar="SEED", required=True)
parser.add_argument("--list", action="store_true", required=True)
print(shapes.to_text(random_shapes.draw(parser.parse_args().random)))
