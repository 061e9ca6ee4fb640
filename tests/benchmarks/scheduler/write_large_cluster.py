"""Prints a scenario of 1,000 nodes with 8 GPUs each, and 10,000 pods that have no processes."""

import argparse
import random

NODE_COUNT = 1_000
POD_COUNT = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cu_policy", choices=["hami", "balanced"])
    parser.add_argument(
        "load",
        choices=["static", "churn", "unlike"],
        help="static: all pods fit and never end. churn: pods of 100 sizes start and end, and "
        "thousands are pending. unlike: as churn, but all requests differ",
    )
    flags = parser.parse_args()
    generator = random.Random(1)
    print(f'format = 1\n[cluster]\ncu_policy = "{flags.cu_policy}"')
    print(f"[[node]]\ngpus = 8\nreplicas = {NODE_COUNT}")
    for pod in range(POD_COUNT):
        print(f'[[pod]]\nname = "p{pod}"')
        gpus = 1
        memory = 8192 * generator.randint(1, 5) + (pod if flags.load == "unlike" else 0)
        if flags.load != "static":
            gpus = generator.choice([1, 2, 4, 8])
            print(f'start = "{pod}ms"\nstop = "{pod + generator.randint(1, 40_000)}ms"')
        cores = generator.choice([10, 25, 50, 75, 100])
        print(
            f'limits = {{ "amd.com/gpu" = {gpus}, "amd.com/gpumem" = {memory}, '
            f'"amd.com/gpucores" = {cores} }}'
        )


if __name__ == "__main__":
    main()
