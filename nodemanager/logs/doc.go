// Package logs keeps containers' output on a node: it serves and follows it, gathers it to
// storage when an application ends, and deletes it when it is old or in the way.
//
// The folder holds APPLICATION/CONTAINER/STREAM.OFFSET. Supervisors write the files from
// pipes, and containers cannot enter the folder, so nothing in it is a user's to replace.
package logs
