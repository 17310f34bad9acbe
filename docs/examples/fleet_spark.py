"""Runs fleet.sql over a folder from `gpusql-exporter parquet`: spark-submit fleet_spark.py DIR"""
import pathlib
import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("gpusql fleet").getOrCreate()
for table in "gpus", "gpu_driver":
    spark.read.option("mergeSchema", True).parquet(f"{sys.argv[1]}/{table}").createOrReplaceTempView(table)
for row in spark.sql(pathlib.Path(__file__).with_name("fleet.sql").read_text()).collect():
    print(*row, sep="|")
print("executors:", spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1)
