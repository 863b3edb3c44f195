// Package protocol holds the messages between a driver and its executors. They
// travel over one gRPC stream per executor or, in local mode, as plain values.
package protocol
