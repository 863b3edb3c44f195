// Package launcher holds the messages between a client-mode driver and its application master.
package launcher
