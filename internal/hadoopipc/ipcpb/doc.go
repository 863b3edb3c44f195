// Package ipcpb holds the messages that frame a Hadoop call.
package ipcpb
