package api

// Variables that a node manager sets in a container.
const (
	EnvApplicationID = "BOBBIN_APPLICATION_ID"
	EnvAttempt       = "BOBBIN_ATTEMPT" // counted from 1
	EnvContainerID   = "BOBBIN_CONTAINER_ID"
	EnvContainerDir  = "BOBBIN_CONTAINER_DIR" // private, holds the localized files, removed at exit
	EnvNode          = "BOBBIN_NODE"
	EnvHost          = "BOBBIN_HOST" // where other nodes reach this one
	EnvRack          = "BOBBIN_RACK"

	// These two are set when the launch has service data for ShuffleService.
	EnvShuffleAddress = "BOBBIN_SHUFFLE_ADDRESS"
	EnvShuffleDir     = "BOBBIN_SHUFFLE_DIR"
)

// ContainerDirPlaceholder stands for the container's folder in a LaunchSpec's arguments and variables.
const ContainerDirPlaceholder = "{{CONTAINER_DIR}}"

// ShuffleService is the key of the service data that holds an application attempt's secret.
const ShuffleService = "shuffle"

// Succeeded reports whether the program ran to its own end and returned 0.
func (x *Exit) Succeeded() bool {
	return x != nil && x.GetCause() == ExitCause_EXIT_CAUSE_EXITED && x.GetCode() == 0
}

// Blameless reports whether the cluster ended the container, so that its work reruns uncharged.
func (x *Exit) Blameless() bool {
	switch x.GetCause() {
	case ExitCause_EXIT_CAUSE_EXITED, ExitCause_EXIT_CAUSE_LAUNCH_FAILED, ExitCause_EXIT_CAUSE_MEMORY_LIMIT:
		return false
	default:
		return true
	}
}
