package graph

// Worker is what the tasks of one executor share.
type Worker struct{}
