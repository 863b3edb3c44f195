// Package api is Bobbin's native protocol: the protobuf messages and gRPC services of resource
// managers and node managers, with YARN's ids, container tokens and resource arithmetic.
// Most programs call it through the client package.
package api
