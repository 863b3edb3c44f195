// Package hdfs lets a program read and save hdfs://namenode:port/path paths, with tasks
// placed on the hosts that hold their blocks. Import it for its effect:
//
//	import _ "github.com/bobbin-cluster/bobbin/appmaster/dataset/hdfs"
//
// The user is HADOOP_USER_NAME, or else the process's own. Name services and the default
// file system come from HADOOP_CONF_DIR.
package hdfs

import _ "github.com/bobbin-cluster/bobbin/internal/storage/hdfs" // registers the scheme
