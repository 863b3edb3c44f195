// Package s3 lets a program read and save s3://bucket/key paths. Import it for its effect:
//
//	import _ "github.com/bobbin-cluster/bobbin/appmaster/dataset/s3"
//
// Keys come from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN in the
// submitter's environment, and the region from AWS_REGION. AWS_ENDPOINT_URL names a store
// other than Amazon's.
package s3

import _ "github.com/bobbin-cluster/bobbin/internal/storage/s3" // registers the scheme
