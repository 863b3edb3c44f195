package api

import (
	"cmp"
	"fmt"
	"strings"
)

// MaxArtifactBytes bounds one artifact.
const MaxArtifactBytes = 8 << 30

// Limits on what a master may send.
const (
	MaxAskID           = 1<<16 - 1
	MaxCheckpointBytes = 256 << 10
	MaxDiagnosticBytes = 16 << 10
)

// ExecutorsAskID marks the grants, completions and refusals that stem from an executor template.
const ExecutorsAskID = MaxAskID + 1

// Ended reports whether the state is final.
func (s ApplicationState) Ended() bool { return s >= ApplicationState_APPLICATION_STATE_FINISHED }

// Text is YARN's name for the state, such as "RUNNING".
func (s ApplicationState) Text() string { return strings.TrimPrefix(s.String(), "APPLICATION_STATE_") }

// Text is YARN's name for the status, such as "SUCCEEDED".
func (s FinalStatus) Text() string { return strings.TrimPrefix(s.String(), "FINAL_STATUS_") }

// Text is the state's name, such as "RUNNING".
func (s ContainerState) Text() string { return strings.TrimPrefix(s.String(), "CONTAINER_STATE_") }

// Text is the state's name, such as "RUNNING".
func (s NodeState) Text() string { return strings.TrimPrefix(s.String(), "NODE_STATE_") }

// Text is "master" or "executor".
func (r ContainerRole) Text() string {
	return strings.ToLower(strings.TrimPrefix(r.String(), "CONTAINER_ROLE_"))
}

// Text says how a container ended.
func (x *Exit) Text() string {
	return cmp.Or(x.GetDiagnostics(), fmt.Sprintf("exit code %d", x.GetCode()))
}

// LastAttempt returns the current attempt, or the one with which the application ended.
func (a *Application) LastAttempt() *Attempt {
	if len(a.GetAttempts()) == 0 {
		return nil
	}
	return a.Attempts[len(a.Attempts)-1]
}

// ClipDiagnostics makes any text fit a diagnostics field: valid UTF-8, and at most
// MaxDiagnosticBytes. It cuts from the middle, since a cause is stated first or last.
func ClipDiagnostics(text string) string {
	const gap = "\n[...]\n"
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= MaxDiagnosticBytes {
		return text
	}
	const half = (MaxDiagnosticBytes - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

// Artifacts returns the hashes of the stored files that the templates name. A nil template names none.
func Artifacts(templates ...*ContainerTemplate) []string {
	var hashes []string
	for _, template := range templates {
		for _, file := range template.GetLaunch().GetFiles() {
			if file.GetUrl() == "" {
				hashes = append(hashes, file.GetSha256())
			}
		}
	}
	return hashes
}
