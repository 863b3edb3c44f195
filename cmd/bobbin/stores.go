package main

// Node managers fetch containers' files from these stores.
import (
	_ "github.com/bobbin-cluster/bobbin/internal/storage/hdfs"
	_ "github.com/bobbin-cluster/bobbin/internal/storage/s3"
)
