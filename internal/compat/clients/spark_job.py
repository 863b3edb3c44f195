"""Reads, on the executors, a file from --files and one from within --archives."""
from pyspark import SparkContext


def read(n):
    with open("greeting.txt") as plain, open("bundle/inner/name.txt") as packed:
        return f"{plain.read()} {packed.read()}", n


with SparkContext() as context:
    print("python", context.parallelize(range(10), 2).map(read).reduceByKey(lambda a, b: a + b).collect())
